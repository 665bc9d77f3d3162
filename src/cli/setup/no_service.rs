//! `loadwatch service`, where the system is not Windows.

#[derive(clap::Args)]
pub struct Args {
    #[arg(hide = true, allow_hyphen_values = true)]
    anything: Vec<std::ffi::OsString>,
}

pub fn main(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("`service` is for Windows. On Linux, install the .deb, or the unit that `loadwatch generate` writes")
}
