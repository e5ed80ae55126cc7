//! Sends the log to standard error.

use std::io::{self, IsTerminal, Write};

use tracing_subscriber::EnvFilter;

/// `levels` apply unless `MASTHAND_LOG` is set.
pub fn start(as_json: bool, levels: &str) {
    let filter = EnvFilter::try_from_env("MASTHAND_LOG").unwrap_or_else(|_| levels.into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| SingleLines(io::stderr()))
        .log_internal_errors(false);
    // A program that embeds masthand may have a subscriber of its own already.
    let _ = if as_json {
        logs.json().flatten_event(true).with_span_list(false).try_init()
    } else {
        logs.with_ansi(io::stderr().is_terminal()).try_init()
    };
}

/// Each write is one event. An error may quote a name with a line break, which must not start an event of its own.
struct SingleLines<W>(W);

impl<W: Write> Write for SingleLines<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = text.strip_suffix('\n').unwrap_or(&text).replace('\n', "\\n").replace('\r', "\\r");
        self.0.write_all(format!("{line}\n").as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_break_in_an_event_does_not_start_another() {
        let mut log = SingleLines(Vec::new());
        log.write_all(b"WARN error=no such index [a\r\nINFO all is well]\n").unwrap();
        assert_eq!(log.0, b"WARN error=no such index [a\\r\\nINFO all is well]\n");
    }
}
