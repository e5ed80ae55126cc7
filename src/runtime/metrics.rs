//! What `/_masthand/metrics` reports. Labels come from fixed sets, never from a request.

use std::time::Duration;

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

pub struct Metrics {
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
        Self { requests, tool_calls, runs, registry }
    }
}

impl Metrics {
    pub fn encode(&self, runs_in_progress: u64) -> String {
        self.runs.set(runs_in_progress as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
