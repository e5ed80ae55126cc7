//! What Alerting has found, and whether its monitors still run. Times are epoch milliseconds.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::NodeCounts;
use super::dry_runs::{self, DryRuns};
use super::monitor_fields::{self, BadField};
use crate::cluster::alerts::{AlertGroup, AlertQuery, NEWEST_FIRST};
use crate::cluster::monitors;
use crate::cluster::plugin::MONITORS;
use crate::cluster::search::{Found, MAX_WINDOW, Page, Sort};
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{DAY, HOUR, MINUTE, Time};
use crate::triage::facts::probe::Probe;
use crate::triage::facts::{ClusterFacts, Fact, GatherOptions};

const MOST_SEVERE_FIRST: Sort = Sort { field: "severity", kind: "keyword", descending: false };
const LAST_ENDED_FIRST: Sort = Sort { field: "end_time", kind: "date", descending: true };
const EVERYTHING: Page = Page { from: 0, size: MAX_WINDOW };
/// Ended alerts are only for the timeline.
const MOST_ENDED: u32 = 200;
const MOST_CUSTOM_INDEXES: usize = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Alerting {
    /// The keys of these two are IDs.
    pub monitors: Fact<BTreeMap<String, Monitor>>,
    pub workflows: Fact<BTreeMap<String, Workflow>>,
    /// These are active, acknowledged or in error.
    pub open_alerts: Fact<Vec<AlertGroup>>,
    pub ended_alerts: Fact<Vec<EndedAlert>>,
    pub audits: Fact<Audits>,
    pub scheduler: Fact<Scheduler>,
    pub bad_fields: Fact<Vec<BadField>>,
    /// These are collected only when someone asks for them.
    pub dry_runs: Fact<DryRuns>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Monitor {
    pub name: String,
    pub is_bucket_level: bool,
    pub enabled: bool,
    pub updated: Option<i64>,
    /// The time between runs is unknown for a cron schedule.
    pub interval: Option<i64>,
    pub indices: Vec<String>,
    /// The watcher tells changes by this. A capture does not hold it.
    #[serde(skip)]
    pub definition: Value,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub name: String,
    pub enabled: bool,
    pub interval: Option<i64>,
    /// The IDs of the monitors that it runs.
    pub members: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EndedAlert {
    pub monitor_id: String,
    /// The name of the monitor, or of the workflow.
    pub source: String,
    pub start: i64,
    pub end: i64,
}

/// A workflow's monitor leaves an `AUDIT` alert when it fails or triggers, and no other.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Audits {
    pub failures: Vec<AlertGroup>,
    /// These are all the `AUDIT` alerts of the same monitors, since their last failures.
    pub since_failures: Vec<AlertGroup>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scheduler {
    #[serde(rename = "plugins.scheduled_jobs.enabled")]
    pub enabled: bool,
    #[serde(default, rename = "_nodes")]
    pub node_counts: NodeCounts,
    #[serde(default)]
    pub nodes: BTreeMap<String, SchedulingNode>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SchedulingNode {
    /// The keys are the IDs of monitors and workflows.
    pub jobs_info: BTreeMap<String, Job>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub running_on_time: bool,
    /// A job has none until it has run on this node.
    pub last_execution_time: Option<i64>,
}

impl Scheduler {
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &Job)> {
        self.nodes.values().flat_map(|node| &node.jobs_info).map(|(id, job)| (id.as_str(), job))
    }

    pub fn last_run(&self, id: &str) -> Option<i64> {
        self.nodes.values().filter_map(|node| node.jobs_info.get(id)?.last_execution_time).max()
    }
}

impl Alerting {
    pub fn monitor(&self, id: &str) -> Option<&Monitor> {
        self.monitors.optional()?.get(id)
    }

    pub fn workflow(&self, id: &str) -> Option<&Workflow> {
        self.workflows.optional()?.get(id)
    }

    /// Returns the monitors that are enabled, or that an enabled workflow runs, by ID.
    pub fn running_monitors(&self) -> BTreeMap<&str, &Monitor> {
        let workflows = self.workflows.optional().into_iter().flat_map(BTreeMap::values);
        let members: BTreeSet<_> =
            workflows.filter(|workflow| workflow.enabled).flat_map(|workflow| &workflow.members).collect();
        let monitors = self.monitors.optional().into_iter().flatten();
        let running = monitors.filter(|(id, monitor)| monitor.enabled || members.contains(id));
        running.map(|(id, monitor)| (id.as_str(), monitor)).collect()
    }

    /// Whether these alerts are of a monitor that has been deleted. Alerting ends only the first few of those.
    pub fn is_orphaned(&self, facts: &ClusterFacts, alerts: &AlertGroup) -> bool {
        // Alerts that were copied from another cluster never had a monitor on this one.
        let is_in_use = facts
            .state
            .optional()
            .is_some_and(|state| state.routing_table.indices.contains_key(MONITORS.pattern))
            || self.monitors.optional().is_some_and(|all| !all.is_empty());
        let is_missing = self.monitors.complete().is_some_and(|all| !all.contains_key(&alerts.monitor_id));
        is_in_use && is_missing && alerts.workflow_id.is_empty() && !alerts.monitor_id.is_empty()
    }

    /// Whether whatever raised these alerts is known to run no more. Alerting then leaves them as they are.
    pub fn has_stopped(&self, alerts: &AlertGroup) -> bool {
        if alerts.workflow_id.is_empty() {
            return self.monitor(&alerts.monitor_id).is_some_and(|monitor| !monitor.enabled);
        }
        let Some(workflow) = self.workflow(&alerts.workflow_id) else {
            return self.workflows.complete().is_some();
        };
        // A workflow's own alert belongs to no monitor.
        if !workflow.enabled || alerts.monitor_id.is_empty() {
            return !workflow.enabled;
        }
        let is_deleted = self.monitor(&alerts.monitor_id).is_none() && self.monitors.complete().is_some();
        let has_left = !workflow.members.is_empty() && !workflow.members.contains(&alerts.monitor_id);
        is_deleted || has_left
    }
}

/// Returns the name that people know a group's monitor or workflow by.
pub fn source_of(alerts: &AlertGroup) -> &str {
    let names = [&alerts.monitor_name, &alerts.workflow_name, &alerts.monitor_id, &alerts.workflow_id];
    names.into_iter().find(|name| !name.is_empty()).map_or("(unnamed)", String::as_str)
}

/// Whether the group's trigger has fired and nobody has acknowledged it. An alert whose action failed
/// is in the state `ERROR`, although its condition holds.
pub fn is_firing(alerts: &AlertGroup) -> bool {
    alerts.state == "ACTIVE"
        || (alerts.state == "ERROR" && alerts.newest.iter().any(|alert| alert.action_failed))
}

pub(super) async fn read(probe: &Probe, first: &ClusterFacts, options: &GatherOptions) -> Alerting {
    let now = first.gathered_at;
    let (monitors, workflows, open_alerts, ended_alerts, scheduler) = tokio::join!(
        probe.in_time(probe.session.monitors()),
        read_workflows(probe),
        read_open_alerts(probe, now, None),
        read_ended_alerts(probe, options.since),
        read_scheduler(probe),
    );
    let mut alerting = Alerting {
        monitors: monitors.as_ref().map_or_else(|error| Fact::Failed(error.clone()), summaries),
        workflows: workflows.unwrap_or_else(Fact::Failed),
        open_alerts: open_alerts.unwrap_or_else(Fact::Failed),
        ended_alerts: ended_alerts.unwrap_or_else(Fact::Failed),
        scheduler,
        ..Alerting::default()
    };
    // If the monitors could not be read, that fact says so for all that follows from them.
    let monitors = monitors.map(|found| found.items).unwrap_or_default();
    let running_ids = alerting.running_monitors();
    let running: Vec<_> =
        monitors.iter().filter(|monitor| running_ids.contains_key(monitor.id.as_str())).collect();
    let dry_runs = async {
        if options.dry_run_monitors { dry_runs::read(probe, &running).await } else { Fact::NotCollected }
    };
    let (audits, custom_alerts, bad_fields, dry_runs) = tokio::join!(
        read_audits(probe, &alerting),
        read_custom_alerts(probe, now, &monitors, &alerting),
        monitor_fields::read(probe, first, &running),
        dry_runs,
    );
    if let Fact::Read(open_alerts, gaps) = &mut alerting.open_alerts {
        for fact in custom_alerts {
            gaps.extend(fact.gaps());
            if let Fact::Read(alerts, _) = fact {
                open_alerts.extend(alerts);
            }
        }
    }
    Alerting { audits: audits.unwrap_or_else(Fact::Failed), bad_fields, dry_runs, ..alerting }
}

fn summaries(monitors: &Found<monitors::Monitor>) -> Fact<BTreeMap<String, Monitor>> {
    let summary = |monitor: &monitors::Monitor| Monitor {
        name: monitor.name.clone(),
        is_bucket_level: monitor.is_bucket_level(),
        enabled: monitor.enabled,
        updated: monitor.last_update_time.map(Time::millis),
        interval: interval_of(&monitor.schedule),
        indices: monitor.indices.clone(),
        definition: json!({
            "name": monitor.name,
            "enabled": monitor.enabled,
            "schedule": monitor.schedule,
            "inputs": monitor.logic["inputs"],
            "triggers": monitor.logic["triggers"],
            "last_update_time": monitor.last_update_time,
        }),
    };
    let by_id = monitors.items.iter().map(|monitor| (monitor.id.clone(), summary(monitor)));
    Fact::noted(by_id.collect(), &monitors.notes)
}

fn interval_of(schedule: &Value) -> Option<i64> {
    let unit: i64 = match schedule["period"]["unit"].as_str()?.to_ascii_uppercase().as_str() {
        "MINUTES" => MINUTE,
        "HOURS" => HOUR,
        "DAYS" => DAY,
        _ => return None,
    };
    // The plugin keeps the number in 32 bits, which keeps sums of times from overflowing here.
    Some(i64::from(i32::try_from(schedule["period"]["interval"].as_i64()?).ok()?) * unit)
}

async fn read_workflows(probe: &Probe) -> Result<Fact<BTreeMap<String, Workflow>>> {
    let found = probe.in_time(probe.session.workflows()).await?;
    let mut by_id = BTreeMap::new();
    for workflow in found.items {
        let interval = interval_of(&workflow.schedule);
        let summary =
            Workflow { name: workflow.name, enabled: workflow.enabled, interval, members: workflow.members };
        by_id.insert(workflow.id, summary);
    }
    Ok(Fact::noted(by_id, &found.notes))
}

async fn read_open_alerts(probe: &Probe, now: i64, monitor: Option<String>) -> Result<Fact<Vec<AlertGroup>>> {
    let query = AlertQuery { from: Some(now), monitor, ..AlertQuery::new(MOST_SEVERE_FIRST, EVERYTHING) };
    let found = probe.in_time(probe.session.alert_groups(&query)).await?;
    Ok(Fact::noted(found.items, &found.notes))
}

/// A monitor that keeps its alerts in an index of its own has to be asked about by its ID.
async fn read_custom_alerts(
    probe: &Probe,
    now: i64,
    monitors: &[monitors::Monitor],
    alerting: &Alerting,
) -> Vec<Fact<Vec<AlertGroup>>> {
    let Some(known) = alerting.open_alerts.optional() else { return Vec::new() };
    let is_known = |id: &str| known.iter().any(|alerts| alerts.monitor_id == id);
    let apart: Vec<_> = monitors
        .iter()
        .filter(|monitor| monitor.custom_alert_index.is_some() && !is_known(&monitor.id))
        .collect();
    let asked = apart.iter().take(MOST_CUSTOM_INDEXES);
    let replies = join_all(asked.map(|monitor| read_open_alerts(probe, now, Some(monitor.id.clone())))).await;
    let mut facts: Vec<_> = replies.into_iter().map(|reply| reply.unwrap_or_else(Fact::Failed)).collect();
    if apart.len() > MOST_CUSTOM_INDEXES {
        let gap = Gap::Capped(format!(
            "{} monitors keep their alerts in indexes of their own, and only {MOST_CUSTOM_INDEXES} were asked about.",
            apart.len()
        ));
        facts.push(Fact::Read(Vec::new(), vec![gap]));
    }
    facts
}

async fn read_ended_alerts(probe: &Probe, since: i64) -> Result<Fact<Vec<EndedAlert>>> {
    let page = Page { from: 0, size: MOST_ENDED };
    let query =
        AlertQuery { state: Some("COMPLETED"), from: Some(since), ..AlertQuery::new(LAST_ENDED_FIRST, page) };
    let mut found = probe.in_time(probe.session.alerts(&query)).await?;
    if found.total > MOST_ENDED.into() {
        let sentence =
            format!("The timeline has the last {MOST_ENDED} of the {} alerts that ended.", found.total);
        found.notes.gap(Gap::MissingDetails(sentence));
    }
    let ended = found.items.into_iter().filter_map(|alert| {
        Some(EndedAlert {
            start: alert.start_time?.millis(),
            end: alert.end_time?.millis(),
            source: if alert.monitor_name.is_empty() { alert.workflow_name } else { alert.monitor_name },
            monitor_id: alert.monitor_id,
        })
    });
    Ok(Fact::noted(ended.collect(), &found.notes))
}

async fn read_audits(probe: &Probe, alerting: &Alerting) -> Result<Fact<Audits>> {
    if alerting.workflows.complete().is_some_and(BTreeMap::is_empty) {
        return Ok(Fact::whole(Audits::default()));
    }
    let audits = || AlertQuery { state: Some("AUDIT"), ..AlertQuery::new(NEWEST_FIRST, EVERYTHING) };
    let mut failed =
        probe.in_time(probe.session.alert_groups(&AlertQuery { with_error: true, ..audits() })).await?;
    let mut failures = failed.items;
    failures.retain(|alerts| !alerting.has_stopped(alerts));
    let mut since_failures = Vec::new();
    if !failures.is_empty() {
        let from = failures.iter().filter_map(|alerts| alerts.newest.first()?.start).min();
        let monitor_ids: BTreeSet<_> = failures.iter().map(|alerts| alerts.monitor_id.clone()).collect();
        let query = AlertQuery { from, monitor_ids: Vec::from_iter(monitor_ids), ..audits() };
        match probe.in_time(probe.session.alert_groups(&query)).await {
            Ok(found) => since_failures = found.items,
            // These can only show that a failure is over, so without them no fault is missed.
            Err(error) => {
                failed.notes.gap(Gap::MissingDetails(format!(
                    "Whether workflows have run well since they failed: {error}"
                )));
            }
        }
    }
    Ok(Fact::noted(Audits { failures, since_failures }, &failed.notes))
}

async fn read_scheduler(probe: &Probe) -> Fact<Scheduler> {
    Fact::of_plugin(probe.get("_plugins/_alerting/stats").await)
        .during("Cannot tell from Alerting's statistics whether monitors run on time")
}
