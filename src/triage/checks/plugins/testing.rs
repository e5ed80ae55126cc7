//! Adds plugins' facts to the capture of a healthy cluster, which has no plugins.

use crate::cluster::alerts::{AlertExample, AlertGroup};
use crate::cluster::detectors::State;
use crate::time::MINUTE;
pub use crate::triage::facts::ClusterFacts;
use crate::triage::facts::Fact;
use crate::triage::facts::plugins::alerting::{Job, Monitor, Scheduler, Workflow};
use crate::triage::facts::plugins::detection::{Anomalies, Anomaly, Detector};
use crate::triage::facts::plugins::lifecycle::ManagedIndex;
pub use crate::triage::testing::{healthy, refused};

pub const FAILED_ACTION: &str = "Failed running action:\nno such channel";

/// Returns a cluster on which the monitor `errors` and the detector `latency` watch `logs`, and all is well.
pub fn monitored() -> ClusterFacts {
    let mut facts = healthy();
    let indices = vec!["logs".to_owned()];
    let monitor =
        Monitor { name: "errors".to_owned(), enabled: true, indices: indices.clone(), ..Monitor::default() };
    facts.plugins.alerting.monitors.edit().insert("m".to_owned(), monitor);
    facts.plugins.alerting.scheduler = Fact::whole(Scheduler { enabled: true, ..Scheduler::default() });
    let detector = Detector {
        name: "latency".to_owned(),
        indices,
        time_field: None,
        state: State::Running,
        error: None,
        state_since: None,
        definition: Default::default(),
    };
    facts.plugins.detection.detectors.edit().insert("d".to_owned(), detector);
    facts.plugins.detection.is_installed = true;
    facts
}

/// Returns the same cluster, where only the workflow `nightly` runs the monitor, every ten minutes.
pub fn with_workflow() -> ClusterFacts {
    let mut facts = monitored();
    facts.monitor().enabled = false;
    let members = vec!["m".to_owned()];
    let workflow = Workflow { name: "nightly".to_owned(), enabled: true, interval: Some(600_000), members };
    facts.plugins.alerting.workflows.edit().insert("w".to_owned(), workflow);
    facts
}

impl ClusterFacts {
    pub fn minutes_ago(&self, minutes: i64) -> i64 {
        self.gathered_at - minutes * MINUTE
    }

    pub fn monitor(&mut self) -> &mut Monitor {
        self.plugins.alerting.monitors.edit().get_mut("m").unwrap()
    }

    pub fn workflow(&mut self) -> &mut Workflow {
        self.plugins.alerting.workflows.edit().get_mut("w").unwrap()
    }

    pub fn detector(&mut self) -> &mut Detector {
        self.plugins.detection.detectors.edit().get_mut("d").unwrap()
    }

    pub fn scheduler(&mut self) -> &mut Scheduler {
        self.plugins.alerting.scheduler.edit()
    }

    pub fn last_ran(&mut self, id: &str, minutes: i64) -> &mut Job {
        let job = Job { running_on_time: true, last_execution_time: Some(self.minutes_ago(minutes)) };
        let jobs = &mut self.scheduler().nodes.entry("node".to_owned()).or_default().jobs_info;
        jobs.entry(id.to_owned()).insert_entry(job).into_mut()
    }

    /// Returns one alert of the monitor, which began this many minutes ago.
    pub fn alerts(&self, state: &str, error: Option<&str>, minutes: i64) -> AlertGroup {
        let start = Some(self.minutes_ago(minutes));
        let alert = AlertExample {
            id: "a".to_owned(),
            start,
            execution_id: Some(format!("run-{minutes}")),
            error: error.map(str::to_owned),
            action_failed: error == Some(FAILED_ACTION),
            ..AlertExample::default()
        };
        AlertGroup {
            monitor_id: "m".to_owned(),
            monitor_name: "errors".to_owned(),
            severity: "2".to_owned(),
            state: state.to_owned(),
            count: 1,
            first_start: start,
            newest: vec![alert],
            ..AlertGroup::default()
        }
    }

    pub fn open_alerts(&mut self) -> &mut Vec<AlertGroup> {
        self.plugins.alerting.open_alerts.edit()
    }

    /// Adds an open alert of the monitor, which began five minutes ago.
    pub fn raise(&mut self, state: &str, error: Option<&str>) -> &mut AlertGroup {
        let alerts = self.alerts(state, error, 5);
        self.open_alerts().push_mut(alerts)
    }

    /// Adds an anomaly of the detector, between two times that are given in minutes ago.
    pub fn detect(&mut self, from: i64, until: i64) -> &mut Anomalies {
        let period = Some((self.minutes_ago(from), self.minutes_ago(until)));
        self.plugins.detection.anomalies.edit().push_mut(Anomalies {
            detector_id: "d".to_owned(),
            detector_name: "latency".to_owned(),
            count: 1,
            period,
            worst: vec![Anomaly { grade: 0.9, period, ..Anomaly::default() }],
        })
    }

    /// Puts an index under the policy `logs`, at an action that began this many minutes ago.
    pub fn manage(
        &mut self,
        index: &str,
        action: &str,
        step_status: &str,
        minutes: i64,
    ) -> &mut ManagedIndex {
        let mut managed =
            ManagedIndex { policy_id: "logs".to_owned(), enabled: Some(true), ..ManagedIndex::default() };
        managed.action.name = action.to_owned();
        managed.action.start_time = Some(self.minutes_ago(minutes));
        managed.step.step_status = step_status.to_owned();
        managed.info.message = format!("At {action} [index={index}]");
        self.plugins.lifecycle.edit().managed.entry(index.to_owned()).insert_entry(managed).into_mut()
    }
}
