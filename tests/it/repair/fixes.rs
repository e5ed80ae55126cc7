//! What stands between a finding and a change to the cluster, and what is known of the change afterwards.

use devcluster::Api;
use devcluster::double::{Double, Setup};
use serde_json::{Value, json};

use super::{assert_refused, fill, finding_of, text};
use crate::support::{Deployment, Hook, Masthand, Scratch, block, create, scratch_node};

fn setting(cluster: &Api, index: &str, name: &str) -> Value {
    cluster.ok("GET", &format!("{index}/_settings?flat_settings"), &Value::Null).unwrap()[index]["settings"]
        [name]
        .take()
}

fn is_blocked(cluster: &Api, index: &str) -> bool {
    setting(cluster, index, "index.blocks.write") == "true"
}

/// Returns a node whose index `orders` is blocked, and the ID of that finding.
fn blocked() -> (Scratch, Deployment, String) {
    let node = scratch_node();
    create(node.api, "orders");
    block(node.api, "orders", true);
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let id = text(&finding_of(&deployment, "blocks")["id"]).to_owned();
    (node, deployment, id)
}

#[test]
fn a_fix_is_shown_approved_verified_recorded_and_undone() {
    let (node, hook) = (scratch_node(), Hook::start());
    create(node.api, "orders");
    let deployment =
        Deployment::new(node.api.url(), "", &[("webhook", &hook.url)]).with_variable("USER", "ada");
    let _masthand = deployment.serve();
    block(node.api, "orders", true);
    let page = hook.await_event("opened", "blocks");
    let (id, incident) = (text(&page["finding"]["id"]), text(&page["incident"]));

    let shown = deployment.run(&["fix", id]);
    for words in ["PUT /orders/_settings", "Before it: index.blocks.write=true on orders", "masthand undo"] {
        assert!(shown.code == 2 && shown.out.contains(words), "{shown:?}");
    }
    assert_refused(&deployment, &["fix", id, "--yes", "--read-only"], "read-only");
    assert_refused(&deployment, &["fix", id, "--yes", "--option", "7"], "There is no option 7");
    assert!(is_blocked(node.api, "orders"));

    let applied = deployment.run(&["fix", &incident.to_uppercase(), "--yes", "--json"]);
    let run: Value = serde_json::from_str(&applied.out).unwrap();
    let run_id = text(&run["id"]);
    assert_eq!((applied.code, text(&run["by"]), text(&run["incident"])), (0, "ada", incident));
    assert!(
        applied
            .err
            .lines()
            .any(|line| line.contains("audit") && line.contains("orders/_settings") && line.contains(run_id)),
        "{applied:?}"
    );
    assert!(!is_blocked(node.api, "orders"));
    hook.await_event("closed", "blocks");
    assert!(
        deployment
            .run(&["history", "--incident", incident])
            .out
            .contains(&format!("ada began the run {run_id}"))
    );
    assert!(deployment.run(&["export"]).out.contains(r#""collection":"runs""#));
    assert_refused(&deployment, &["fix", id, "--yes"], "Triage does not list");

    deployment.json(0, &["undo", run_id]);
    assert!(is_blocked(node.api, "orders"));
    assert_refused(&deployment, &["undo", "run-0"], "no run [run-0]");
}

#[test]
fn a_stale_plan_is_refused() {
    let (node, deployment, id) = blocked();
    let plan = deployment.json(0, &["fix", &id, "--dry-run"])["plan"].take();
    create(node.api, "payments");
    block(node.api, "payments", true);
    assert_refused(&deployment, &["fix", &id, "--yes", "--plan", text(&plan["digest"])], "stale");
    assert!(is_blocked(node.api, "orders") && is_blocked(node.api, "payments"));
}

#[test]
fn of_two_people_at_once_one_applies_it() {
    let (_node, deployment, id) = blocked();
    let mut codes = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| deployment.run(&["fix", &id, "--yes"]).code))
            .map(|one| one.join().unwrap())
    });
    codes.sort();
    assert_eq!(codes, [0, 2]);
    assert_eq!(deployment.run(&["export"]).out.matches(r#""collection":"runs""#).count(), 1);
}

#[test]
fn an_undo_leaves_what_someone_else_has_changed() {
    let node = scratch_node();
    for index in ["orders", "payments"] {
        node.api.ok("PUT", index, &json!({"settings": {"number_of_replicas": 2}})).unwrap();
    }
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let finding = finding_of(&deployment, "unassigned_shards");
    let run = deployment.json(0, &["fix", text(&finding["id"]), "--yes"]);
    node.api.ok("PUT", "orders/_settings", &json!({"number_of_replicas": 1})).unwrap();

    let undo = deployment.json(1, &["undo", text(&run["id"])]);
    assert!(text(&undo["message"]).contains("index.number_of_replicas=1 on orders"), "{undo}");
    assert_eq!(
        ["orders", "payments"].map(|index| setting(node.api, index, "index.number_of_replicas")),
        ["1", "2"]
    );
    assert_refused(&deployment, &["undo", text(&run["id"])], "Someone has changed");
}

#[test]
fn an_acknowledgement_is_no_cure() {
    let (node, _, id) = blocked();
    let double = Double::start(node.api.url(), Setup::default()).unwrap();
    double.stage("/orders/_settings", 200, json!({"acknowledged": true}));
    let run = Deployment::new(double.api.url(), "", &[]).json(1, &["fix", &id, "--yes"]);
    assert!(run["status"] == "failed" && text(&run["message"]).contains("nothing changed"), "{run}");
}

#[test]
fn a_full_disk_names_old_indexes_and_deletes_them_only_by_name() {
    let node = scratch_node();
    for index in ["logs-000001", "logs-000002", "logs-000003"] {
        fill(node.api, index, json!({"number_of_replicas": 0}));
    }
    let call = |uri: &str, body: Value| node.api.ok("PUT", uri, &body).unwrap();
    call("logs-000003/_alias/logs", json!({"is_write_index": true}));
    call("logs-000001,logs-000002/_alias/logs", json!({}));
    call("_snapshot/backups", json!({"type": "fs", "settings": {"location": "full-disk"}}));
    call("_snapshot/backups/nightly?wait_for_completion", json!({"indices": "logs-000001"}));
    let disk =
        json!({"threshold_enabled": true, "watermark": {"low": "900tb", "high": "2b", "flood_stage": "1b"}});
    call("_cluster/settings", json!({"transient": {"cluster.routing.allocation.disk": disk}}));
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let finding = finding_of(&deployment, "disk");
    let steps = finding["fix"].as_array().unwrap();
    let deletions = Vec::from_iter(steps.iter().filter(|step| step["method"] == "DELETE"));
    assert_eq!(
        Vec::from_iter(deletions.iter().map(|step| text(&step["uri"]))),
        ["/logs-000001", "/logs-000001,logs-000002"]
    );
    assert!(text(&deletions[0]["why"]).contains("in the snapshot nightly of backups"), "{finding}");
    assert!(text(&deletions[1]["why"]).contains("in NO snapshot"), "{finding}");

    let option = (steps.iter().position(|step| step == deletions[0]).unwrap() + 1).to_string();
    let fix = ["fix", text(&finding["id"]), "--option", &option, "--yes"];
    for accepted in [&[][..], &["--accept-data-loss", "logs-*"], &["--accept-data-loss", "logs-000002"]] {
        assert_refused(&deployment, &[&fix, accepted].concat(), "--accept-data-loss logs-000001");
    }
    // No deletion can free the 900 TB that this watermark asks for.
    let run = deployment.json(1, &[&fix[..], &["--accept-data-loss", "logs-000001"]].concat());
    assert_eq!(node.call("GET", "_cat/indices/logs-*?h=index&s=index"), "logs-000002\nlogs-000003\n");
    assert_refused(&deployment, &["undo", text(&run["id"])], "cannot be undone");
}

#[test]
fn a_model_gets_the_plan_and_a_link_and_nothing_that_approves_it() {
    let (node, _, id) = blocked();
    let masthand = Masthand::start(node.api.url());
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "FixPlanTool", "arguments": {"id": id}}});
    let answer = masthand.api.ok("POST", "mcp", &call).unwrap()["result"]["structuredContent"].take();
    assert_eq!(answer["plan"]["steps"][0]["uri"], "/orders/_settings");
    assert_eq!(
        answer["approve_at"],
        format!("{}/_masthand/findings/{id}?cluster=default", masthand.api.url())
    );
    assert_eq!(Vec::from_iter(answer.as_object().unwrap().keys()), ["plan", "approve_at", "or_with"]);
    assert!(is_blocked(node.api, "orders"));
}
