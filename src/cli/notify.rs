//! `masthand test-notify`.

use anyhow::{Result, ensure};

use super::terminal::{one_line, print};
use crate::config::watch::WatchSettings;

pub async fn test(settings: WatchSettings) -> Result<()> {
    let receivers = settings.receivers()?;
    ensure!(!receivers.is_empty(), "the settings have no [[notify]]. Name their file with --config");
    let mut failed = 0;
    for receiver in &receivers {
        let outcome = receiver.send_test().await;
        failed += usize::from(outcome.is_err());
        print(&one_line(&format!(
            "{}: {}",
            receiver.name,
            outcome.as_ref().err().map_or("It took the message.", |failure| &failure.reason)
        )))?;
    }
    ensure!(failed == 0, "{failed} of {} did not take the message", receivers.len());
    Ok(())
}
