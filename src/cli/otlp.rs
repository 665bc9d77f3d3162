//! The part of `loadwatch check` that is about the OpenTelemetry export.

#[derive(clap::Args)]
pub struct CheckFlags {}

pub fn check(
    _out: &mut impl std::io::Write,
    _config: &crate::config::Config,
    _flags: &CheckFlags,
) -> anyhow::Result<()> {
    Ok(())
}
