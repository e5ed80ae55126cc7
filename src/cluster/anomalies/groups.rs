//! Anomalies summed up by detector, so that a storm is counted without being listed.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Anomaly, StoredResult};
use super::{AnomalyQuery, Searched};
use crate::cluster::Session;
use crate::cluster::search::{Found, Hit, Page, Sort, TopHits};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;
use crate::time::Time;

const MOST_DETECTORS: usize = 1000;
const EXAMPLES: usize = 20;
pub const WORST_FIRST: Sort = Sort { field: "anomaly_grade", kind: "double", descending: true };

/// The anomalies of one detector. One that several analyses stored counts once.
pub struct AnomalyGroup {
    pub detector_id: String,
    pub count: u64,
    /// The start of the earliest anomaly's interval, and the end of the latest's.
    pub first_start: Option<Time>,
    pub last_end: Option<Time>,
    /// The anomalies with the highest grades, the highest first.
    pub worst: Vec<Anomaly>,
}

#[derive(Deserialize)]
struct Terms<Bucket> {
    sum_other_doc_count: u64,
    buckets: Vec<Bucket>,
}

#[derive(Deserialize)]
struct DetectorBucket {
    key: String,
    doc_count: u64,
    first_start: Bound,
    last_end: Bound,
    largest_task: Terms<TaskBucket>,
    worst: TopHits<StoredResult>,
}

#[derive(Deserialize)]
struct TaskBucket {
    doc_count: u64,
}

#[derive(Deserialize)]
struct Bound {
    value: Option<Time>,
}

impl Session {
    /// Sums up the anomalies that began at or after `since`, which is in epoch milliseconds.
    pub async fn anomaly_groups(&self, since: i64) -> Result<Found<AnomalyGroup>> {
        let query =
            AnomalyQuery { from: Some(since), ..AnomalyQuery::new(WORST_FIRST, Page { from: 0, size: 0 }) };
        let Searched { found, aggregations, layout } =
            super::search(self, &query, Some(&by_detector())).await?;
        let mut notes = found.notes;
        // A detector has a bucket in each index that it has ever written to.
        let mut buckets: IndexMap<String, Vec<DetectorBucket>> = IndexMap::new();
        for terms in aggregations.iter().filter_map(|reply| reply.get("detectors")) {
            let terms = Terms::<DetectorBucket>::deserialize(terms).map_err(|error| {
                Error::new(Code::BadReply, format!("The counts of anomalies cannot be read: {error}"))
            })?;
            if terms.sum_other_doc_count > 0 {
                notes
                    .gap(Gap::Capped(format!("Only the anomalies of {MOST_DETECTORS} detectors were read.")));
            }
            for bucket in terms.buckets {
                buckets.entry(bucket.key.clone()).or_default().push(bucket);
            }
        }
        if buckets.is_empty() && found.total > 0 {
            notes.gap(Gap::Skipped(format!("{} anomalies name no detector.", found.total)));
        }
        let groups = buckets.into_iter().map(|(detector_id, buckets)| {
            let detector = layout.detectors.get(&detector_id);
            sum_up(detector_id, buckets, |hit| hit.source.into_anomaly(hit.id, detector))
        });
        Ok(Found::whole(groups.collect(), notes))
    }
}

fn by_detector() -> Value {
    json!({"detectors": {
        "terms": {"field": "detector_id", "size": MOST_DETECTORS},
        "aggs": {
            "first_start": {"min": {"field": "data_start_time"}},
            "last_end": {"max": {"field": "data_end_time"}},
            "largest_task": {"terms": {"field": "task_id", "missing": "real time", "size": 1}},
            "worst": {"top_hits": {"size": EXAMPLES, "sort": [WORST_FIRST.to_json()]}},
        },
    }})
}

fn sum_up(
    detector_id: String,
    buckets: Vec<DetectorBucket>,
    read: impl Fn(Hit<StoredResult>) -> Anomaly,
) -> AnomalyGroup {
    let stored: u64 = buckets.iter().map(|bucket| bucket.doc_count).sum();
    let of_largest_task: u64 =
        buckets.iter().flat_map(|bucket| &bucket.largest_task.buckets).map(|task| task.doc_count).sum();
    let first_start = buckets.iter().filter_map(|bucket| bucket.first_start.value).min();
    let last_end = buckets.iter().filter_map(|bucket| bucket.last_end.value).max();

    let mut worst: Vec<_> =
        buckets.into_iter().flat_map(|bucket| bucket.worst.into_hits()).map(read).collect();
    let has_all = worst.len() as u64 == stored;
    let grade = |anomaly: &Anomaly| anomaly.grade.as_ref().and_then(|grade| grade.as_f64()).unwrap_or(0.0);
    worst.sort_by(|a, b| grade(b).total_cmp(&grade(a)));
    // A historical analysis stores again what was found in real time, or by an earlier analysis.
    let mut seen = HashSet::new();
    worst.retain(|anomaly| {
        seen.insert((anomaly.data_start_time.map(Time::millis), json!(anomaly.entity).to_string()))
    });
    // No task stores an anomaly twice, so the largest task's count never includes a repeat.
    let count = if has_all { worst.len() as u64 } else { of_largest_task.max(worst.len() as u64) };
    AnomalyGroup { detector_id, count, first_start, last_end, worst }
}
