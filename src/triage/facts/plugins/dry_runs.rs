//! Dry runs of monitors, which alone show a bad script in a bucket-level trigger. A dry run sends no
//! notification, but it may create Alerting's indexes or update their mappings, so it is a write.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use http::Method;
use serde::Deserialize;

use crate::cluster::Request;
use crate::cluster::monitors::Monitor;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::uri;
use crate::triage::facts::Fact;
use crate::triage::facts::probe::Probe;

/// Each run is the monitor's whole search, so only a few go at once.
const AT_ONCE: usize = 4;

/// The keys are the monitors' IDs. A run that went well has no error.
pub type DryRuns = BTreeMap<String, Option<String>>;

#[derive(Deserialize)]
struct Run {
    error: Option<String>,
    input_results: Outcome,
    #[serde(default)]
    trigger_results: BTreeMap<String, Outcome>,
}

#[derive(Deserialize)]
struct Outcome {
    error: Option<String>,
}

impl Run {
    /// After a failed search every trigger fails too, so the search's error comes first.
    fn into_error(self) -> Option<String> {
        match self.input_results.error {
            // A bucket-level trigger runs inside the search, and Alerting loses the reason of its failure.
            Some(reason) if reason.is_empty() => Some(
                "Its search fails with no reason given, which is how a bad trigger script fails.".to_owned(),
            ),
            Some(reason) => Some(format!("Its search fails: {reason}")),
            None => {
                let of_trigger = self.trigger_results.into_values().find_map(|trigger| trigger.error);
                self.error.or(of_trigger.map(|reason| format!("Its trigger fails: {reason}")))
            }
        }
    }
}

/// Other kinds of monitor are never run: one rewrites its stored queries, and another saves alerts.
pub(super) async fn read(probe: &Probe, running: &[&Monitor]) -> Fact<DryRuns> {
    let mut safe: Vec<_> =
        running.iter().filter(|monitor| monitor.is_bucket_level() || monitor.is_query_level()).collect();
    // Query-level monitors report their own failures, so they are the ones to miss at the deadline.
    safe.sort_by_key(|monitor| monitor.is_query_level());
    let runs: Vec<_> = safe.iter().map(|monitor| run(probe, &monitor.id)).collect();
    let results: Vec<_> = stream::iter(runs).buffered(AT_ONCE).collect().await;
    let (mut errors, mut gaps) = (DryRuns::new(), Vec::new());
    for (monitor, result) in safe.into_iter().zip(results) {
        match result {
            Ok(run) => _ = errors.insert(monitor.id.clone(), run.into_error()),
            Err(error) => gaps.push(Gap::Unread(error.during("Not every monitor had its dry run"))),
        }
    }
    Fact::Read(errors, gaps)
}

async fn run(probe: &Probe, id: &str) -> Result<Run> {
    let target = format!(
        "_plugins/_alerting/monitors/{}/_execute?dryrun=true&filter_path=error,input_results.error,trigger_results.*.error",
        uri::segment(id).unwrap_or_default()
    );
    probe.in_time(probe.session.fetch(Request::new(Method::POST, target, None))).await
}
