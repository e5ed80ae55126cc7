//! Sends the log to standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// `levels` apply unless `MASTHAND_LOG` is set.
pub fn start(as_json: bool, levels: &str) {
    let filter = EnvFilter::try_from_env("MASTHAND_LOG").unwrap_or_else(|_| levels.into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    // A program that embeds masthand may have a subscriber of its own already.
    let _ = if as_json {
        logs.json().flatten_event(true).with_span_list(false).try_init()
    } else {
        logs.with_ansi(std::io::stderr().is_terminal()).try_init()
    };
}
