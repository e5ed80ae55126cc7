//! Fixes and jobs on real nodes, from the plan to the undo. The tests of triage apply each remedy.

mod backups;
mod drains;
mod fixes;
mod restarts;

use std::io::{BufRead, BufReader, Lines};
use std::process::{ChildStderr, Stdio};

use devcluster::{Api, Supervised};
use serde_json::{Value, json};

use crate::support::{Deployment, Printed, eventually};

/// Waits until triage has a finding of this check, and returns it.
#[track_caller]
fn finding_of(deployment: &Deployment, check: &str) -> Value {
    let find = || {
        let Printed { out, .. } = deployment.run(&["triage", "--json", "--sample", "50ms"]);
        let report: Value = serde_json::from_str(&out).unwrap();
        report["findings"].as_array().unwrap().iter().find(|finding| finding["check"] == check).cloned()
    };
    eventually(&format!("triage had a finding of {check}"), || find().is_some());
    find().unwrap()
}

#[track_caller]
fn assert_refused(deployment: &Deployment, words: &[&str], reason: &str) {
    let printed = deployment.run(words);
    assert!(printed.code == 2 && printed.err.contains(reason), "{printed:?}");
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

fn fill(cluster: &Api, index: &str, settings: Value) {
    cluster
        .ok("PUT", &format!("{index}?wait_for_active_shards=all"), &json!({"settings": settings}))
        .unwrap();
    cluster
        .load(
            (0..200).map(
                |n| json!({"_index": index, "_source": {"number": n, "code": format!("{:x}", n * 7919)}}),
            ),
        )
        .unwrap();
}

/// Returns the cluster's settings that say where shards may go.
fn allocation_settings(cluster: &Api) -> Value {
    cluster.ok("GET", "_cluster/settings?filter_path=*.cluster.routing.allocation", &Value::Null).unwrap()
}

/// A command that is still at work.
struct Running {
    process: Supervised,
    progress: Lines<BufReader<ChildStderr>>,
}

impl Running {
    fn start(deployment: &Deployment, words: &[&str]) -> Self {
        let mut command = deployment.command(words[0]);
        command.args(&words[1..]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = Supervised::spawn(&mut command, None).unwrap();
        let progress = BufReader::new(process.child.stderr.take().unwrap()).lines();
        Self { process, progress }
    }

    /// Returns the next line of progress that has these words.
    #[track_caller]
    fn await_line(&mut self, words: &str) -> String {
        let mut earlier = Vec::new();
        for line in self.progress.by_ref().map(Result::unwrap) {
            if line.contains(words) {
                return line;
            }
            earlier.push(line);
        }
        panic!("it ended without saying [{words}]: {earlier:#?}");
    }

    #[track_caller]
    fn run_id(&mut self) -> String {
        self.await_line("Began the run").trim_start_matches("Began the run ").trim_end_matches('.').to_owned()
    }
}

/// Waits until a run that was killed has been ended for it, and requires that nothing of it is left.
#[track_caller]
fn assert_leaves_nothing(deployment: &Deployment, cluster: &Api, run: &str) {
    deployment.await_entry("changes", &[run, "ended as interrupted"]);
    assert_eq!(allocation_settings(cluster), json!({}));
    assert_eq!(deployment.json(0, &["mute", "--list"])["mutes"], json!([]));
    assert!(!deployment.run(&["triage", "--sample", "50ms"]).out.contains(run));
}
