//! The commands that set loadwatch up on a host.

mod generate;
#[cfg_attr(not(windows), path = "no_service.rs")]
mod service;
#[cfg(windows)]
mod windows_service;

use super::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the settings of Prometheus and Alertmanager, the alert rules, dashboards, systemd unit, man pages and completions
    Generate(Box<generate::Args>),
    /// Install or remove the Windows service
    Service(Box<service::Args>),
}

pub fn main(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Generate(args) => generate::main(*args),
        Command::Service(args) => service::main(*args),
    }
    .map(|()| Status::Fine)
}
