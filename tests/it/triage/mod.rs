//! Triage, measured on faults that are planted in real clusters.

mod advice;
mod damage;
mod healthy;
mod limits;
mod load;
mod monitoring;
mod offline;
mod outages;
mod rescue;
mod shards;
mod streams;
mod traffic;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use devcluster::Api;
use serde_json::{Value, json};

use crate::support::{Deployment, Masthand, StopOnDrop};

/// The cluster takes a moment to act on what was planted, or fixed.
const PATIENCE: Duration = Duration::from_secs(180);

/// A report counts once this many in a row are as wanted.
const REPORTS_IN_A_ROW: usize = 3;
/// A cluster may pass through the wanted state while it settles, but triage must not keep changing its mind.
const MOST_RELAPSES: usize = 2;

/// Clients that keep posting. `request` gives the URI and the body for each request's number.
struct Traffic<F> {
    clients: usize,
    pause: Duration,
    request: F,
}

impl<F: Fn(usize) -> (&'static str, Value) + Sync> Traffic<F> {
    fn steady(request: F) -> Self {
        Self { clients: 1, pause: Duration::from_millis(20), request }
    }

    fn flood(request: F) -> Self {
        Self { clients: 8, pause: Duration::ZERO, request }
    }
}

/// A cluster, and masthand in front of it.
struct Patient<'a> {
    cluster: &'a Api,
    masthand: Masthand,
    commands: Deployment,
    /// These are the parameters of `TriageTool`.
    parameters: Value,
}

impl<'a> Patient<'a> {
    fn new(cluster: &'a Api) -> Self {
        let parameters = json!({"sampleSeconds": 0.05, "timeoutSeconds": 60});
        let patient = Self {
            cluster,
            masthand: Masthand::start(cluster.url()),
            commands: Deployment::new(cluster.url(), "", &[]),
            parameters,
        };
        // The developer's own disk may be nearly full.
        patient.watermarks("persistent", ["3b", "2b", "1b"]);
        patient
    }

    fn watching(mut self, seconds: f64) -> Self {
        self.parameters["sampleSeconds"] = seconds.into();
        self
    }

