//! Not built yet.

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn main(command: Command) -> anyhow::Result<crate::cli::Status> {
    match command {}
}
