//! The documents and indexes that are measured on.

use anyhow::Result;
use devcluster::Api;
use devcluster::sample::indexes::{self, ALERT_HISTORY, LIVE_ALERTS, RESULTS};
use devcluster::sample::{self, MINUTE};
use serde_json::{Value, json};

pub const ALERTS: i64 = 100_000;
const RESULT_COUNT: i64 = 1_000_000;
/// One result in this many is an anomaly.
const RARITY: i64 = 20;
pub const ANOMALIES: i64 = RESULT_COUNT / RARITY;
const BEGINNING: i64 = 1_767_225_600_000;
/// This is later than everything that is loaded.
pub const LATER: i64 = BEGINNING + ALERTS * MINUTE;

fn load(cluster: &Api, index: &str, count: i64, document: impl Fn(i64) -> Value) -> Result<()> {
    const BATCH: i64 = 20_000;
    eprintln!("Loading {count} documents into {index}");
    indexes::create(cluster, index)?;
    let into_index = |mut document: Value| {
        document["_index"] = index.into();
        document
    };
    for first in (0..count).step_by(BATCH as usize) {
        cluster.load((first..count.min(first + BATCH)).map(&document).map(into_index))?;
    }
    // Merges in the background would take a core from whoever has the turn.
    cluster.ok("POST", &format!("{index}/_forcemerge?max_num_segments=5"), &Value::Null)?;
    cluster.ok("POST", &format!("{index}/_refresh"), &Value::Null).map(drop)
}

pub fn load_alerts_and_results(cluster: &Api) -> Result<()> {
    let alert = |state: &str, n: i64| {
        let monitor =
            json!({"monitor_id": format!("m-{}", n % 500), "monitor_name": format!("monitor {}", n % 500)});
        sample::alert(&format!("{state}-{n}"), state, BEGINNING + n * MINUTE, monitor)
    };
    load(cluster, LIVE_ALERTS, ALERTS / 10, |n| alert("ACTIVE", n))?;
    load(cluster, ALERT_HISTORY, ALERTS - ALERTS / 10, |n| alert("COMPLETED", n))?;
    load(cluster, RESULTS, RESULT_COUNT, |n| {
        let grade = if n % RARITY == 0 { (n % 97 + 1) as f64 / 100.0 } else { 0.0 };
        let mut result = sample::result(RESULTS, &format!("d-{}", n % 101), BEGINNING + n * 1000, grade);
        result["_source"]["feature_data"] =
            json!([{"feature_id": "f", "feature_name": "p99_ms", "data": n % 1000}]);
        result
    })
}

/// Adds nine copies of each index of alerts and results.
pub fn grow_tenfold(cluster: &Api) -> Result<()> {
    for index in [LIVE_ALERTS, ALERT_HISTORY, RESULTS] {
        cluster.ok("PUT", &format!("{index}/_block/write"), &Value::Null)?;
        for copy in 1..10 {
            let settings = json!({"settings": {"index.number_of_replicas": 0, "index.hidden": true}});
            cluster.ok("POST", &format!("{index}/_clone/{index}-{copy}"), &settings)?;
        }
    }
    settle(cluster)
}

/// 10,000 documents of many small values, which are the costliest to parse.
pub fn load_wide_documents(cluster: &Api, index: &str) -> Result<()> {
    cluster.ok(
        "PUT",
        index,
        &json!({"settings": {"number_of_replicas": 0}, "mappings": {"dynamic": false}}),
    )?;
    let source: Value = (0..320).map(|field| (format!("field{field}"), json!(field as f64 + 0.5))).collect();
    (0..10).try_for_each(|batch| {
        cluster.load(
            (0..1000)
                .map(|n| json!({"_index": index, "_id": (batch * 1000 + n).to_string(), "_source": source})),
        )
    })
}

/// Adds 2,000 shards in 400 indexes. 400 are replicas that have no node to go to.
pub fn create_shards(cluster: &Api) -> Result<()> {
    eprintln!("Creating 2,000 shards");
    cluster.ok("PUT", "_cluster/settings", &json!({"persistent": {"cluster.max_shards_per_node": 5000}}))?;
    let fields: Value = (0..30).map(|field| (format!("field{field}"), json!({"type": "keyword"}))).collect();
    for n in 0..400 {
        let settings = json!({"number_of_shards": 4, "number_of_replicas": u8::from(n % 4 == 0)});
        cluster.ok(
            "PUT",
            &format!("logs-{n}?wait_for_active_shards=0"),
            &json!({"settings": settings, "mappings": {"properties": fields}}),
        )?;
    }
    settle(cluster)
}

fn settle(cluster: &Api) -> Result<()> {
    loop {
        let health = cluster.send("GET", "_cluster/health", &Value::Null)?.json();
        if health["initializing_shards"] == 0
            && health["number_of_pending_tasks"] == 0
            && health["status"] != "red"
        {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
}
