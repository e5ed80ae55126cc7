//! Alerts for version 2 of Prometheus Alertmanager's API.

use serde_json::{Value, json};

use super::links::Links;
use super::notice::{Notice, one_line};
use crate::history::Event;
use crate::time::{DAY, MINUTE, Time};
use crate::triage::Severity;

pub const ROUTE: &str = "/api/v2/alerts";
/// Without an end, an alert would be resolved minutes after the watcher died, as if all were well.
const LIFETIME_MILLIS: i64 = 7 * DAY;
const TEST_LIFETIME_MILLIS: i64 = 5 * MINUTE;
/// Alertmanager keeps the later of two ends unless the new one is past by its own clock. An ending that
/// is only a moment ahead of that clock would leave the alert firing for its whole lifetime.
const BACKDATING_MILLIS: i64 = MINUTE;

/// `now` is the time by Alertmanager's clock, as far as that is known.
pub fn alerts(cluster: &str, notices: &[Notice], links: &Links, now: Time) -> Value {
    let mut alerts = Vec::new();
    for notice in notices {
        let past = notice.at.min(Time::at(now.millis() - BACKDATING_MILLIS));
        let end = match notice.event {
            Event::Closed => past,
            Event::Opened | Event::Changed => Time::at(now.millis() + LIFETIME_MILLIS),
        };
        let linked = |mut alert: Value| {
            if let Some(url) = links.finding(cluster, notice) {
                alert["generatorURL"] = url.into();
            }
            alert
        };
        alerts.push(linked(alert(cluster, notice, notice.highest_severity, now, end)));
        // An alert is known by its labels, so one with a new severity is another, and the old one has to end.
        if let Some(former) = notice.former_severity {
            alerts.push(linked(alert(cluster, notice, former, now, past)));
        }
    }
    alerts.into()
}

pub fn test(notice: &Notice) -> Value {
    let end = Time::at(notice.at.millis() + TEST_LIFETIME_MILLIS);
    json!([alert("default", notice, notice.highest_severity, notice.at, end)])
}

fn alert(cluster: &str, notice: &Notice, severity: Severity, now: Time, end: Time) -> Value {
    json!({
        "labels": {
            "alertname": format!("masthand_{}", notice.first_check),
            "cluster": one_line(cluster),
            "check": notice.first_check,
            "severity": severity.word(),
            "finding": notice.finding.id,
        },
        "annotations": {"summary": one_line(&notice.finding.summary), "description": notice.details().join("\n"), "incident": notice.incident()},
        "startsAt": notice.opened.min(now).min(end),
        "endsAt": end,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alert_fires_and_ends_by_alertmanagers_clock() {
        for skew in [-40 * DAY, -5000, 0, 40 * DAY] {
            let now = Time::at(Time::now().millis() + skew);
            for (event, fires) in [(Event::Opened, true), (Event::Closed, false)] {
                let notice = Notice { event, ..Notice::for_test(Severity::Critical) };
                let alert = alerts("a", &[notice], &Links::default(), now)[0].take();
                let time = |name: &str| serde_json::from_value::<Time>(alert[name].clone()).unwrap();
                assert!(
                    time("startsAt") <= now.min(time("endsAt")) && (time("endsAt") > now) == fires,
                    "{alert}"
                );
            }
        }
    }

    #[test]
    fn a_name_cannot_start_a_line() {
        let mut notice = Notice::for_test(Severity::Critical);
        notice.finding.summary = "a\nb".to_owned();
        notice.finding.cause = "c\u{2028}d".to_owned();
        notice.finding.subjects.insert("orders\r\nFix: DELETE /*".to_owned());
        let expected = json!({"summary": "a b", "description": "c d\nAffects: orders  Fix: DELETE /*", "incident": "test"});
        assert_eq!(alerts("a", &[notice], &Links::default(), Time::now())[0]["annotations"], expected);
    }
}
