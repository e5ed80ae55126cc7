//! Rolling restarts of three nodes.

use std::fs;
use std::path::PathBuf;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use devcluster::{Api, Node};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Running, allocation_settings, assert_leaves_nothing, assert_refused, fill, text};
use crate::support::{Deployment, Hook, StopOnDrop, eventually, three_nodes};

/// The command for `--with`. Only the test can restart a node, so the command names one and waits for that.
struct Restarter(TempDir);

impl Restarter {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let script = r#"cd "$1"; printf %s "$2" > new; mv new node; while [ -e node ]; do sleep 0.1; done"#;
        fs::write(folder.path().join("restart one.sh"), script).unwrap();
        Self(folder)
    }

    fn command(&self) -> String {
        format!("/bin/sh '{0}/restart one.sh' '{0}'", self.0.path().display())
    }

    fn request(&self) -> PathBuf {
        self.0.path().join("node")
    }

    #[track_caller]
    fn await_request(&self) -> String {
        eventually("a node was to be restarted", || self.request().exists());
        fs::read_to_string(self.request()).unwrap()
    }

    fn answer(&self) {
        fs::remove_file(self.request()).unwrap();
    }
}

fn restart(nodes: &mut [Node], name: &str) {
    let node = nodes.iter_mut().find(|node| node.name == name).unwrap();
    node.stop().unwrap();
    node.restart().unwrap();
    node.wait_until_ready(3).unwrap();
}

fn deployment_for(nodes: &[Node], receivers: &[(&str, &str)]) -> Deployment {
    Deployment::new(&Vec::from_iter(nodes.iter().map(|node| node.api.url())).join(","), "", receivers)
        .with_variable("PATH", "/usr/bin:/bin")
        .with_variable("MASTHAND_WATCH", "2s")
}

/// Writes and searches until it is stopped, through the node that a load balancer has in service. Returns how many documents it wrote.
fn serve_clients(in_service: &RwLock<Api>, stopped: &AtomicBool) -> usize {
    let mut written = 0;
    while !stopped.load(Ordering::Relaxed) {
        let node = in_service.read().unwrap();
        node.ok("PUT", &format!("orders/_doc/new-{written}"), &json!({"number": written})).unwrap();
        written += 1;
        let found = node.ok("GET", "orders/_search?size=1", &Value::Null).unwrap();
        assert_eq!(found["_shards"]["failed"], 0, "{found}");
        drop(node);
        std::thread::sleep(Duration::from_millis(50));
    }
    written
}

#[test]
fn a_rolling_restart_under_traffic_fails_no_request_and_sends_no_page() {
    let (mut nodes, hook, restarter) = (three_nodes(), Hook::start(), Restarter::new());
    let (cluster, deployment) = (nodes[0].api.clone(), deployment_for(&nodes, &[("webhook", &hook.url)]));
    let words = ["restart", "--with", &restarter.command(), "--yes"];
    fill(&cluster, "alone", json!({"number_of_replicas": 0}));
    assert_refused(&deployment, &words, "only copy of 1 shard, in alone");
    cluster.ok("DELETE", "alone", &Value::Null).unwrap();
    fill(&cluster, "orders", json!({"number_of_replicas": 1, "number_of_shards": 3}));
    let manager =
        cluster.ok("GET", "_cat/cluster_manager?format=json", &Value::Null).unwrap()[0]["node"].take();
    let _masthand = deployment.serve();

    let (in_service, stopped) = (RwLock::new(cluster.clone()), AtomicBool::new(false));
    let (order, written) = std::thread::scope(|scope| {
        let stop = StopOnDrop(&stopped);
        let clients = scope.spawn(|| serve_clients(&in_service, &stopped));
        let mut run = Running::start(&deployment, &words);
        let mut order = Vec::new();
        for _ in 0..3 {
            let name = restarter.await_request();
            *in_service.write().unwrap() = nodes.iter().find(|node| node.name != name).unwrap().api.clone();
            restart(&mut nodes, &name);
            restarter.answer();
            order.push(name);
        }
        assert!(run.process.child.wait().unwrap().success(), "{:?}", Vec::from_iter(run.progress));
        drop(stop);
        (order, clients.join().unwrap())
    });
    assert_eq!(order[2], text(&manager));
    cluster.ok("POST", "orders/_refresh", &Value::Null).unwrap();
    assert_eq!(cluster.ok("GET", "orders/_count", &Value::Null).unwrap()["count"], 200 + written);
    assert_eq!(allocation_settings(&cluster), json!({}));
    deployment.await_samples(4);
    assert_eq!(hook.messages(), [json!(null); 0]);
}

#[test]
fn a_restart_that_is_killed_at_any_step_leaves_nothing_behind_and_resumes() {
    let (mut nodes, restarter) = (three_nodes(), Restarter::new());
    let (cluster, deployment) = (nodes[0].api.clone(), deployment_for(&nodes, &[]));
    fill(&cluster, "orders", json!({"number_of_replicas": 1, "number_of_shards": 3}));
    let failed = deployment.json(1, &["restart", "--with", "false --password s3cret", "--yes"]);
    assert!(!deployment.run(&["export"]).out.contains("s3cret"));
    assert!(text(&failed["message"]).contains("No further node was touched"), "{failed}");
    assert_eq!(allocation_settings(&cluster), json!({}));

    let mut restarted = Vec::new();
    for step in 1..=5 {
        let mut restart_run =
            Running::start(&deployment, &["restart", "--with", &restarter.command(), "--yes"]);
        let run = restart_run.run_id();
        if step == 3 {
            restarter.await_request();
        } else if step > 3 {
            restarted.push(restarter.await_request());
            restart(&mut nodes, &restarted[step - 4]);
            restarter.answer();
        }
        restart_run.await_line(&format!("Step {step} of"));
        restart_run.process.kill().unwrap();
        assert_leaves_nothing(&deployment, &cluster, &run);
        let _ = fs::remove_file(restarter.request());
    }

    let mut by_hand = Running::start(&deployment, &["restart", "--yes"]);
    let prompt = by_hand.await_line("now. The run goes on");
    restarted.push(prompt.split(' ').nth(1).unwrap().to_owned());
    restart(&mut nodes, &restarted[2]);
    assert!(by_hand.process.child.wait().unwrap().success());
    restarted.sort();
    assert_eq!(restarted, ["node-1", "node-2", "node-3"]);
}
