//! What the tests share: nodes, a running masthand, and misbehaving clusters.

mod deployment;
mod hook;
mod mock;
pub mod model;
mod server;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, OnceLock};

pub use deployment::Deployment;
use devcluster::double::{Double, Setup};
use devcluster::{Api, Node, sample};
pub use hook::Hook;
pub use mock::Mock;
use serde_json::{Value, json};
pub use server::{Answer, Masthand, Printed, Settings, command};

/// A cluster URL where nothing listens.
pub const NOWHERE: &str = "http://127.0.0.1:1";

/// The time that the sample is dated from, a whole second.
pub static NOW: LazyLock<i64> = LazyLock::new(|| jiff::Timestamp::now().as_second() * 1000);

pub fn minutes_ago(minutes: i64) -> i64 {
    *NOW - minutes * sample::MINUTE
}

/// A failure to start is remembered, so that every test reports it at once.
fn started(
    cell: &'static OnceLock<Result<Node, String>>,
    prepare: fn(&Node) -> anyhow::Result<()>,
) -> &'static Node {
    let start =
        || Node::start().and_then(|node| prepare(&node).map(|()| node)).map_err(|error| format!("{error:#}"));
    cell.get_or_init(start).as_ref().unwrap_or_else(|error| panic!("{error}"))
}

/// A node that holds the sample incident. Tests only read from it.
pub fn sample_node() -> &'static Api {
    static NODE: OnceLock<Result<Node, String>> = OnceLock::new();
    &started(&NODE, |node| sample::load(&node.api, *NOW)).api
}

/// An empty node that one test has to itself.
pub struct Scratch {
    pub api: &'static Api,
    pub folder: &'static std::path::Path,
    _turn: Turn,
}

/// Many tests mostly wait for a node, so a few nodes keep the cores busy. Each starts when the others are first all taken.
const SCRATCH_NODES: usize = 3;
static ARE_TAKEN: Mutex<[bool; SCRATCH_NODES]> = Mutex::new([false; SCRATCH_NODES]);
static ONE_IS_FREE: Condvar = Condvar::new();

pub fn scratch_node() -> Scratch {
    static NODES: [OnceLock<Result<Node, String>>; SCRATCH_NODES] =
        [const { OnceLock::new() }; SCRATCH_NODES];
    let mut taken =
        ONE_IS_FREE.wait_while(ARE_TAKEN.lock().unwrap(), |taken| !taken.contains(&false)).unwrap();
    let position = taken.iter().position(|is_taken| !is_taken).unwrap();
    taken[position] = true;
    drop(taken);
    let _turn = Turn(position);
    let node = started(&NODES[position], |_| Ok(()));
    node.wipe().unwrap();
    Scratch { api: &node.api, folder: node.folder(), _turn }
}

struct Turn(usize);

impl Drop for Turn {
    fn drop(&mut self) {
        ARE_TAKEN.lock().unwrap()[self.0] = false;
        ONE_IS_FREE.notify_one();
    }
}

impl Scratch {
    pub fn with_sample(self) -> Self {
        sample::load(self.api, *NOW).unwrap();
        self
    }

    pub fn call(&self, method: &str, uri: &str) -> Value {
        self.api.ok(method, uri, &Value::Null).unwrap()
    }

    pub fn create(&self, index: &str, documents: impl IntoIterator<Item = Value>) {
        sample::indexes::create(self.api, index).unwrap();
        self.api.load(documents).unwrap();
    }

    /// Creates `many-0`, `many-1` and so on, in batches that the cluster can apply at once.
    pub fn create_many(&self, count: usize, settings: Value) {
        let body = json!({"settings": settings});
        std::thread::scope(|scope| {
            for first in 0..50 {
                let (api, body) = (self.api, &body);
                scope.spawn(move || {
                    (first..count).step_by(50).for_each(|n| {
                        drop(api.ok("PUT", &format!("many-{n}?wait_for_active_shards=0"), body).unwrap())
                    })
                });
            }
        });
    }

    /// Replaces an index with one whose shard no node may hold, which is how a lost shard looks.
    pub fn lose_shard(&self, index: &str) {
        self.api
            .ok(
                "PUT",
                "_cluster/settings",
                &json!({"transient": {"cluster.routing.allocation.enable": "none"}}),
            )
            .unwrap();
        self.call("DELETE", index);
        let mappings = json!({"properties": {"state": {"type": "keyword"}}});
        self.api
            .ok("PUT", &format!("{index}?wait_for_active_shards=0"), &json!({"mappings": mappings}))
            .unwrap();
    }
}

/// masthand in front of the plugins' double, in front of a node.
pub fn behind_double(node: &Api, setup: Setup) -> (Masthand, Double) {
    let double = Double::start(node.url(), setup).unwrap();
    (Masthand::start(double.api.url()), double)
}

/// Runs a check against a cluster without the plugins, then against one with them.
pub fn both_ways(node: &Api, check: impl Fn(&Masthand)) {
    println!("reading the indexes directly");
    check(&Masthand::start(node.url()));
    println!("reading through the plugins");
    check(&behind_double(node, Setup::plugins()).0);
}

/// Returns whether something happens within two minutes.
fn happens(happened: impl Fn() -> bool) -> bool {
    for _ in 0..1200 {
        if happened() {
            return true;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    false
}

/// Waits for something that is bound to happen.
#[track_caller]
pub fn eventually(what: &str, happened: impl Fn() -> bool) {
    assert!(happens(happened), "it never happened that {what}");
}

/// Returns three empty nodes, for one test at a time. A test that passes leaves them all running.
pub fn three_nodes() -> MutexGuard<'static, Vec<Node>> {
    static NODES: Mutex<Vec<Node>> = Mutex::new(Vec::new());
    // A test that failed may have left a node down or frozen, so the next one gets a new cluster.
    let mut nodes = NODES.lock().unwrap_or_else(|poisoned| {
        NODES.clear_poison();
        let mut nodes = poisoned.into_inner();
        nodes.clear();
        nodes
    });
    if nodes.first().is_none_or(|first| first.wipe().is_err()) {
        nodes.clear();
        *nodes = Node::start_cluster(3).unwrap();
    }
    nodes
}

pub fn create(cluster: &Api, index: &str) {
    cluster.ok("PUT", index, &json!({"settings": {"number_of_replicas": 0}})).unwrap();
}

pub fn block(cluster: &Api, index: &str, is_blocked: bool) {
    cluster
        .ok("PUT", &format!("{index}/_settings"), &json!({"index.blocks.write": is_blocked.then_some(true)}))
        .unwrap();
}

/// Sets a flag when it is dropped, so that the threads of a failing test end too.
pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub fn dynamic(method: &str, uri: &str) -> Value {
    json!({"type": "DynamicTool", "parameters": {"method": method, "uri": uri}})
}

/// A tool or its parameters with more members.
pub fn with(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = match base.get(key) {
            Some(old) if old.is_object() && value.is_object() => with(old.clone(), value.clone()),
            _ => value.clone(),
        };
    }
    base
}
