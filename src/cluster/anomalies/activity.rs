//! When each detector found anomalies. The cluster counts them, so a storm is drawn whole.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::{AnomalyQuery, Searched};
use crate::cluster::Session;
use crate::cluster::search::{Found, Page, Sort};
use crate::cluster::slices::Slices;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;
use crate::time::{Time, TimeRange};

/// Each detector can have 121 buckets, and the cluster allows a reply 65,535.
const MOST_DETECTORS: usize = 500;
const OLDEST_FIRST: Sort = Sort { field: "data_start_time", kind: "date", descending: false };

/// The anomalies of one detector.
pub struct AnomalyActivity {
    pub id: String,
    pub name: String,
    /// These are in order of time.
    pub bursts: Vec<Burst>,
}

/// The anomalies that began in one slice of time. Times are epoch milliseconds.
pub struct Burst {
    pub start: i64,
    pub end: i64,
    pub anomalies: u64,
    pub highest_grade: f64,
}

#[derive(Deserialize)]
struct Detectors {
    sum_other_doc_count: u64,
    buckets: Vec<DetectorBucket>,
}

#[derive(Deserialize)]
struct DetectorBucket {
    key: String,
    slices: Histogram,
}

#[derive(Deserialize)]
struct Histogram {
    buckets: Vec<SliceBucket>,
}

#[derive(Deserialize)]
struct SliceBucket {
    key: i64,
    doc_count: u64,
    start: Extreme,
    end: Extreme,
    grade: Extreme,
}

#[derive(Deserialize)]
struct Extreme {
    value: Option<f64>,
}

impl Session {
    /// Sums up the anomalies that match. The query's order and page do not matter, and the total counts anomalies.
    pub async fn anomaly_activity(&self, query: &AnomalyQuery) -> Result<Found<AnomalyActivity>> {
        let mut query = AnomalyQuery { sort: OLDEST_FIRST, page: Page { from: 0, size: 1 }, ..query.clone() };
        let now = Time::now().millis();
        if query.from.is_none() {
            let oldest = self.anomalies(&query).await?.items.pop();
            query.from = oldest.and_then(|anomaly| anomaly.data_start_time).map(Time::millis);
        }
        let slices = Slices(TimeRange { first: query.from.unwrap_or(now), last: query.until.unwrap_or(now) });
        let extremes = json!({
            "start": {"min": {"field": "data_start_time"}},
            "end": {"max": {"field": "data_end_time"}},
            "grade": {"max": {"field": "anomaly_grade"}},
        });
        let by_detector = json!({"detectors": {
            "terms": {"field": "detector_id", "size": MOST_DETECTORS},
            "aggs": {"slices": slices.histogram("data_start_time", extremes)},
        }});
        let Searched { found, aggregations, layout } =
            super::search(self, &query, Some(&by_detector)).await?;

        let mut notes = found.notes;
        // A detector has a bucket in each index that it has ever written to.
        let mut bursts: BTreeMap<String, BTreeMap<i64, Burst>> = BTreeMap::new();
        for terms in aggregations.iter().filter_map(|reply| reply.get("detectors")) {
            let detectors = Detectors::deserialize(terms).map_err(|error| {
                Error::new(Code::BadReply, format!("The counts of anomalies cannot be read: {error}"))
            })?;
            if detectors.sum_other_doc_count > 0 {
                notes
                    .gap(Gap::Capped(format!("Only the anomalies of {MOST_DETECTORS} detectors are drawn.")));
            }
            for detector in detectors.buckets {
                let known = bursts.entry(detector.key).or_default();
                for slice in detector.slices.buckets {
                    add(known, slice);
                }
            }
        }
        let activities = bursts.into_iter().map(|(id, bursts)| AnomalyActivity {
            name: layout.detectors.get(&id).map_or(&id, |detector| &detector.name).clone(),
            id,
            bursts: bursts.into_values().collect(),
        });
        Ok(Found { total: found.total, ..Found::whole(activities.collect(), notes) })
    }
}

fn add(bursts: &mut BTreeMap<i64, Burst>, slice: SliceBucket) {
    let start = slice.start.value.map_or(slice.key, |millis| millis as i64);
    let end = slice.end.value.map_or(start, |millis| millis as i64);
    let burst = bursts.entry(slice.key).or_insert(Burst { start, end, anomalies: 0, highest_grade: 0.0 });
    burst.start = burst.start.min(start);
    burst.end = burst.end.max(end);
    burst.anomalies += slice.doc_count;
    burst.highest_grade = burst.highest_grade.max(slice.grade.value.unwrap_or(0.0));
}
