//! A cluster far larger than this machine could run. It multiplies the replies of one real node that has one index.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use crate::Api;

const SEED: &str = "seed";
const INDEXES_IN_A_SERIES: usize = 10;
/// The node that is asked answers these by itself, and asks the cluster manager nothing.
const WITHOUT_THE_MANAGER: [&str; 6] =
    ["local=true", "/_nodes", "/_tasks", "/_stats", "/_msearch", "/_resolve"];

#[derive(Clone, Copy)]
pub struct Size {
    pub nodes: usize,
    /// Each has five copies of shards on average.
    pub indexes: usize,
    /// Otherwise they are series of ten, of which nine are retired.
    pub are_all_live: bool,
}

/// What the cluster has been asked for.
#[derive(Clone, Default)]
pub struct Cost {
    /// Each is a URI with the size of its reply.
    pub requests: Vec<(String, usize)>,
}

pub struct Crowd {
    pub api: Api,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    node: Api,
    node_id: String,
    size: Size,
    cost: Mutex<Cost>,
    /// The large replies are made once, so that making them takes no time from what is measured.
    made: Mutex<HashMap<String, Bytes>>,
}

impl Cost {
    pub fn bytes(&self) -> usize {
        self.requests.iter().map(|(_, bytes)| bytes).sum()
    }

    pub fn count(&self, words: &str) -> usize {
        self.requests.iter().filter(|(uri, _)| uri.contains(words)).count()
    }

    pub fn of_the_manager(&self) -> Self {
        let is_local = |uri: &str| WITHOUT_THE_MANAGER.iter().any(|words| uri.contains(words));
        Self { requests: self.requests.iter().filter(|(uri, _)| !is_local(uri)).cloned().collect() }
    }
}

impl Crowd {
    /// `node` has to be empty. It gets the index that is multiplied.
    pub fn start(node: &Api, size: Size) -> Result<Self> {
        let fields =
            Map::from_iter((0..40).map(|number| (format!("field_{number}"), json!({"type": "keyword"}))));
        node.ok(
            "PUT",
            SEED,
            &json!({"settings": {"number_of_replicas": 0}, "mappings": {"properties": fields}}),
        )?;
        node.ok(
            "POST",
            &format!("{SEED}/_doc?refresh"),
            &json!({"@timestamp": jiff::Timestamp::now().to_string()}),
        )?;
        let state = node.ok("GET", "_cluster/state/cluster_manager_node", &Value::Null)?;
        let node_id = state["cluster_manager_node"].as_str().context("no cluster manager")?.to_owned();
        let shared = Arc::new(Shared {
            node: node.clone(),
            node_id,
            size,
            cost: Mutex::default(),
            made: Mutex::default(),
        });

        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let api = Api::new(&format!("http://{}", listener.local_addr()?))?;
        let router = Router::new().fallback(handle).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                let Ok(listener) = tokio::net::TcpListener::from_std(listener) else { return };
                tokio::select! {
                    _ = axum::serve(listener, router) => {}
                    _ = stopped => {}
                }
            });
        });
        Ok(Self { api, shared, _stop: stop })
    }

    /// Returns what was asked for since the last call.
    pub fn take_cost(&self) -> Cost {
        std::mem::take(&mut self.shared.cost.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().to_string());
    let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap_or_default();
    let answer = move || {
        let (status, reply) = shared.answer(&method, &uri, &body)?;
        shared.cost.lock().unwrap_or_else(PoisonError::into_inner).requests.push((uri, reply.len()));
        anyhow::Ok((StatusCode::from_u16(status)?, [("content-type", "application/json")], reply))
    };
    match tokio::task::spawn_blocking(answer).await {
        Ok(Ok(reply)) => reply.into_response(),
        _ => StatusCode::BAD_GATEWAY.into_response(),
    }
}

fn object(members: impl Iterator<Item = (String, String)>) -> String {
    format!("{{{}}}", Vec::from_iter(members.map(|(name, json)| format!("\"{name}\":{json}"))).join(","))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(","))
}

/// Returns the value as text, with other JSON in the place that `pointer` names.
fn spliced(mut value: Value, pointer: &str, json: &str) -> String {
    let Some(place) = value.pointer_mut(pointer) else { return value.to_string() };
    *place = "@spliced".into();
    value.to_string().replacen("\"@spliced\"", json, 1)
}

/// Returns a copy's JSON as a primary's and as a replica's.
fn both_roles(copy: &Value) -> [String; 2] {
    [copy.to_string(), copy.to_string().replace("\"primary\":true", "\"primary\":false")]
}

