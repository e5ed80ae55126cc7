//! Alerts and anomalies that share an index and a time.

use indexmap::IndexSet;
use serde::Serialize;

use crate::triage::words::some_of;

/// Cuts an ISO 8601 time to its minute.
fn minute(time: &str) -> String {
    time.get(..16).unwrap_or(time).replace('T', " ")
}

#[derive(Serialize)]
pub struct Incident {
    pub start: String,
    /// This is absent while one of its alerts is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
    pub indices: IndexSet<String>,
    /// The names of the monitors, and of the detectors.
    pub alerts: IndexSet<String>,
    pub anomalies: IndexSet<String>,
}

impl Incident {
    /// Returns words such as `2026-01-01 08:00 to now`.
    pub fn period(&self) -> String {
        let end = self.end.as_deref().map_or("now".to_owned(), minute);
        format!("{} to {end}", minute(&self.start))
    }

    /// Returns words such as `alerts of a, b; anomalies of c; on logs-*`.
    pub fn members(&self) -> String {
        let parts = [("alerts of", &self.alerts), ("anomalies of", &self.anomalies), ("on", &self.indices)];
        let parts = parts
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(lead, names)| format!("{lead} {}", some_of(names)));
        parts.collect::<Vec<_>>().join("; ")
    }
}
