//! The commands that lead from an alert to the rows.

mod notes;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Notes(notes::Command),
}

pub fn main(command: Command) -> anyhow::Result<super::Status> {
    match command {
        Command::Notes(command) => notes::main(command),
    }
}
