//! Alerts summed up by trigger and state, so that a storm is counted without being listed.

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::composite::Grouping;
use super::document::Alert;
use super::query::{AlertQuery, Interpretation};
use crate::cluster::lookup::CachedLookup;
use crate::cluster::search::{Found, Sort, TopHits};
use crate::cluster::{Session, failure};
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::json::to_text;
use crate::time::Time;

const GROUPED_BY: [&str; 6] =
    ["monitor_id", "monitor_name.keyword", "workflow_id", "trigger_id", "severity", "state"];
const GROUPS_PER_PAGE: usize = 1000;
const EXAMPLES: usize = 3;
pub const NEWEST_FIRST: Sort = Sort { field: "start_time", kind: "date", descending: true };

/// The alerts of one trigger that are in one state. Captures store it, so its fields are a format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AlertGroup {
    pub monitor_id: String,
    pub monitor_name: String,
    pub workflow_id: String,
    pub workflow_name: String,
    pub trigger_name: String,
    pub severity: String,
    pub state: String,
    pub count: u64,
    /// When the oldest alert began, in epoch milliseconds.
    pub first_start: Option<i64>,
    /// The few newest alerts, the newest first.
    pub newest: Vec<AlertExample>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AlertExample {
    pub id: String,
    pub start: Option<i64>,
    pub bucket_keys: Vec<String>,
    /// The run that raised the alert.
    pub execution_id: Option<String>,
    pub error: Option<String>,
    /// Whether the error means that the trigger fired and its notification was not sent.
    pub action_failed: bool,
}

impl AlertGroup {
    /// `alerts` belong to one group, and have the newest first.
    fn of(alerts: &[Alert], count: u64, first_start: Option<Time>) -> Option<Self> {
        let newest = alerts.first()?;
        Some(Self {
            monitor_id: newest.monitor_id.clone(),
            monitor_name: newest.monitor_name.clone(),
            workflow_id: newest.workflow_id.clone(),
            workflow_name: newest.workflow_name.clone(),
            trigger_name: newest.trigger_name.clone(),
            severity: newest.severity.clone(),
            state: newest.state.clone(),
            count,
            first_start: first_start.map(Time::millis),
            newest: alerts.iter().take(EXAMPLES).map(AlertExample::from).collect(),
        })
    }
}

impl From<&Alert> for AlertExample {
    fn from(alert: &Alert) -> Self {
        let bucket_keys = alert.agg_alert_content.iter().flat_map(|bucket| &bucket.bucket_keys);
        Self {
            id: alert.id.clone(),
            start: alert.start_time.map(Time::millis),
            bucket_keys: bucket_keys.map(to_text).collect(),
            execution_id: alert.execution_id.clone(),
            error: alert.error_message.clone(),
            action_failed: alert.error_message.as_deref().is_some_and(failure::is_failed_action),
        }
    }
}

#[derive(Deserialize)]
struct GroupBucket {
    doc_count: u64,
    first_start: Earliest,
    newest: TopHits<Alert>,
}

#[derive(Deserialize)]
struct Earliest {
    value: Option<Time>,
}

impl Session {
    /// Sums up every alert that matches. The query's page matters only to a caller for whom the
    /// plugin runs no aggregations, whose alerts are listed and summed up here.
    pub fn alert_groups<'a>(&'a self, query: &'a AlertQuery) -> BoxFuture<'a, Result<Found<AlertGroup>>> {
        Box::pin(async move {
            let unread = ["alert_history", "monitor_user", "agg_alert_content.bucket", "query_results"];
            let newest =
                json!({"size": EXAMPLES, "sort": [NEWEST_FIRST.to_json()], "_source": {"excludes": unread}});
            let grouping = Grouping {
                fields: &GROUPED_BY,
                noun: "triggers",
                page_size: GROUPS_PER_PAGE,
                aggregations: json!({"first_start": {"min": {"field": "start_time"}}, "newest": {"top_hits": newest}}),
            };
            let lookup = CachedLookup::new(self);
            let read = grouping.read::<GroupBucket>(lookup, query, &Interpretation::default()).await?;
            let Some((buckets, mut notes)) = read else {
                // Listing rules out the ways of finding nothing by mistake, and learns why a search failed.
                return Ok(group_listed(Box::pin(self.alerts(query)).await?));
            };
            let mut groups = Vec::new();
            for bucket in buckets {
                let hits = bucket.newest.into_hits().into_iter();
                let alerts: Vec<_> = hits.map(|hit| Alert { id: hit.id, ..hit.source }).collect();
                groups.extend(AlertGroup::of(&alerts, bucket.doc_count, bucket.first_start.value));
            }
            notes.extend(lookup.afresh().ppl_alerts_gap(query).await);
            Ok(Found::whole(groups, notes))
        })
    }
}

fn group_listed(Found { total, mut items, mut notes, .. }: Found<Alert>) -> Found<AlertGroup> {
    if total > items.len() as u64 {
        notes.gap(Gap::Capped(format!("Only {} of {total} alerts were read.", items.len())));
    }
    items.sort_by_key(|alert| std::cmp::Reverse(alert.start_time));
    let mut by_group: IndexMap<[String; 6], Vec<Alert>> = IndexMap::new();
    for alert in items {
        let Alert { monitor_id, monitor_name, workflow_id, trigger_id, severity, state, .. } = &alert;
        let key = [monitor_id, monitor_name, workflow_id, trigger_id, severity, state].map(String::clone);
        by_group.entry(key).or_default().push(alert);
    }
    let groups = by_group.values().filter_map(|alerts| {
        let first_start = alerts.iter().filter_map(|alert| alert.start_time).min();
        AlertGroup::of(alerts, alerts.len() as u64, first_start)
    });
    Found::whole(groups.collect(), notes)
}