impl Shared {
    fn answer(&self, method: &Method, uri: &str, body: &[u8]) -> Result<(u16, Bytes)> {
        if let Some(reply) = self.made.lock().unwrap_or_else(PoisonError::into_inner).get(uri) {
            return Ok((200, reply.clone()));
        }
        let (names, route) =
            uri[1..].split_once('/').filter(|(names, _)| names.starts_with("app")).unwrap_or_default();
        let real_uri = if names.is_empty() { uri.to_owned() } else { format!("{SEED}/{route}") };
        let body = if body.is_empty() { Value::Null } else { String::from_utf8_lossy(body).into() };
        let real = self.node.send(method.as_str(), &real_uri, &body)?;
        let Some(reply) =
            self.multiplied(uri, names, real.json()).filter(|_| real.status == 200).map(Bytes::from)
        else {
            return Ok((real.status, real.text.into()));
        };
        self.made.lock().unwrap_or_else(PoisonError::into_inner).insert(uri.to_owned(), reply.clone());
        Ok((200, reply))
    }

    fn index_name(&self, number: usize) -> String {
        let (series, position) = (number / INDEXES_IN_A_SERIES, number % INDEXES_IN_A_SERIES + 1);
        format!("app{series}-{position:06}{}", if self.size.are_all_live { "-tenant" } else { "" })
    }

    fn index_number(name: &str) -> Option<usize> {
        let mut numbers =
            name.trim_start_matches("app").split('-').map(|number| number.parse::<usize>().ok());
        Some(numbers.next()?? * INDEXES_IN_A_SERIES + numbers.next()?? - 1)
    }

    fn node_id(&self, number: usize) -> String {
        if number == 0 { self.node_id.clone() } else { format!("{number:0>22}") }
    }

    fn shards_of(index: usize) -> Range<usize> {
        0..2 + index % 2
    }

    fn holder(&self, index: usize, shard: usize, copy: usize) -> usize {
        (index / 2 * 10 + index % 2 * 4 + shard * 2 + copy) % self.size.nodes
    }

    /// Returns an index's shards by number, each as a list of its copies.
    fn placed(&self, index: usize, copies: &[String; 2]) -> String {
        let copy = |shard, copy: usize| {
            copies[copy].replace(&self.node_id, &self.node_id(self.holder(index, shard, copy)))
        };
        let shards = Self::shards_of(index)
            .map(|shard| (shard.to_string(), list((0..2).map(|number| copy(shard, number)))));
        format!("{{\"shards\":{}}}", object(shards))
    }

    /// Returns `None` for a reply that does not grow with the cluster.
    fn multiplied(&self, uri: &str, names: &str, mut real: Value) -> Option<String> {
        let all = || (0..self.size.indexes).map(|number| (number, self.index_name(number)));
        let named = || names.split(',').filter_map(|name| Some((Self::index_number(name)?, name.to_owned())));
        if uri.starts_with("/_cluster/health") {
            (real["number_of_nodes"], real["number_of_data_nodes"]) =
                (self.size.nodes.into(), self.size.nodes.into());
            return Some(real.to_string());
        }
        if uri.starts_with("/_resolve/index/*") {
            return Some(spliced(
                real,
                "/indices",
                &list(all().map(|(_, name)| format!("{{\"name\":\"{name}\"}}"))),
            ));
        }
        if let Some(own) = real.get(SEED).map(|own| {
            own.to_string()
                .replace("\"index.number_of_replicas\":\"0\"", "\"index.number_of_replicas\":\"1\"")
        }) {
            let with_own = |(_, name)| (name, own.clone());
            return Some(if names.is_empty() {
                object(all().map(with_own))
            } else {
                object(named().map(with_own))
            });
        }
        if let Some(copy) = real.pointer("/indices/seed/shards/0/0").map(both_roles) {
            return Some(spliced(
                real,
                "/indices",
                &object(named().map(|(number, name)| (name, self.placed(number, &copy)))),
            ));
        }
        let node = real["nodes"].get(&self.node_id)?.clone();
        let mut held = vec![Vec::new(); self.size.nodes];
        if let Some(copies) = node.pointer("/indices/shards/seed/0/0").map(both_roles) {
            for (number, name) in all() {
                for (shard, copy) in Self::shards_of(number).flat_map(|shard| [(shard, 0), (shard, 1)]) {
                    held[self.holder(number, shard, copy)]
                        .push((name.clone(), format!("[{{\"{shard}\":{}}}]", copies[copy])));
                }
            }
        }
        let mut nodes = Vec::new();
        for (number, shards) in held.into_iter().enumerate() {
            let json = spliced(node.clone(), "/indices/shards", &object(shards.into_iter()));
            nodes.push((
                self.node_id(number),
                json.replace("\"node-1\"", &format!("\"node-{}\"", number + 1)),
            ));
        }
        let Some(copy) = real.pointer("/routing_table/indices/seed/shards/0/0").map(both_roles) else {
            return Some(spliced(real, "/nodes", &object(nodes.into_iter())));
        };
        real["routing_table"]["indices"] = "@routing".into();
        let routing = object(all().map(|(number, name)| (name, self.placed(number, &copy))));
        Some(spliced(real, "/nodes", &object(nodes.into_iter())).replacen("\"@routing\"", &routing, 1))
    }
}
