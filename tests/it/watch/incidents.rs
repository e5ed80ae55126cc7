//! Incidents: their links, their post-mortems, and PagerDuty.

use serde_json::{Value, json};

use super::{Deployment, Hook, block, create};
use crate::support::{Printed, eventually, scratch_node};

#[test]
fn an_old_link_opens_its_own_episode_and_the_post_mortem_tells_it() {
    let (node, hook) = (scratch_node(), Hook::start());
    create(node.api, "orders");
    create(node.api, "payments");
    let deployment = Deployment::new(node.api.url(), "", &[("webhook", &hook.url)]);
    let masthand = deployment.serve();
    block(node.api, "orders", true);
    let first = hook.await_event("opened", "blocks");
    block(node.api, "orders", false);
    assert_eq!(hook.await_event("closed", "blocks")["incident"], first["incident"]);
    block(node.api, "payments", true);
    let second = hook.await_message(&["opened", "payments"]);
    assert!(second["finding"]["id"] == first["finding"]["id"] && second["incident"] != first["incident"]);

    let open = |path: &str| masthand.api.send("GET", path, &Value::Null).unwrap().text;
    let page = open(first["url"].as_str().unwrap().strip_prefix(masthand.api.url()).unwrap());
    assert!(page.contains("<dd>orders</dd>") && page.contains("an earlier episode"), "{page}");

    let id = first["incident"].as_str().unwrap();
    let account = deployment.run(&["history", "--incident", id, "--markdown"]).out;
    let sections = Vec::from_iter(account.split("\n## "));
    assert!(
        sections[1].starts_with("What clients felt\n\n- For ")
            && sections[1].contains("A block stops writes"),
        "{account}"
    );
    assert!(sections[2].contains("index.blocks.write went from unset to true"), "{account}");
    assert!(sections[3].contains("index.blocks.write went from true to unset"), "{account}");
    assert!(!sections[4].contains("payments") && sections[5].starts_with("Gaps"), "{account}");
    assert!(open(&format!("_masthand/incidents/{id}")).contains("Copy the post-mortem"));
    let unknown = deployment.run(&["history", "--incident", "inc-0"]);
    assert!(unknown.code == 1 && unknown.err.contains("no incident"), "{unknown:?}");
}

#[test]
fn pagerduty_gets_one_alert_for_an_incident_and_its_key_stays_secret() {
    let (node, hook) = (scratch_node(), Hook::start());
    create(node.api, "orders");
    let table = "[[notify]]\nkind = 'PagerDuty'\nurl = { env = 'URL' }\nrouting_key = { env = 'KEY' }";
    let deployment = Deployment::new(node.api.url(), table, &[])
        .with_variable("URL", &hook.url)
        .with_variable("KEY", "R0UT1NG");
    let _masthand = deployment.serve();
    block(node.api, "orders", true);
    let trigger = hook.await_message(&["trigger"]);
    block(node.api, "orders", false);
    let resolve = hook.await_message(&["resolve"]);
    let incident = &deployment.await_entry("findings", &["blocks"])["incident"];
    assert_eq!(resolve, json!({"routing_key": "R0UT1NG", "event_action": "resolve", "dedup_key": incident}));
    let payload = &trigger["payload"];
    assert_eq!(
        json!([trigger["dedup_key"], payload["summary"], payload["source"], payload["severity"]]),
        json!([incident, "default: A block stops writes on 1 index", "default", "warning"])
    );

    hook.refuse(|_| {
        Some(axum::response::IntoResponse::into_response((http::StatusCode::BAD_REQUEST, "Bad key R0UT1NG")))
    });
    let refused = Printed::by(&mut deployment.command("test-notify"));
    assert!(refused.code == 1 && refused.out.contains("Bad key *"), "{refused:?}");
}

#[test]
fn its_own_searches_are_not_the_clusters_failures() {
    let node = scratch_node();
    let failures = || {
        let stats = node.call("GET", "_nodes/stats/indices");
        let of_node = stats["nodes"].as_object().unwrap().values().next().unwrap();
        of_node["indices"]["status_counter"]["search_response_status"]["user_error"].as_u64().unwrap()
    };
    // The lifecycle plugin's routes search its index themselves, whether it exists or not.
    node.create(
        devcluster::sample::indexes::LIFECYCLE,
        [json!({"_index": devcluster::sample::indexes::LIFECYCLE, "_source": {}})],
    );
    let before = failures();
    let double =
        devcluster::double::Double::start(node.api.url(), devcluster::double::Setup::plugins()).unwrap();
    for cluster in [node.api.url(), double.api.url()] {
        let deployment = Deployment::new(cluster, "", &[]);
        let masthand = deployment.serve();
        eventually("triage was ok", || deployment.run(&["triage"]).code == 0);
        assert_eq!(masthand.api.send("GET", "_masthand/", &Value::Null).unwrap().status, 200);
        assert_eq!(failures(), before, "{cluster}");
    }
}
