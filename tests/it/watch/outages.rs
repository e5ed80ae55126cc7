//! Nodes and replicas of masthand that die.

use serde_json::{Value, json};

use super::{Deployment, Hook, block, create};
use crate::support::{Masthand, Mock, scratch_node, three_nodes};

#[test]
fn a_node_that_is_killed_and_restarted_from_the_first_message_to_the_last() {
    let (mut nodes, hook, slack) = (three_nodes(), Hook::start(), Hook::start());
    let api = nodes[0].api.clone();
    let call = |method: &str, uri: &str, body: Value| api.ok(method, uri, &body).unwrap();
    let manager = call("GET", "_cat/cluster_manager?format=json", Value::Null)[0]["node"].take();
    let victim = if manager == "node-3" { 1 } else { 2 };
    let name = nodes[victim].name.clone();
    call(
        "PUT",
        "orders",
        json!({"settings": {"number_of_replicas": 0, "routing.allocation.include._name": name}}),
    );
    call("PUT", "orders/_doc/1?refresh", json!({"total": 5}));
    call(
        "PUT",
        "_snapshot/backups",
        json!({"type": "fs", "settings": {"location": nodes[0].snapshots_folder().join("watch")}}),
    );
    call("PUT", "_snapshot/backups/nightly-1?wait_for_completion", Value::Null);
    let deployment = Deployment::new(api.url(), "", &[("webhook", &hook.url), ("slack", &slack.url)]);
    let masthand = deployment.serve();

    nodes[victim].kill();
    let left = format!("The node {name} left.");
    let first = hook.await_message(&[r#""severity":"critical""#, "orders", &left, "nightly-1/_restore"]);
    assert_eq!(first["finding"]["subjects"], json!([name, "orders"]));
    let text = slack.await_message(&["CRITICAL", &left, "nightly-1/_restore"])["text"].take();
    println!("{}", text.as_str().unwrap());
    let report = masthand.tool("TriageTool", json!({"sampleSeconds": 0.05})).data();
    assert_eq!(report["findings"][0]["subjects"], json!([name, "orders"]));

    nodes[victim].restart().unwrap();
    nodes.iter_mut().for_each(|node| node.wait_until_ready(3).unwrap());
    hook.await_message(&[r#""event":"closed""#, &first["finding"]["id"].to_string()]);
    hook.await_all_closed();
    let of_the_node =
        hook.messages().into_iter().filter(|message| message["finding"]["id"] == first["finding"]["id"]);
    assert_eq!(Vec::from_iter(of_the_node.map(|message| message["event"].clone())), ["opened", "closed"]);
    for summary in
        [left, format!("The node {name} joined."), format!("The node {name} restarted."), "to red".to_owned()]
    {
        deployment.await_entry("changes", &[&summary]);
    }
}

#[test]
fn of_two_replicas_one_watches_and_the_other_takes_over() {
    let (node, hook) = (scratch_node(), Hook::start());
    create(node.api, "orders");
    let deployment =
        Deployment::new(node.api.url(), &format!("store = '{}'", node.api.url()), &[("webhook", &hook.url)]);
    let first = deployment.serve();
    let second = deployment.serve();
    block(node.api, "orders", true);
    hook.await_event("opened", "blocks");
    deployment.await_samples(3);

    // A replica that was only paused must notice that it has been replaced.
    first.process.set_frozen(true).unwrap();
    deployment.await_entry("gaps", &["not_running", r#""end":"2"#]);
    block(node.api, "orders", false);
    hook.await_event("closed", "blocks");
    first.process.set_frozen(false).unwrap();
    deployment.await_samples(5);
    assert!(second.stop().contains("watching every"));
    deployment.await_samples(3);
    assert_eq!(hook.events_of("blocks"), ["opened", "closed"]);
    assert!(first.stop().contains("another replica has taken over"));
}

#[test]
fn a_slow_cluster_is_not_asked_again_before_the_last_sample_has_ended() {
    use std::io::Read;

    let cluster = Mock::silent();
    let deployment = Deployment::new(&cluster.url, "watch_timeout = '2s'", &[]);
    let _masthand = Masthand::spawn(&mut deployment.command("serve"));
    let next_health = || {
        std::iter::repeat_with(|| cluster.next())
            .find(|(request, _)| request.contains("_cluster/health"))
            .unwrap()
            .1
    };
    let mut first = next_health();
    let _second = next_health();
    first.set_nonblocking(true).unwrap();
    assert_eq!(first.read(&mut [0]).unwrap(), 0, "the first request was given up");
}
