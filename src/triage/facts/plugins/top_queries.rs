//! The slowest searches that have ended, as the Query Insights plugin remembers them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::triage::facts::Fact;
use crate::triage::facts::probe::Probe;

/// It leaves the query itself out, which may hold people's data.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TopQuery {
    pub id: String,
    /// When it ran, in epoch milliseconds.
    pub timestamp: i64,
    pub indices: Vec<String>,
    pub labels: Labels,
    pub measurements: Measurements,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(rename = "X-Opaque-Id")]
    pub opaque_id: Option<String>,
}

/// Latency is in milliseconds, CPU time in nanoseconds and memory in bytes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurements {
    pub latency: Measurement,
    pub cpu: Measurement,
    pub memory: Measurement,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurement {
    pub number: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    top_queries: Vec<TopQuery>,
}

pub(super) async fn read(probe: &Probe, since: i64, now: i64) -> Fact<Vec<TopQuery>> {
    let time = |millis| Timestamp::from_millisecond(millis).unwrap_or_default();
    let fields =
        ["id", "timestamp", "indices", "labels", "measurements"].map(|field| format!("top_queries.{field}"));
    let target = format!(
        "_insights/top_queries?type=latency&from={:.3}&to={:.3}&filter_path={}",
        time(since),
        time(now),
        fields.join(",")
    );
    let reply = Fact::of_plugin(probe.get::<Reply>(target).await);
    reply.map(|reply| reply.top_queries).during("Cannot read the slowest searches from Query Insights")
}
