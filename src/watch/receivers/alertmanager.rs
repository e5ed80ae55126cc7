//! Alerts for version 2 of Prometheus Alertmanager's API.

use serde_json::{Value, json};

use super::links::Links;
use super::notice::Notice;
use crate::history::Event;
use crate::time::{DAY, MINUTE, Time};
use crate::triage::Severity;

pub const ROUTE: &str = "/api/v2/alerts";
/// Without an end, an alert would be resolved minutes after the watcher died, as if all were well.
const LIFETIME_MILLIS: i64 = 7 * DAY;
const TEST_LIFETIME_MILLIS: i64 = 5 * MINUTE;

pub fn alerts(cluster: &str, notices: &[Notice], links: &Links) -> Value {
    let mut alerts = Vec::new();
    for notice in notices {
        let end = match notice.event {
            Event::Closed => notice.at,
            Event::Opened | Event::Changed => Time::at(Time::now().millis() + LIFETIME_MILLIS),
        };
        let linked = |mut alert: Value| {
            if let Some(url) = links.finding(cluster, &notice.finding) {
                alert["generatorURL"] = url.into();
            }
            alert
        };
        alerts.push(linked(alert(cluster, notice, notice.highest_severity, end)));
        // An alert is known by its labels, so one with a new severity is another, and the old one has to end.
        if let Some(former) = notice.former_severity {
            alerts.push(linked(alert(cluster, notice, former, notice.at)));
        }
    }
    alerts.into()
}

pub fn test(notice: &Notice) -> Value {
    let end = Time::at(notice.at.millis() + TEST_LIFETIME_MILLIS);
    json!([alert("default", notice, notice.highest_severity, end)])
}

fn alert(cluster: &str, notice: &Notice, severity: Severity, end: Time) -> Value {
    json!({
        "labels": {
            "alertname": format!("masthand_{}", notice.first_check),
            "cluster": cluster,
            "check": notice.first_check,
            "severity": severity.word(),
            "finding": notice.finding.id,
        },
        "annotations": {"summary": notice.finding.summary, "description": notice.details().join("\n")},
        "startsAt": notice.opened.min(end),
        "endsAt": end,
    })
}