    /// Keeps the traffic going for as long as `look` takes.
    fn under(&self, traffic: Traffic<impl Fn(usize) -> (&'static str, Value) + Sync>, look: impl FnOnce()) {
        let stopped = AtomicBool::new(false);
        let sent = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            let _stop = StopOnDrop(&stopped);
            for _ in 0..traffic.clients {
                scope.spawn(|| {
                    while !stopped.load(Ordering::Relaxed) {
                        let (uri, body) = (traffic.request)(sent.fetch_add(1, Ordering::Relaxed));
                        self.cluster.send("POST", uri, &body).unwrap();
                        std::thread::sleep(traffic.pause);
                    }
                });
            }
            look();
        });
    }

    #[track_caller]
    fn call(&self, method: &str, uri: &str, body: Value) -> Value {
        self.cluster.ok(method, uri, &body).unwrap()
    }

    #[track_caller]
    fn set(&self, layer: &str, settings: Value) {
        self.call("PUT", "_cluster/settings", json!({layer: settings}));
    }

    fn watermarks(&self, layer: &str, [low, high, flood_stage]: [&str; 3]) {
        self.set(layer, json!({"cluster.routing.allocation.disk.watermark": {"low": low, "high": high, "flood_stage": flood_stage}}));
    }

    #[track_caller]
    fn create(&self, index: &str, replicas: usize, settings: Value) {
        let settings = crate::support::with(json!({"number_of_replicas": replicas}), settings);
        self.call("PUT", &format!("{index}?wait_for_active_shards=0"), json!({"settings": settings}));
        self.settle();
    }

    fn settle(&self) {
        self.call(
            "GET",
            "_cluster/health?wait_for_events=languid&wait_for_no_initializing_shards&timeout=60s",
            Value::Null,
        );
    }

    fn report(&self) -> Value {
        self.masthand.tool("TriageTool", self.parameters.clone()).data()
    }

    /// Waits for the one finding, and requires these words in its cause and this subject.
    #[track_caller]
    fn only_finding(&self, check: &str, cause: &str, subject: &str) -> Value {
        let fits = |findings: &[Value]| matches!(findings, [only] if only["check"] == check && only["cause"].as_str().unwrap().contains(cause));
        let finding = self.await_findings(fits).remove(0);
        assert!(subject.is_empty() || subjects(&finding).contains(&subject), "{finding}");
        finding
    }

    #[track_caller]
    fn await_report(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        let (mut in_a_row, mut relapses) = (0, 0);
        loop {
            let report = self.report();
            if wanted(&report) {
                in_a_row += 1;
                if in_a_row == REPORTS_IN_A_ROW {
                    return report;
                }
                continue;
            }
            relapses += usize::from(std::mem::take(&mut in_a_row) > 0);
            assert!(relapses <= MOST_RELAPSES, "triage keeps changing its mind: {report}");
            if started.elapsed() > PATIENCE {
                let shards =
                    self.cluster.send("GET", "_cat/shards?h=i,s,p,st,n,ur,ud", &Value::Null).unwrap().text;
                let recoveries =
                    self.cluster.send("GET", "_cat/recovery?active_only", &Value::Null).unwrap().text;
                panic!("triage never said what was expected.\n{shards}{recoveries}{report}");
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    #[track_caller]
    fn await_findings(&self, wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let report = self.await_report(|report| wanted(report["findings"].as_array().unwrap()));
        report["findings"].as_array().unwrap().clone()
    }

    /// Waits for a finding of this check, or with an effect of it, that has these words somewhere.
    #[track_caller]
    fn finding(&self, check: &str, words: &str) -> Value {
        let report = self.await_report(|report| entry(&report["findings"], check, words).is_some());
        entry(&report["findings"], check, words).unwrap().clone()
    }

    /// Waits for the status `ok`, with advice of this check that has these words somewhere.
    #[track_caller]
    fn advice(&self, check: &str, words: &str) -> Value {
        let report = self.await_report(|report| {
            report["status"] == "ok" && entry(&report["advice"], check, words).is_some()
        });
        entry(&report["advice"], check, words).unwrap().clone()
    }

    #[track_caller]
    fn follows_advice(&self, check: &str, words: &str) {
        let advice = self.advice(check, words);
        let gaps_before = self.report()["not_checked"].take();
        self.cure(&advice);
        // A check that fails gives no advice either.
        self.await_report(|report| {
            report["status"] == "ok"
                && report["not_checked"] == gaps_before
                && entry(&report["advice"], check, "").is_none()
        });
    }

    /// Applies one of a finding's fixes as a person would, and accepts any loss of data. Returns the run.
    #[track_caller]
    fn fix(&self, finding: &Value, option: usize, wait: &str) -> Value {
        let seconds = |parameter: &str, usual: f64| {
            format!("{}ms", self.parameters[parameter].as_f64().unwrap_or(usual) * 1000.0)
        };
        let (option, sample, stuck) =
            (option.to_string(), seconds("sampleSeconds", 1.0), seconds("stuckSeconds", 300.0));
        let fix = [
            "fix",
            finding["id"].as_str().unwrap(),
            "--option",
            &option,
            "--sample",
            &sample,
            "--stuck",
            &stuck,
            "--timeout",
            "60s",
        ];
        let plan = self.commands.json(0, &[&fix[..], &["--dry-run"]].concat())["plan"].take();
        let mut approval = vec!["--yes", "--json", "--wait", wait];
        for index in plan["loses_data_of"].as_array().unwrap() {
            approval.extend(["--accept-data-loss", index.as_str().unwrap()]);
        }
        let printed = self.commands.run(&[&fix[..], &approval].concat());
        let run: Value = serde_json::from_str(&printed.out).unwrap_or_default();
        let is_taken = |step: &Value| step["state"] == "done";
        assert!(
            printed.code < 2 && run["plan"]["steps"].as_array().unwrap().iter().all(is_taken),
            "{printed:?}"
        );
        assert_eq!(printed.code == 0, run["status"] == "succeeded", "{printed:?}");
        run
    }

    /// Applies the first fix, which need not end the finding.
    #[track_caller]
    fn apply(&self, finding: &Value) {
        self.fix(finding, 1, "1ms");
    }

    /// Returns all that an undo may have to put back, as the cluster itself tells it.
    fn configuration(&self) -> Value {
        let parts = "*_settings,templates,index_template,cluster_coordination.voting_config_exclusions,indices.*.state,indices.*.settings,indices.*.aliases";
        let filter = Vec::from_iter(parts.split(',').map(|part| format!("metadata.{part}"))).join(",");
        let target =
            format!("_cluster/state/metadata?flat_settings&filter_path={filter},-**.*verified_before_close");
        json!([self.call("GET", "_cluster/settings", Value::Null), self.call("GET", &target, Value::Null)])
    }

    /// Applies the first fix, and requires it to work. One that can be undone is undone, and then that is undone in turn.
    #[track_caller]
    fn cure(&self, finding: &Value) {
        let before = self.configuration();
        let run = self.fix(finding, 1, "120s");
        assert_eq!(run["status"], "succeeded", "{run}");
        let changes_a_value = |step: &Value| {
            step["change"]["target"]["kind"].as_str().is_some_and(|kind| kind != "new_indexes")
        };
        if run["plan"]["risk"] == "reversible"
            && run["plan"]["steps"].as_array().unwrap().iter().any(changes_a_value)
        {
            let after = self.configuration();
            let undo = self.commands.json(0, &["undo", run["id"].as_str().unwrap()]);
            assert_eq!(self.configuration(), before, "{undo}");
            self.commands.json(0, &["undo", undo["id"].as_str().unwrap()]);
            assert_eq!(self.configuration(), after);
        }
    }

    #[track_caller]
    fn is_healthy(&self) {
        self.await_report(|report| report["status"] == "ok");
    }

    /// Requires `ok` at once, this many times in a row.
    #[track_caller]
    fn stays_healthy(&self, runs: usize) {
        for _ in 0..runs {
            let report = self.report();
            assert_eq!(report["status"], "ok", "{report}");
        }
    }

    #[track_caller]
    fn is_cured_of(&self, check: &str, cause: &str, subject: &str) -> Value {
        let finding = self.only_finding(check, cause, subject);
        self.cure(&finding);
        self.is_healthy();
        finding
    }
}

/// A query that keeps a thread busy for some milliseconds on each document.
fn costly_query() -> Value {
    let script = "long sum = 0; for (int n = 0; n < 400000; n++) { sum += Math.sqrt(n) } return sum < 0";
    json!({"query": {"script": {"script": script}}})
}

fn entry<'a>(list: &'a Value, check: &str, words: &str) -> Option<&'a Value> {
    let fits = |entry: &&Value| {
        let text = entry.to_string();
        text.contains(&format!(r#""check":"{check}""#)) && text.contains(words)
    };
    list.as_array().unwrap().iter().find(fits)
}

/// Returns the number of the fix that has a step with this URI.
fn option_with(finding: &Value, uri: &str) -> usize {
    let steps = finding["fix"].as_array().unwrap();
    let position = steps.iter().position(|step| step["uri"].as_str().unwrap().starts_with(uri)).unwrap();
    steps[..=position].iter().filter(|step| step["continues"] != true).count()
}

fn subjects(finding: &Value) -> Vec<&str> {
    finding["subjects"].as_array().unwrap().iter().map(|subject| subject.as_str().unwrap()).collect()
}

fn not_checked(report: &Value, check: &str) -> String {
    let gaps = report["not_checked"].as_array().unwrap().iter().filter(|gap| gap["check"] == check);
    gaps.map(|gap| gap["reason"].as_str().unwrap()).collect()
}
