//! `SearchAlertsTool`.

mod render;

use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{self, Count, Order, SortField, Time};
use super::{Context, Output, Typed};
use crate::cluster::alerts::AlertQuery;
use crate::cluster::lookup::CachedLookup;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::expr::uri;

/// Lists the alerts that the cluster's monitors have raised, live and past, with their true total.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchAlerts {
    /// Only alerts in this state. `ALL`, the default, is every state but `AUDIT`.
    alert_state: Option<State>,
    /// Only alerts of this severity; 1 is the highest. Default `ALL`.
    severity_level: Option<Severity>,
    /// Only the alerts with these IDs.
    alert_ids: Option<Vec<String>>,
    /// Only this monitor's or workflow's alerts: its ID, or else its exact name.
    monitor_id: Option<String>,
    /// Only these monitors' alerts, by ID. Ignored when `monitorId` is given.
    monitor_ids: Option<Vec<String>>,
    /// Only these workflows' alerts.
    workflow_ids: Option<Vec<String>>,
    /// Words or a Lucene query to find in the names of monitors, triggers and workflows.
    search_string: Option<String>,
    /// Only alerts that were open at or after this time: epoch milliseconds, ISO 8601 or `now-1h`.
    start_time: Option<Time>,
    /// Only alerts that were open at or before this time.
    end_time: Option<Time>,
    /// Indexes to search in place of the plugin's own, read directly as the caller.
    alert_index: Option<String>,
    /// The field to sort by, such as `start_time`. Default `monitor_name.keyword`.
    sort_string: Option<Field>,
    /// Default `asc`.
    sort_order: Option<Order>,
    /// How many alerts to list; 0 gives only the total. Default 20.
    size: Option<Count>,
    /// How many alerts to skip. Default 0.
    start_index: Option<Count>,
    /// Leaves out the alerts that are sorted ahead of this time, which is the way to page past 10,000.
    sort_from: Option<String>,
    /// Add counts of all matches by state, severity and monitor to the JSON. Default true for a model.
    counts: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum State {
    All,
    Active,
    Acknowledged,
    Completed,
    Error,
    Deleted,
    Audit,
}

impl State {
    fn stored(self) -> Option<&'static str> {
        Some(match self {
            Self::All => return None,
            Self::Active => "ACTIVE",
            Self::Acknowledged => "ACKNOWLEDGED",
            Self::Completed => "COMPLETED",
            Self::Error => "ERROR",
            Self::Deleted => "DELETED",
            Self::Audit => "AUDIT",
        })
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Severity {
    #[serde(rename = "ALL")]
    All,
    #[serde(rename = "1")]
    Highest,
    #[serde(rename = "2")]
    High,
    #[serde(rename = "3")]
    Medium,
    #[serde(rename = "4")]
    Low,
    #[serde(rename = "5")]
    Lowest,
}

impl Severity {
    fn stored(self) -> Option<&'static str> {
        Some(match self {
            Self::All => return None,
            Self::Highest => "1",
            Self::High => "2",
            Self::Medium => "3",
            Self::Low => "4",
            Self::Lowest => "5",
        })
    }
}

const FIELDS: [SortField; 15] = [
    SortField("monitor_name.keyword", "keyword"),
    SortField("trigger_name.keyword", "keyword"),
    SortField("start_time", "date"),
    SortField("end_time", "date"),
    SortField("last_notification_time", "date"),
    SortField("acknowledged_time", "date"),
    SortField("severity", "keyword"),
    SortField("state", "keyword"),
    SortField("monitor_id", "keyword"),
    SortField("monitor_version", "long"),
    SortField("monitor_user.name.keyword", "keyword"),
    SortField("trigger_id", "keyword"),
    SortField("workflow_id", "keyword"),
    SortField("workflow_name", "keyword"),
    SortField("execution_id", "keyword"),
];

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Field(#[schemars(with = "String")] SortField);

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        SortField::among(&FIELDS, &name).map(Self)
    }
}

impl Typed for SearchAlerts {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let overruled =
            self.monitor_id.is_some() && self.monitor_ids.as_ref().is_some_and(|ids| !ids.is_empty());
        let query = self.into_query(context.for_model)?;
        let mut found = context.cluster.alerts(&query).await?;
        let lookup = CachedLookup::new(context.cluster);
        let lookup = if found.total == 0 { lookup.afresh() } else { lookup };
        found.notes.extend(lookup.own_alert_indexes_gap(&query).await);
        found.notes.append(paging::future_start("startTime", query.from));
        if overruled {
            found.notes.hint("[monitorIds] was ignored, because [monitorId] is given.");
        }
        Ok(Output::new(
            render::Alerts { total: found.total, alerts: found.items, counts: found.counts },
            found.notes,
        ))
    }
}

impl SearchAlerts {
    fn into_query(self, for_model: bool) -> Result<AlertQuery> {
        let ids = |list: Option<Vec<String>>| {
            list.into_iter().flatten().filter(|id| !id.is_empty()).collect::<Vec<_>>()
        };
        let monitor_ids = ids(self.monitor_ids.filter(|_| self.monitor_id.is_none()));
        // Upstream's way to ask for a monitor's alerts outside its workflows.
        let outside_workflows = self.workflow_ids.as_deref() == Some(&[String::new()])
            && (self.monitor_id.is_some() || !monitor_ids.is_empty());
        let (from, until) = paging::range(("startTime", self.start_time), ("endTime", self.end_time))?;
        // Upstream widens the live index's name to take in its history.
        let indexes = self
            .alert_index
            .filter(|name| name != ".opendistro-alerting-alerts" && name != ".opendistro-alerting-alert*");
        let escape = |name: String| {
            uri::segment(&name).ok_or_else(|| Error::bad_parameter("alertIndex", &name, "expected an index"))
        };
        let sort_field = self.sort_string.map_or(FIELDS[0], |field| field.0);
        let sort = sort_field.in_order(self.sort_order.unwrap_or(Order::Asc));
        Ok(AlertQuery {
            state: self.alert_state.and_then(State::stored),
            severity: self.severity_level.and_then(Severity::stored),
            alert_ids: ids(self.alert_ids),
            monitor: self.monitor_id,
            monitor_ids,
            workflow_ids: ids(self.workflow_ids),
            outside_workflows,
            with_error: false,
            text: self.search_string,
            from,
            until,
            indexes: indexes.map(escape).transpose()?,
            sort,
            sort_start: paging::sort_start(self.sort_from.as_deref(), sort)?.map(|millis| millis as i64),
            page: paging::page(self.start_index, self.size)?,
            counted: self.counts.unwrap_or(for_model),
        })
    }
}
