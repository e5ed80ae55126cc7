//! What happens to the nodes of a cluster, by accident or as routine work.

use fastrand::Rng;
use serde_json::json;

use crate::drill::case::{Change, Step};
use crate::drill::draw::pick;

pub fn draw(nodes: usize, random: &mut Rng) -> Change {
    let last = format!("node-{nodes}");
    let exclude = json!({"persistent": {"cluster.routing.allocation.exclude._name": last}});
    let pinned = json!({"index.blocks.write": true, "index.routing.allocation.require._name": last});
    let shrunk = json!({"settings": {"index.number_of_shards": 1, "index.blocks.write": null, "index.routing.allocation.require._name": null}});
    let shrink = vec![
        Step::send("PUT", "reports", json!({"settings": {"number_of_shards": 2}})),
        Step::Settle,
        Step::send("PUT", "reports/_settings", pinned),
        Step::Settle,
        Step::send("POST", "reports/_shrink/reports-small", shrunk),
    ];
    let choices = [
        ("freeze a node", vec![Step::FreezeNode, Step::ThawNode, Step::Settle]),
        ("kill a node", vec![Step::KillNode]),
        ("restart each node in turn", vec![Step::RollingRestart]),
        ("drain a node", vec![Step::send("PUT", "_cluster/settings", exclude)]),
        ("shrink an idle index", shrink),
    ];
    let (about, steps) = pick(random, &choices);
    Change { about: about.to_owned(), stream: None, names: vec![last], steps }
}
