//! The simulated clients, and the record that they keep of what they got.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::case::{Behaviour, Noise, Pipeline, Stream};
use crate::Api;

/// A reader looks this far back, so a document has this long to become visible.
pub const PATIENCE: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(3);
const DOCUMENTS_OF_A_REQUEST: usize = 3;

/// Gives requests to the nodes in turn. It knows of a node that is being restarted, and of no other trouble.
#[derive(Default)]
pub struct Balancer(Mutex<Vec<Api>>);

impl Balancer {
    pub fn set_nodes(&self, nodes: Vec<Api>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = nodes;
    }

    fn pick(&self, turn: usize) -> Api {
        let nodes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        nodes[turn % nodes.len()].clone()
    }
}

/// One stream's clients.
pub struct Clients<'a> {
    pub stream: &'a Stream,
    /// They never try a request again.
    nodes: &'a Balancer,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub generation: i64,
    /// There is one for each host.
    pub behaviours: Vec<Behaviour>,
    pub search_additions: Value,
    /// A document's position is its `serial`.
    pub documents: Vec<Document>,
    pub failed_searches: Vec<Instant>,
}

pub struct Document {
    pub made: Instant,
    /// The clients have agreed that the pipeline may drop it.
    pub is_expendable: bool,
    pub is_acknowledged: bool,
    pub was_found: bool,
}

/// Repeats `work` at a steady pace, with the number of the turn, until it is told to stop.
pub fn repeat(stop: &AtomicBool, mut work: impl FnMut(usize)) {
    let mut turn = 0;
    while !stop.load(Ordering::Relaxed) {
        let started = Instant::now();
        work(turn);
        turn += 1;
        std::thread::sleep(PAUSE.saturating_sub(started.elapsed()));
    }
}

/// Returns the reply, or null if the request failed in any way.
pub fn ask(node: &Api, method: &str, uri: &str, body: &Value) -> Value {
    let reply = node.request(method, uri, body).and_then(|request| Api::finish(request.timeout(TIMEOUT)));
    reply.ok().filter(|reply| reply.status < 300).map_or(Value::Null, |reply| reply.json())
}

