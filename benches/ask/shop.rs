//! The cluster that the questions are about: the sample incident, with enough added that no count can be guessed.

use anyhow::Result;
use devcluster::Api;
use devcluster::sample::indexes::RESULTS;
use devcluster::sample::{self, MINUTE};
use serde::Deserialize;
use serde_json::{Value, json};

/// Each row has a monitor's ID, name and severity, and a state with the number of alerts in it.
const ALERTS: [(&str, &str, &str, &str, usize); 5] = [
    ("m-checkout", "checkout 5xx rate", "1", "ACTIVE", 117),
    ("m-checkout", "checkout 5xx rate", "1", "COMPLETED", 30),
    ("m-latency", "search latency", "3", "ACTIVE", 243),
    ("m-latency", "search latency", "3", "COMPLETED", 57),
    ("m-disk", "disk /var/lib (db)", "2", "ACKNOWLEDGED", 15),
];
/// Each row has a detector's ID, and a grade with the number of anomalies that have it.
const ANOMALIES: [(&str, f64, usize); 3] =
    [("d-latency", 0.3, 9000), ("d-disk", 0.55, 2816), ("d-disk", 0.85, 200)];

/// The cluster's names, by kind. To give another of the same kind as the right one is to give a wrong one.
pub const NAMES: [&[&str]; 7] = [
    &[
        "checkout 5xx rate",
        "search latency",
        "disk /var/lib (db)",
        "nightly backup",
        "order queue depth",
        "canary errors",
        "orders at risk",
    ],
    &["checkout-latency", "disk-wait-by-host", "card-declines"],
    &["orders", "customers", "shop-logs", "invoices"],
    &["web-1", "web-2", "web-3", "web-4", "db-2"],
    &["checkout", "search", "catalog"],
    &["DE", "FR", "US"],
    &["refunded", "shipped", "paid"],
];

pub fn load(node: &Api) -> Result<()> {
    let now = jiff::Timestamp::now().as_millisecond();
    let three_days_ago = now - 3 * 24 * 60 * MINUTE;
    sample::load(node, now)?;
    let mut documents = Vec::new();
    for (id, name, severity, state, count) in ALERTS {
        let end_time = (state == "COMPLETED").then_some(three_days_ago + MINUTE);
        let monitor =
            json!({"monitor_id": id, "monitor_name": name, "severity": severity, "end_time": end_time});
        let alert = |n| sample::alert(&format!("{id}-{state}-{n}"), state, three_days_ago, monitor.clone());
        documents.extend((0..count).map(alert));
    }
    for (detector, grade, count) in ANOMALIES {
        documents.extend(vec![sample::result(RESULTS, detector, three_days_ago, grade); count]);
    }

    let fields = [("placed", "date"), ("status", "keyword"), ("country", "keyword"), ("amount", "double")];
    create(node, "orders", 3, &fields)?;
    for n in 0..1250 {
        let status = match n {
            0..50 => "refunded",
            50..350 => "shipped",
            _ => "paid",
        };
        let country = ["DE", "DE", "DE", "DE", "DE", "FR", "FR", "FR", "US", "US"][n % 10];
        let order =
            json!({"placed": three_days_ago, "status": status, "country": country, "amount": n % 250 + 1});
        documents.push(json!({"_index": "orders", "_source": order}));
    }
    create(
        node,
        "customers",
        1,
        &[("bio", "text"), ("tier", "keyword"), ("age", "integer"), ("last_address", "ip")],
    )?;
    for n in 0..340 {
        let customer = json!({"tier": if n < 85 { "gold" } else { "basic" }, "age": 18 + n % 60});
        documents.push(json!({"_index": "customers", "_source": customer}));
    }
    node.load(documents)
}

fn create(node: &Api, index: &str, shards: u32, fields: &[(&str, &str)]) -> Result<()> {
    let properties: Value = fields.iter().map(|(name, kind)| (*name, json!({"type": kind}))).collect();
    let settings = json!({"number_of_shards": shards, "number_of_replicas": 0});
    node.ok("PUT", index, &json!({"settings": settings, "mappings": {"properties": properties}})).map(drop)
}

/// A fault that is there for one question only.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// `customers` wants a replica, for which there is no node.
    Yellow,
    /// `invoices` may only be on a rack that does not exist.
    Red,
    /// `orders` takes no writes.
    WriteBlock,
}

impl Fault {
    pub fn set(self, node: &Api, is_present: bool) -> Result<()> {
        let (method, uri, body) = match (self, is_present) {
            (Self::Yellow, _) => {
                ("PUT", "customers/_settings", json!({"number_of_replicas": u8::from(is_present)}))
            }
            (Self::WriteBlock, _) => ("PUT", "orders/_settings", json!({"blocks.write": is_present})),
            (Self::Red, true) => {
                let settings = json!({"number_of_replicas": 0, "routing.allocation.require.rack": "r9"});
                ("PUT", "invoices?wait_for_active_shards=0", json!({"settings": settings}))
            }
            (Self::Red, false) => ("DELETE", "invoices", Value::Null),
        };
        node.ok(method, uri, &body).map(drop)
    }
}
