//! The load of the last seconds: by index from the shards' counters, and by client and by shape from the running tasks.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::load::{self, Load, Request, Share, UNNAMED};
use super::probe::Probe;
use super::window::Window;
use super::{Fact, sampling};
use crate::cluster::Session;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::expr::number::percentage;
use crate::time::now_in_millis;
use crate::triage::words::count;

pub const USUAL_LENGTH: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_secs(60);
/// The cluster has this long for its answers, beyond the time for which it is watched.
const PATIENCE: Duration = Duration::from_secs(15);
const MOST_LISTED: usize = 20;

#[derive(Serialize)]
pub struct Top {
    pub seconds: f64,
    /// These are among `shard_counters`, `running_tasks` and `query_insights`.
    pub sources: Vec<&'static str>,
    /// These sentences say how it was measured, and how much that can have missed.
    pub coverage: Vec<String>,
    pub indexes: Vec<IndexLoad>,
    pub clients: Vec<Share>,
    pub shapes: Vec<Share>,
}

/// Every copy of a shard counts.
#[derive(Serialize)]
pub struct IndexLoad {
    pub name: String,
    pub share: f64,
    pub queries: u64,
    pub query_millis: u64,
    pub writes: u64,
    pub write_millis: u64,
}

impl Top {
    pub async fn read(session: &Session, length: Duration) -> Result<(Self, Notes)> {
        if length > LONGEST {
            return Err(Error::bad_parameter(
                "seconds",
                &length.as_secs().to_string(),
                "expected at most 60",
            ));
        }
        let (probe, began) = (Probe::new(session, length + PATIENCE), now_in_millis());
        let earlier = Box::pin(sampling::read(&probe)).await;
        let load = Box::pin(load::read(&probe, length)).await;
        let (latest, insights) =
            tokio::join!(Box::pin(sampling::read(&probe)), Box::pin(read_insights(&probe, began)));
        let samples = earlier.and_then(|earlier| Ok((earlier, latest?)));
        if let (Err(error), Err(_)) = (&load, &samples) {
            return Err(error.clone().during("Cannot see the load"));
        }
        let mut notes = Notes::default();
        let mut top = Self {
            seconds: length.as_secs_f64(),
            sources: Vec::new(),
            coverage: Vec::new(),
            indexes: Vec::new(),
            clients: Vec::new(),
            shapes: Vec::new(),
        };
        let mut counted_queries = None;
        match &samples {
            Ok((earlier, latest)) => {
                counted_queries = Some(top.add_indexes(Window { earlier, latest }, &mut notes))
            }
            Err(error) => notes.gap(Gap::Unread(error.clone().during("The load by index is not known"))),
        }
        let mut load = match load {
            Ok(load) => {
                top.describe(&load, counted_queries, &mut notes);
                load
            }
            Err(error) => {
                notes.gap(Gap::Unread(error.during("The running tasks are not known")));
                Load::default()
            }
        };
        match insights {
            Fact::Read(queries, _) => top.add_insights(&queries, &mut load),
            Fact::Failed(error) => notes.hint(format!("Query Insights could not be read: {error}")),
            Fact::NotApplicable | Fact::NotCollected => {}
        }
        top.clients = load::shares(load.requests.values(), |request| &request.client);
        top.shapes = load::shares(load.requests.values(), |request| &request.shape);
        if top.clients.iter().any(|client| client.name == UNNAMED) {
            notes.hint("A client has a name only if it sends the header X-Opaque-Id.");
        }
        if top.indexes.len().max(top.clients.len()).max(top.shapes.len()) > MOST_LISTED {
            notes.hint(format!("Each list has only its busiest {MOST_LISTED}."));
        }
        top.indexes.truncate(MOST_LISTED);
        top.clients.truncate(MOST_LISTED);
        top.shapes.truncate(MOST_LISTED);
        Ok((top, notes))
    }

