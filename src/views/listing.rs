//! Alerts and anomalies as rows of text. They are read from the tools' JSON, so that the terminal
//! and the console show exactly what the API says.

use serde::Deserialize;
use serde_json::Value;

use crate::core::error::excerpt;
use crate::expr::json::to_text;
use crate::expr::number::{readable, rounded, rounded_apart};
use crate::time::Time;

/// The JSON of either tool.
#[derive(Deserialize)]
pub struct Listing {
    pub total: u64,
    #[serde(alias = "alerts", alias = "anomalies")]
    pub items: Vec<Value>,
    /// How many matches come before these.
    #[serde(skip)]
    pub skipped: u64,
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

    pub fn singular(self) -> &'static str {
        match self {
            Self::Alerts => "alert",
            Self::Anomalies => "anomaly",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Alerts => "alerts",
            Self::Anomalies => "anomalies",
        }
    }

    /// Returns what raises them, which is also the name of the filter by it.
    pub fn source_field(self) -> &'static str {
        match self {
            Self::Alerts => "monitor",
            Self::Anomalies => "detector",
        }
    }

    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Alerts => &["State", "Severity", "Started (UTC)", "Ended", "Monitor", "Trigger", "Detail"],
            Self::Anomalies => &["Grade", "Time (UTC)", "Detector", "Entity", "Features", "Found by"],
        }
    }

    pub fn row(self, item: &Value) -> Vec<String> {
        match self {
            Self::Alerts => alert_row(item),
            Self::Anomalies => anomaly_row(item),
        }
    }

    /// Returns when it began, and when it ended unless it still lasts.
    pub fn period(self, item: &Value) -> Option<(Time, Option<Time>)> {
        if self == Self::Anomalies {
            let interval = instant(&item["data_start_time"])?;
            let start =
                instant(&item["approx_anomaly_start_time"]).map_or(interval, |late| late.min(interval));
            return Some((start, instant(&item["data_end_time"]).max(Some(interval))));
        }
        let start = instant(&item["start_time"])?;
        let mut end = instant(&item["end_time"]);
        if item["state"] == "DELETED" || item["state"] == "AUDIT" {
            end = end.or(instant(&item["last_notification_time"])).max(Some(start));
        }
        Some((start, end))
    }
}

fn alert_row(alert: &Value) -> Vec<String> {
    let mut details: Vec<_> = alert["bucket_keys"].as_array().into_iter().flatten().map(to_text).collect();
    if let Some(message) = alert["error_message"].as_str() {
        details.push(excerpt(message).into_owned());
    }
    vec![
        text(&alert["state"]),
        text(&alert["severity"]),
        clock(&alert["start_time"]),
        clock(&alert["end_time"]),
        source(alert),
        text(&alert["trigger_name"]),
        details.join(", "),
    ]
}

/// An interval can have a result from real time and one from each historical analysis. Their grades
/// may differ, so each is a row, which says where it comes from.
fn anomaly_row(anomaly: &Value) -> Vec<String> {
    let entity = anomaly["entity"].as_object().into_iter().flatten();
    let entity: Vec<_> = entity.map(|(name, value)| format!("{name}={}", to_text(value))).collect();
    let features: Vec<_> = anomaly["features"].as_array().into_iter().flatten().map(feature).collect();
    // One that was noticed late has the values of the earlier time.
    let noticed = clock(&anomaly["data_start_time"]);
    let is_late =
        anomaly["features"].as_array().into_iter().flatten().any(|reading| !reading["latest"].is_null());
    let began = Some(clock(&anomaly["approx_anomaly_start_time"]))
        .filter(|began| is_late && !began.is_empty() && *began != noticed);
    vec![
        anomaly["grade"].as_f64().map_or(String::new(), grade),
        began.map_or(noticed.clone(), |began| format!("{began}, noticed {noticed}")),
        source(anomaly),
        entity.join(", "),
        features.join(", "),
        if anomaly["task_id"].is_null() { "real time" } else { "historical" }.to_owned(),
    ]
}

fn feature(reading: &Value) -> String {
    let name = text(&reading["name"]);
    if reading["expected"].is_null() {
        return format!("{name} {}", rounded(&reading["actual"]));
    }
    let (actual, expected) = rounded_apart(&reading["actual"], &reading["expected"]);
    format!("{name} {actual} (expected {expected})")
}

/// Writes a grade with two decimals, unless that would make it 0, which means no anomaly, or 1, which is the highest.
pub fn grade(grade: f64) -> String {
    if grade < 0.01 {
        readable(grade)
    } else if (0.995..1.0).contains(&grade) {
        format!("{:.3}", grade.min(0.999))
    } else {
        format!("{grade:.2}")
    }
}

impl Listing {
    /// Returns words such as `3 of 40 alerts`, `51 to 100 of 250 alerts` or `No alerts found`.
    pub fn tally(&self, subject: Subject) -> String {
        let (listed, total, plural) = (self.items.len() as u64, self.total, subject.plural());
        if total == 0 {
            format!("No {plural} found")
        } else if self.skipped == 0 || listed == 0 {
            format!("{listed} of {total} {plural}")
        } else {
            format!("{} to {} of {total} {plural}", self.skipped + 1, self.skipped + listed)
        }
    }
}

/// Returns the name of the monitor, workflow or detector.
fn source(item: &Value) -> String {
    let fields = ["monitor_name", "workflow_name", "detector_name", "detector_id", "monitor_id"];
    fields.iter().find_map(|field| item[field].as_str()).unwrap_or_default().to_owned()
}

pub fn instant(time: &Value) -> Option<Time> {
    Time::deserialize(time).ok()
}

fn clock(time: &Value) -> String {
    instant(time).map_or(String::new(), |time| time.timestamp().strftime("%Y-%m-%d %H:%M").to_string())
}

fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { to_text(value) }
}
