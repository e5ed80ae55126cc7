//! Events for version 2 of PagerDuty's Events API. The incident's ID is the key by which it joins them into one alert.

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::links::Links;
use super::notice::{Notice, one_line};
use crate::history::Event;

pub const USUAL_URL: &str = "https://events.pagerduty.com";
pub(super) const ROUTE: &str = "/v2/enqueue";
const LONGEST_SUMMARY: usize = 1024;

pub(super) fn event(key: &SecretString, cluster: &str, notice: &Notice, links: &Links) -> Value {
    let mut event = json!({"routing_key": key.expose_secret().trim(), "event_action": "resolve", "dedup_key": notice.incident()});
    if notice.event == Event::Closed {
        return event;
    }
    let summary = one_line(&format!("{cluster}: {}", notice.finding.summary));
    event["event_action"] = "trigger".into();
    event["client"] = "masthand".into();
    event["payload"] = json!({
        "summary": &summary[..summary.floor_char_boundary(LONGEST_SUMMARY)],
        "source": one_line(cluster),
        "severity": notice.highest_severity.word(),
        "timestamp": notice.opened,
        "class": notice.finding.check,
        "custom_details": {"incident": notice.incident(), "finding": notice.finding.id, "details": notice.details()},
    });
    if let Some(url) = links.finding(cluster, notice) {
        event["client_url"] = url.as_str().into();
        event["links"] = json!([{"href": url, "text": "Open in the console"}]);
    }
    event
}

/// Returns an event and its end, so that a test leaves nothing open.
pub(super) fn test(key: &SecretString, notice: Notice) -> Vec<Value> {
    let notice = Notice { incident: Some(format!("test-{}", notice.id)), ..notice };
    let ending = Notice { event: Event::Closed, ..notice.clone() };
    [notice, ending].map(|notice| event(key, "default", &notice, &Links::default())).into()
}
