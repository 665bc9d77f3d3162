//! `loadwatch archive`.

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> anyhow::Result<super::Status> {
    anyhow::bail!("archiving is not built yet")
}
