//! Where notifications go, with one module for each format that is not masthand's own.

mod alertmanager;
mod endpoint;
mod failure;
mod links;
mod notice;
pub mod pagerduty;
mod redaction;
mod slack;

pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
pub use links::Links;
pub use notice::Notice;
use secrecy::SecretString;
use serde_json::{Value, json};

use crate::triage::Severity;

pub enum Kind {
    Webhook,
    Slack,
    Alertmanager,
    /// It holds the routing key.
    PagerDuty(SecretString),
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
        let endpoint = match &kind {
            Kind::Alertmanager => endpoint.ending_in(alertmanager::ROUTE),
            Kind::PagerDuty(key) => endpoint.ending_in(pagerduty::ROUTE).hiding(key.clone()),
            Kind::Webhook | Kind::Slack => endpoint,
        };
        Self { name, least_severity, kind, endpoint }
    }

    /// Alertmanager keeps its alerts in memory, and expects its clients to repeat those that last.
    pub(super) fn needs_repeats(&self) -> bool {
        matches!(self.kind, Kind::Alertmanager)
    }

    /// Sends one message.
    pub(super) async fn send(&self, cluster: &str, notices: &[Notice], links: &Links) -> Result<(), Failure> {
        let bodies = match &self.kind {
            Kind::Webhook => vec![webhook(cluster, notices, links)],
            Kind::Slack => vec![slack::message(cluster, notices, links)],
            Kind::Alertmanager => vec![alertmanager::alerts(cluster, notices, links, self.endpoint.now())],
            Kind::PagerDuty(key) => {
                notices.iter().map(|notice| pagerduty::event(key, cluster, notice, links)).collect()
            }
        };
        self.post_each(bodies).await
    }

    async fn post_each(&self, bodies: Vec<Value>) -> Result<(), Failure> {
        for body in bodies {
            self.endpoint.post(&body).await?;
        }
        Ok(())
    }

    /// Asks whether the receiver is there, without a message that could page someone.
    pub async fn reach(&self) -> Result<(), Failure> {
        self.endpoint.reach().await
    }

    pub async fn send_test(&self) -> Result<(), Failure> {
        let notice = Notice::for_test(self.least_severity);
        let bodies = match &self.kind {
            Kind::Webhook => vec![json!({"event": "test", "cluster": "default", "finding": notice.finding})],
            Kind::Slack => vec![slack::text(&[notice.finding.summary])],
            Kind::Alertmanager => vec![alertmanager::test(&notice)],
            Kind::PagerDuty(key) => pagerduty::test(key, notice),
        };
        self.post_each(bodies).await
    }
}

fn webhook(cluster: &str, notices: &[Notice], links: &Links) -> Value {
    let Some((first, others)) = notices.split_first() else { return Value::Null };
    let mut body = json!({
        "event": first.event,
        "cluster": cluster,
        "incident": first.incident(),
        "finding": first.finding,
        "id": first.id,
        "at": first.at,
        "opened": first.opened,
    });
    if let Some(url) = links.finding(cluster, first) {
        body["url"] = url.into();
    }
    if !first.related.is_empty() {
        body["related"] = json!(first.related);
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
            finding["incident"] = notice.incident().into();
            if let Some(url) = links.finding(cluster, notice) {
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
