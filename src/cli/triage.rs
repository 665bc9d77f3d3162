//! Not built yet.

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn main(command: Command) -> anyhow::Result<super::Status> {
    match command {}
}
