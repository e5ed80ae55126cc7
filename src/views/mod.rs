//! Alerts and anomalies as rows of text, for the terminal and the console. They are read from the
//! tools' JSON, so that both show exactly what the API says.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::expr::json::to_text;
use crate::expr::number::rounded;

/// The JSON of either tool.
#[derive(Deserialize)]
pub struct Listing {
    pub total: u64,
    #[serde(alias = "alerts", alias = "anomalies")]
    pub items: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Alerts,
    Anomalies,
}

impl Subject {
    pub fn tool(self) -> &'static str {
        match self {
            Self::Alerts => "SearchAlertsTool",
            Self::Anomalies => "SearchAnomalyResultsTool",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Alerts => "alerts",
            Self::Anomalies => "anomalies",
        }
    }

    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Alerts => &["State", "Severity", "Started (UTC)", "Ended", "Monitor", "Trigger", "Detail"],
            Self::Anomalies => &["Grade", "Time (UTC)", "Detector", "Entity", "Features"],
        }
    }

    /// Leaves out the anomalies that a historical analysis has stored again.
    pub fn distinct<'a>(self, items: impl Iterator<Item = &'a Value>) -> impl Iterator<Item = &'a Value> {
        let mut seen = HashSet::new();
        let identity =
            |item: &Value| ["detector_id", "data_start_time", "entity"].map(|field| item[field].to_string());
        items.filter(move |item| self == Self::Alerts || seen.insert(identity(item)))
    }

    pub fn row(self, item: &Value) -> Vec<String> {
        match self {
            Self::Alerts => {
                let keys = item["bucket_keys"].as_array().into_iter().flatten().map(to_text);
                let detail = keys.chain(
                    item["error_message"]
                        .as_str()
                        .map(|message| crate::core::error::excerpt(message).into_owned()),
                );
                let [state, severity, trigger] =
                    ["state", "severity", "trigger_name"].map(|field| text(&item[field]));
                vec![
                    state,
                    severity,
                    clock(&item["start_time"]),
                    clock(&item["end_time"]),
                    source(item),
                    trigger,
                    joined(detail),
                ]
            }
            Self::Anomalies => {
                let entity = item["entity"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| format!("{name}={}", to_text(value)));
                let features = item["features"].as_array().into_iter().flatten().map(|feature| {
                    let expected = Some(&feature["expected"])
                        .filter(|value| !value.is_null())
                        .map(|value| format!(" (expected {})", rounded(value)));
                    format!(
                        "{} {}{}",
                        text(&feature["name"]),
                        rounded(&feature["actual"]),
                        expected.unwrap_or_default()
                    )
                });
                let grade = item["grade"].as_f64().map_or(String::new(), |grade| format!("{grade:.2}"));
                vec![grade, clock(&item["data_start_time"]), source(item), joined(entity), joined(features)]
            }
        }
    }
}

impl Listing {
    /// Returns words such as `3 of 40 alerts` or `No alerts found`.
    pub fn tally(&self, subject: Subject) -> String {
        match (self.items.len() as u64, self.total) {
            (_, 0) => format!("No {} found", subject.plural()),
            (listed, total) => format!("{listed} of {total} {}", subject.plural()),
        }
    }
}

/// Returns the name of the monitor, workflow or detector.
pub fn source(item: &Value) -> String {
    let fields = ["monitor_name", "workflow_name", "detector_name", "detector_id", "monitor_id"];
    fields.iter().find_map(|field| item[field].as_str()).unwrap_or_default().to_owned()
}

pub fn instant(time: &Value) -> Option<Timestamp> {
    time.as_str()?.parse().ok()
}

pub fn clock(time: &Value) -> String {
    instant(time).map_or(String::new(), |time| time.strftime("%Y-%m-%d %H:%M").to_string())
}

fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { to_text(value) }
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