    /// Returns how many queries the shards counted.
    fn add_indexes(&mut self, window: Window, notes: &mut Notes) -> u64 {
        self.sources.push("shard_counters");
        self.coverage
            .push("The indexes' figures are the shards' own counts of what ended in that time.".to_owned());
        if !window.latest.silent.is_empty() {
            notes.gap(Gap::Skipped(format!(
                "{} gave no statistics.",
                count(window.latest.silent.len(), "node")
            )));
        }
        let work = window.work_by_index();
        let total: f64 = work.values().map(|work| work.query_millis as f64 + work.index_millis as f64).sum();
        for (index, work) in work.into_iter().filter(|(_, work)| work.queries > 0 || work.indexed > 0) {
            self.indexes.push(IndexLoad {
                name: index.to_owned(),
                share: (1000.0 * (work.query_millis as f64 + work.index_millis as f64) / total.max(1.0))
                    .round()
                    / 1000.0,
                queries: work.queries,
                query_millis: work.query_millis,
                writes: work.indexed,
                write_millis: work.index_millis,
            });
        }
        self.indexes.sort_by(|a, b| b.share.total_cmp(&a.share).then(b.queries.cmp(&a.queries)));
        self.indexes.iter().map(|index| index.queries).fold(0, u64::saturating_add)
    }

    fn describe(&mut self, load: &Load, counted_queries: Option<u64>, notes: &mut Notes) {
        self.sources.push("running_tasks");
        self.coverage.push(format!(
            "Clients and shapes are from {} looks at the running tasks, so a request of under {} ms can be missed.",
            load.looks,
            load.length_millis / load.looks.max(1)
        ));
        if let Some(counted @ 1..) = counted_queries {
            let seen = load.shard_queries.min(counted);
            let missed = percentage(1.0 - seen as f64 / counted as f64);
            self.coverage.push(format!(
                "They saw {seen} of the {counted} queries that the shards counted, and missed {missed}."
            ));
        }
        if load.silent_nodes > 0 {
            notes.gap(Gap::Skipped(format!("{} did not list its tasks.", count(load.silent_nodes, "node"))));
        }
    }

    fn add_insights(&mut self, queries: &[Value], load: &mut Load) {
        self.sources.push("query_insights");
        let before = load.requests.len();
        for (position, query) in queries.iter().enumerate() {
            // Later versions give the search as text.
            let parsed =
                query["source"].as_str().map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
            let Some(shape) = load::shape_of_search(parsed.as_ref().unwrap_or(&query["source"])) else {
                continue;
            };
            let mut tasks = query["task_resource_usages"].as_array().into_iter().flatten();
            let task = tasks.find(|task| task["action"] == "indices:data/read/search");
            let id = task.map_or(position.to_string(), |task| {
                format!("{}:{}", to_text(&task["nodeId"]), task["taskId"])
            });
            let measured = |name: &str| query["measurements"][name]["number"].as_f64().unwrap_or(0.0);
            let client =
                query["labels"]["X-Opaque-Id"].as_str().or(query["username"].as_str()).unwrap_or(UNNAMED);
            let request = load.requests.entry(id).or_insert_with(|| Request {
                indexes: Vec::from_iter(query["indices"].as_array().into_iter().flatten().map(to_text))
                    .join(","),
                shape,
                busy_millis: measured("latency") as u64,
                cpu_millis: (measured("cpu") / 1e6) as u64,
                ..Request::default()
            });
            request.client = excerpt(client).into_owned();
        }
        let added = count(load.requests.len() - before, "search");
        self.coverage
            .push(format!("Query Insights added {added} from that time. It keeps only the slowest few."));
    }
}

async fn read_insights(probe: &Probe, since: i64) -> Fact<Vec<Value>> {
    let [from, to] =
        [since, now_in_millis()].map(|millis| Timestamp::from_millisecond(millis).unwrap_or_default());
    let reply =
        probe.get::<Value>(format!("_insights/top_queries?type=latency&from={from:.3}&to={to:.3}")).await;
    Fact::of_plugin(reply).map(|reply| reply["top_queries"].as_array().cloned().unwrap_or_default())
}