impl<'a> Clients<'a> {
    pub fn new(stream: &'a Stream, nodes: &'a Balancer) -> Self {
        let state =
            State { generation: 2, behaviours: vec![Behaviour::Usual; stream.hosts], ..State::default() };
        Self { stream, nodes, state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends one host's next bulk request.
    pub fn ship(&self, host: usize, turn: usize) {
        let mut state = self.state();
        let behaviour = state.behaviours[host].clone();
        let first = state.documents.len();
        let count = DOCUMENTS_OF_A_REQUEST * if behaviour == Behaviour::Faster { 3 } else { 1 };
        let mut lines = String::new();
        for serial in first..first + count {
            let is_debug = serial % 3 == 0;
            let is_expendable = is_debug && self.stream.pipeline == Pipeline::Sampling;
            state.documents.push(Document {
                made: Instant::now(),
                is_expendable,
                is_acknowledged: false,
                was_found: false,
            });
            let action = match behaviour {
                Behaviour::SameId => json!({"index": {"_id": "unknown"}}),
                _ => json!({"create": {}}),
            };
            lines += &format!("{action}\n{}\n", document(serial, host, is_debug, &behaviour));
        }
        let mut uri =
            format!("{}/_bulk?filter_path=items.*.status", self.stream.name_for_writing(state.generation));
        drop(state);
        match &behaviour {
            Behaviour::Stops => return,
            Behaviour::Query(query) => uri += &format!("&{query}"),
            _ => {}
        }
        let reply = ask(&self.nodes.pick(turn), "POST", &uri, &lines.into());
        let items = reply["items"].as_array().into_iter().flatten();
        for (document, item) in self.state().documents[first..].iter_mut().zip(items) {
            let status = item.as_object().and_then(|item| item.values().next()?["status"].as_u64());
            document.is_acknowledged = status.is_some_and(|status| status < 300);
        }
    }

    /// Searches the last seconds, as a live dashboard does.
    pub fn read(&self, turn: usize) {
        let state = self.state();
        let is_awaited = |document: &Document| {
            !document.was_found && !document.is_expendable && document.made.elapsed() < PATIENCE
        };
        let first_awaited = state.documents.iter().position(is_awaited).unwrap_or(state.documents.len());
        let recent =
            json!({"range": {"@timestamp": {"gte": format!("now-{}s", PATIENCE.as_secs()), "lte": "now"}}});
        let filters = json!([recent, {"range": {"serial": {"gte": first_awaited}}}]);
        let mut body = json!({"size": 300, "_source": ["serial"], "query": {"bool": {"filter": filters}}});
        for (name, value) in state.search_additions.as_object().into_iter().flatten() {
            body[name] = value.clone();
        }
        drop(state);
        let started = Instant::now();
        let reply = self.search(turn, &body);
        let mut state = self.state();
        if reply["_shards"]["failed"] != 0 {
            state.failed_searches.push(started);
        }
        for hit in reply["hits"]["hits"].as_array().into_iter().flatten() {
            let serial = hit["_source"]["serial"].as_u64();
            if let Some(document) = serial.and_then(|serial| state.documents.get_mut(serial as usize)) {
                document.was_found = true;
            }
        }
    }

    pub fn search(&self, turn: usize, body: &Value) -> Value {
        let uri = format!(
            "{}/_search?filter_path=_shards.failed,hits.total,hits.hits._source",
            self.stream.name_for_reading()
        );
        ask(&self.nodes.pick(turn), "POST", &uri, body)
    }
}

fn document(serial: usize, host: usize, is_debug: bool, behaviour: &Behaviour) -> Value {
    let skew = if let Behaviour::Skewed(seconds) = behaviour { *seconds } else { 0 };
    let time = Timestamp::now() + SignedDuration::from_secs(skew);
    let mut document = json!({
        "@timestamp": format!("{time:.3}"),
        "host": format!("web-{}", host + 1),
        "level": if is_debug { "debug" } else { "info" },
        "amount": serial % 90,
        "message": "Order placed",
        "serial": serial,
    });
    match behaviour {
        Behaviour::Sends(fields) => {
            for (name, value) in fields.as_object().into_iter().flatten() {
                document[name] = value.clone();
            }
        }
        Behaviour::NewFields => {
            for number in 0..20 {
                document["labels"][format!("k{serial}_{number}")] = 1.into();
            }
        }
        _ => {}
    }
    document
}

impl Noise {
    pub const ALL: [Self; 7] = [
        Self::Conflicts,
        Self::Deletes,
        Self::DeletesOfNothing,
        Self::UpdatesOfNothing,
        Self::MgetMisses,
        Self::StraySearches,
        Self::BulkLoad,
    ];

    /// `index` is that of one of the streams.
    pub fn make(self, node: &Api, turn: usize, index: &str) {
        let post = |uri: &str, body: Value| drop(ask(node, "POST", uri, &body));
        let bulk = |lines: String| post("sessions/_bulk?filter_path=errors", lines.into());
        match self {
            Self::Conflicts => bulk("{\"create\":{\"_id\":\"taken\"}}\n{}\n".repeat(4)),
            Self::Deletes => bulk(format!(
                "{{\"index\":{{\"_id\":\"{turn}\"}}}}\n{{}}\n{{\"delete\":{{\"_id\":\"{turn}\"}}}}\n"
            )),
            Self::DeletesOfNothing => bulk("{\"delete\":{\"_id\":\"absent\"}}\n".repeat(3)),
            Self::UpdatesOfNothing => post("sessions/_update/absent", json!({"doc": {"seen": true}})),
            Self::MgetMisses => {
                let ids = Vec::from_iter((0..20).map(|number| format!("absent-{number}")));
                post(&format!("{index}/_mget?filter_path=docs.found"), json!({"ids": ids}));
            }
            Self::StraySearches if turn.is_multiple_of(4) => post("misspelt/_search", json!({})),
            Self::StraySearches => {}
            Self::BulkLoad => {
                post("import/_bulk?filter_path=errors", "{\"index\":{}}\n{\"n\":1}\n".repeat(10).into())
            }
        }
    }
}
