//! Triage of what plugins do, with their double in front of a real node.

mod alerts;
mod blind_spots;
mod lifecycle;
mod recorded;
mod secured;

use devcluster::double::{Double, Setup};
use devcluster::sample::indexes::{self, MONITORS};
use serde_json::{Value, json};

use super::{Patient, not_checked, subjects};
use crate::support::{Printed, Scratch, command, minutes_ago, with};

/// Starts the double, and creates these of the plugins' indexes behind it.
fn plugins(node: &Scratch, names: &[&str]) -> Double {
    for name in names {
        indexes::create(node.api, name).unwrap();
    }
    Double::start(node.api.url(), Setup::plugins()).unwrap()
}

/// Returns the one finding of this check about this subject.
#[track_caller]
fn about<'a>(report: &'a Value, check: &str, subject: &str) -> &'a Value {
    let fits = |finding: &&Value| finding["check"] == check && subjects(finding).contains(&subject);
    let found: Vec<_> = report["findings"].as_array().unwrap().iter().filter(fits).collect();
    assert_eq!(found.len(), 1, "findings about {subject}: {report:#}");
    found[0]
}

#[track_caller]
fn assert_says(part: &Value, words: &str) {
    assert!(part.to_string().contains(words), "nothing says [{words}]: {part:#}");
}

/// Returns an enabled query-level monitor whose name is its ID. `changes` replaces some of its fields.
fn monitor(id: &str, index: &str, changes: Value) -> Value {
    let monitor = json!({
        "name": id, "monitor_type": "query_level_monitor", "enabled": true, "last_update_time": minutes_ago(9000),
        "inputs": [{"search": {"indices": [index], "query": {"size": 0}}}],
    });
    json!({"_index": MONITORS, "_id": id, "_source": {"monitor": with(monitor, changes)}})
}

/// Runs `masthand triage` with more flags.
fn triage_command(url: &str, flags: &[&str]) -> Printed {
    Printed::by(command().args(["triage", "--json", "--sample", "50ms", "--cluster", url]).args(flags))
}
