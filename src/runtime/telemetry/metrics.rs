//! What `/_masthand/metrics` reports. Labels come from fixed sets, never from a request.

use std::time::Duration;

use prometheus_client::encoding;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

/// Counts and times one kind of event, by one label and by status.
pub struct Timed {
    label: &'static str,
    counts: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
}

impl Timed {
    fn new(registry: &mut Registry, name: &str, label: &'static str, help: &str) -> Self {
        let buckets = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let timed =
            Self { label, counts: Family::default(), durations: Family::new_with_constructor(buckets) };
        registry.register(format!("{name}s"), help, timed.counts.clone());
        registry.register(format!("{name}_duration_seconds"), help, timed.durations.clone());
        timed
    }

    pub fn record(&self, value: &str, status: u16, took: Duration) {
        let mut labels = vec![(self.label, value.to_owned())];
        self.durations.get_or_create(&labels).observe(took.as_secs_f64());
        labels.push(("status", status.to_string()));
        self.counts.get_or_create(&labels).inc();
    }
}

/// What the watcher reports. The route needs no credentials, so no label names an index or a node.
#[derive(Default)]
pub struct WatchMetrics {
    findings: Family<Labels, Gauge>,
    last_good_sample: Family<Labels, Gauge>,
    blind_checks: Family<Labels, Gauge>,
    waiting: Family<Labels, Gauge>,
}

impl WatchMetrics {
    fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        for (name, help, family) in [
            ("findings", "Open findings that are not muted", &metrics.findings),
            (
                "last_good_sample_timestamp_seconds",
                "When the cluster last gave the watcher its state and statistics",
                &metrics.last_good_sample,
            ),
            ("blind_checks", "Checks that may have missed a fault in the last sample", &metrics.blind_checks),
            ("notifications_waiting", "Messages in the outbox", &metrics.waiting),
        ] {
            registry.register(name, help, family.clone());
        }
        metrics
    }

    pub fn set_findings(&self, cluster: &str, check: &str, severity: &str, count: i64) {
        let labels =
            vec![cluster_label(cluster), ("check", check.to_owned()), ("severity", severity.to_owned())];
        self.findings.get_or_create(&labels).set(count);
    }

    pub fn set_progress(&self, cluster: &str, last_good_sample: i64, blind_checks: usize, waiting: usize) {
        let labels = vec![cluster_label(cluster)];
        self.last_good_sample.get_or_create(&labels).set(last_good_sample);
        self.blind_checks.get_or_create(&labels).set(blind_checks as i64);
        self.waiting.get_or_create(&labels).set(waiting as i64);
    }
}

/// A cluster's name comes from the settings, and may hold what would end a label.
fn cluster_label(name: &str) -> (&'static str, String) {
    ("cluster", name.replace(['"', '\\', '\n'], "_"))
}

pub struct Metrics {
    pub watch: WatchMetrics,
    pub requests: Timed,
    pub tool_calls: Timed,
    runs: Gauge,
    registry: Registry,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("masthand");
        let runs = Gauge::default();
        registry.register("runs_in_progress", "Runs and tasks that have not ended", runs.clone());
        let requests = Timed::new(&mut registry, "http_request", "route", "Requests answered");
        let tool_calls = Timed::new(&mut registry, "tool_call", "tool", "Tool calls ended");
        Self { watch: WatchMetrics::new(&mut registry), requests, tool_calls, runs, registry }
    }
}

impl Metrics {
    /// Without `open_metrics`, this gives Prometheus' older text format.
    pub fn encode(&self, runs_in_progress: u64, open_metrics: bool) -> String {
        self.runs.set(runs_in_progress as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = if open_metrics {
            encoding::text::encode(&mut text, &self.registry)
        } else {
            encoding::prometheus_text::encode(&mut text, &self.registry)
        };
        text
    }
}
