//! Where notifications go, with one module for each format that is not masthand's own.

mod alertmanager;
mod endpoint;
mod failure;
mod links;
mod notice;
mod redaction;
mod slack;

pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
pub use links::Links;
pub use notice::Notice;
use serde_json::{Value, json};

use crate::triage::Severity;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Webhook,
    Slack,
    Alertmanager,
}

pub struct Receiver {
    /// Its messages wait under this name, so they survive a change of its URL.
    pub name: String,
    pub least_severity: Severity,
    kind: Kind,
    endpoint: Endpoint,
}

impl Receiver {
    pub fn new(name: String, kind: Kind, endpoint: Endpoint, least_severity: Severity) -> Self {
        let endpoint =
            if kind == Kind::Alertmanager { endpoint.ending_in(alertmanager::ROUTE) } else { endpoint };
        Self { name, least_severity, kind, endpoint }
    }

    /// Alertmanager keeps its alerts in memory, and expects its clients to repeat those that last.
    pub(super) fn needs_repeats(&self) -> bool {
        self.kind == Kind::Alertmanager
    }

    /// Sends one message.
    pub(super) async fn send(&self, cluster: &str, notices: &[Notice], links: &Links) -> Result<(), Failure> {
        let body = match self.kind {
            Kind::Webhook => webhook(cluster, notices, links),
            Kind::Slack => slack::message(cluster, notices, links),
            Kind::Alertmanager => alertmanager::alerts(cluster, notices, links, self.endpoint.now()),
        };
        self.endpoint.post(&body).await
    }

    pub async fn send_test(&self) -> Result<(), Failure> {
        let notice = Notice::for_test(self.least_severity);
        let body = match self.kind {
            Kind::Webhook => json!({"event": "test", "cluster": "default", "finding": notice.finding}),
            Kind::Slack => slack::text(&[notice.finding.summary]),
            Kind::Alertmanager => alertmanager::test(&notice),
        };
        self.endpoint.post(&body).await
    }
}

fn webhook(cluster: &str, notices: &[Notice], links: &Links) -> Value {
    let Some((first, others)) = notices.split_first() else { return Value::Null };
    let mut body = json!({
        "event": first.event,
        "cluster": cluster,
        "finding": first.finding,
        "id": first.id,
        "at": first.at,
        "opened": first.opened,
    });
    if let Some(url) = links.finding(cluster, &first.finding) {
        body["url"] = url.into();
    }
    if let Some(time) = first.not_before {
        body["not_before"] = json!(time);
    }
    if let Some(caveat) = notices.iter().find_map(|notice| notice.caveat.as_ref()) {
        body["caveat"] = json!(caveat);
    }
    if !others.is_empty() {
        let linked = |notice: &Notice| {
            let mut finding = json!(notice.finding);
            if let Some(url) = links.finding(cluster, &notice.finding) {
                finding["url"] = url.into();
            }
            if let Some(time) = notice.not_before {
                finding["not_before"] = json!(time);
            }
            if let Some(caveat) = &notice.caveat {
                finding["caveat"] = json!(caveat);
            }
            finding
        };
        body["others"] = others.iter().map(linked).collect();
    }
    body
}
