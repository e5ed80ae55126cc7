//! What Alerting and Anomaly Detection have found, and whether they are still looking.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::probe::Probe;
use super::{ClusterFacts, GatherOptions};
use crate::cluster::alerts::{Alert, AlertQuery};
use crate::cluster::anomalies::{Anomaly, AnomalyQuery};
use crate::cluster::detectors::Detector;
use crate::cluster::lookup::CachedLookup;
use crate::cluster::monitors::Monitor;
use crate::cluster::plugin::Plugin;
use crate::cluster::search::{Found, Page, Sort};
use crate::core::error::{Code, Error, Result};

const PAGE: Page = Page { from: 0, size: 200 };

#[derive(Default, Serialize, Deserialize)]
pub struct PluginFacts {
    #[serde(skip)]
    pub monitoring: Monitoring,
}

impl Default for Monitoring {
    fn default() -> Self {
        let absent = || Error::new(Code::PluginAbsent, "A capture does not hold alerts and anomalies.");
        Self {
            active: Err(absent()),
            recent: Err(absent()),
            errors: Err(absent()),
            audits: Err(absent()),
            failed_audits: Err(absent()),
            anomalies: Err(absent()),
            monitors: Err(absent()),
            detectors: Err(absent()),
            has_anomaly_plugin: false,
            scheduler: Err(absent()),
        }
    }
}

pub struct Monitoring {
    /// The most severe first.
    pub active: Result<Found<Alert>>,
    /// Those that were open at some time in the window. These and the rest are newest first.
    pub recent: Result<Found<Alert>>,
    pub errors: Result<Found<Alert>>,
    /// The `AUDIT` alerts of workflows' monitors, and those of them that record a failure.
    pub audits: Result<Found<Alert>>,
    pub failed_audits: Result<Found<Alert>>,
    /// The highest grade first.
    pub anomalies: Result<Found<Anomaly>>,
    pub monitors: Result<Found<Monitor>>,
    pub detectors: Result<Found<Detector>>,
    pub has_anomaly_plugin: bool,
    /// `None` without the Alerting plugin.
    pub scheduler: Result<Option<Scheduler>>,
}

#[derive(Deserialize)]
pub struct Scheduler {
    #[serde(rename = "plugins.scheduled_jobs.enabled")]
    pub enabled: bool,
    #[serde(default)]
    nodes: BTreeMap<String, SchedulingNode>,
}

#[derive(Deserialize)]
struct SchedulingNode {
    #[serde(default)]
    jobs_info: BTreeMap<String, Job>,
}

#[derive(Deserialize)]
struct Job {
    running_on_time: bool,
}

impl Scheduler {
    /// The IDs of the monitors that missed their last run.
    pub fn late(&self) -> impl Iterator<Item = &str> {
        let jobs = self.nodes.values().flat_map(|node| &node.jobs_info);
        jobs.filter(|(_, job)| !job.running_on_time).map(|(id, _)| id.as_str())
    }
}

/// It runs after the window, so it may search. `known` has only the facts that are read first.
pub(super) async fn read(probe: &Probe, _known: &ClusterFacts, options: &GatherOptions) -> PluginFacts {
    PluginFacts { monitoring: probe.monitoring(options.since).await }
}

impl Probe {
    async fn monitoring(&self, since: i64) -> Monitoring {
        let in_state = |state| AlertQuery {
            state,
            ..AlertQuery::new(Sort { field: "start_time", kind: "date", descending: true }, PAGE)
        };
        let alerts = async |query: AlertQuery| self.in_time(self.session.alerts(&query)).await;
        let anomalies = AnomalyQuery {
            detector: None,
            real_time: None,
            min_grade: 0.0,
            from: Some(since),
            until: None,
            sort: Sort { field: "anomaly_grade", kind: "double", descending: true },
            page: PAGE,
            counted: false,
        };
        let (active, recent, errors, audits, failed_audits, mut anomalies, monitors, detectors, scheduler) = tokio::join!(
            alerts(AlertQuery {
                sort: Sort { field: "severity", kind: "keyword", descending: false },
                ..in_state(Some("ACTIVE"))
            }),
            alerts(AlertQuery { from: Some(since), ..in_state(None) }),
            alerts(in_state(Some("ERROR"))),
            alerts(in_state(Some("AUDIT"))),
            alerts(AlertQuery { with_error: true, ..in_state(Some("AUDIT")) }),
            self.in_time(self.session.anomalies(&anomalies)),
            self.in_time(self.session.monitors()),
            self.in_time(self.session.detectors(true)),
            self.get("_plugins/_alerting/stats"),
        );
        anomalies.iter_mut().for_each(Found::drop_repeats);
        Monitoring {
            active,
            recent,
            errors,
            audits,
            failed_audits,
            anomalies,
            monitors,
            detectors,
            has_anomaly_plugin: !CachedLookup::new(&self.session).knows_absent(Plugin::AnomalyDetection),
            scheduler: scheduler
                .map(Some)
                .or_else(|error| if error.code == Code::RouteAbsent { Ok(None) } else { Err(error) }),
        }
    }
}
