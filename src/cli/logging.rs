//! The agent's own log. It holds file names and counts, and never a row's data.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Log")]
pub struct LogFlags {
    /// The least severe messages to log: debug, info, warn or error
    #[arg(long = "log.level", value_name = "LEVEL", default_value = "info")]
    pub level: Level,

    /// How to write them
    #[arg(long = "log.format", value_name = "FORMAT", value_enum, default_value_t = LogFormat::Text)]
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[value(alias = "logfmt")]
    Text,
    Json,
}

impl LogFlags {
    pub fn start(self, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
        // Libraries log addresses and headers, which may hold secrets.
        let own = Targets::new().with_target("loadwatch", self.level);
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(writer);
        let lines =
            if self.format == LogFormat::Json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
        tracing_subscriber::registry().with(lines.with_filter(own)).init();
    }
}
