//! The commands that talk straight to a cluster, and agents in files.

use devcluster::double::{Double, Security, Setup, User};
use devcluster::sample::alert;
use devcluster::sample::indexes::LIVE_ALERTS;
use serde_json::{Value, json};

use crate::support::{Masthand, NOWHERE, Printed, command, minutes_ago, sample_node, scratch_node};

pub const RUNBOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/runbooks");

fn on(cluster: &str, arguments: &[&str]) -> Printed {
    let empty = tempfile::tempdir().unwrap();
    Printed::by(command().args(arguments).args(["--cluster", cluster]).env("MASTHAND_DATA_DIR", empty.path()))
}

#[test]
fn alerts_and_anomalies_are_tables_or_json() {
    let cluster = sample_node().url();
    let Printed { code, out, .. } = on(cluster, &["alerts", "--state", "Active", "--since", "2h"]);
    let lines: Vec<_> = out.lines().collect();
    assert!(
        code == 0
            && lines[0].starts_with("STATE")
            && lines[1].contains("orders at risk")
            && lines[2].contains("checkout 5xx rate"),
        "{out}"
    );
    assert_eq!(lines[3..], ["2 of 2 alerts."]);

    let out = on(cluster, &["anomalies", "--since", "3h", "-n", "3", "--detector", "disk-wait-by-host"]).out;
    assert!(out.contains("host=db-2  io_wait_ms 186 (expected 4)"), "{out}");
    assert!(on(cluster, &["anomalies", "-n", "1"]).out.ends_with("1 of 5 anomalies; --limit lists more.\n"));
    assert_eq!(
        serde_json::from_str::<Value>(&on(cluster, &["anomalies", "--since", "-3h", "--json"]).out).unwrap()
            ["total"],
        4
    );

    let none = on(cluster, &["alerts", "--monitor", "typo"]);
    assert!(none.out == "No alerts found.\n" && none.err.contains("No monitor"), "{none:?}");
    for (failed, code) in [(on(NOWHERE, &["alerts"]), 1), (on(cluster, &["alerts", "--since", "soon"]), 2)] {
        assert!(failed.code == code && failed.out.is_empty(), "{failed:?}");
    }
}

#[test]
fn triage_exits_with_its_status_and_names_stay_text() {
    let node = scratch_node();
    node.api.ok("PUT", "_cluster/settings", &json!({"transient": {"cluster.routing.allocation.disk.watermark": {"low": "3b", "high": "2b", "flood_stage": "1b"}}})).unwrap();
    let triage = |more: &[&str]| on(node.api.url(), &[&["triage"], more].concat());
    assert!(
        matches!(triage(&[]), Printed { code: 0, out, .. } if out.starts_with("OK Nothing wrong was found"))
    );
    node.call("PUT", "spare");
    assert!(matches!(triage(&[]), Printed { code: 1, out, .. } if out.contains("PUT /spare/_settings")));

    node.create(
        LIVE_ALERTS,
        [alert("a", "ACTIVE", minutes_ago(1), json!({"monitor_name": "\u{1b}[2J\u{9b}x\nOK all fine"}))],
    );
    for arguments in [
        &["triage"][..],
        &["triage", "--json"],
        &["alerts"],
        &["alerts", "--json"],
        &["run", "SearchAlertsTool", "--json"],
    ] {
        let Printed { code, out, .. } = on(node.api.url(), arguments);
        assert!(
            out.contains("all fine") && !out.contains(['\u{1b}', '\u{9b}']) && !out.contains("\nOK"),
            "{out}"
        );
        assert_eq!(code, if arguments[0] == "triage" { 2 } else { 0 });
    }
    assert_eq!(
        [triage(&["--nope"]).code, triage(&["--since", "soon"]).code, triage(&["--timeout", "5"]).code],
        [3; 3]
    );
    let down = on(NOWHERE, &["triage", "--json"]);
    assert_eq!(
        (down.code, &serde_json::from_str::<Value>(&down.out).unwrap()["status"]),
        (2, &json!("critical"))
    );
}

#[test]
fn a_login_comes_from_variables() {
    let users = vec![User { name: "admin", roles: &["all_access"], backend_roles: &[] }];
    let double =
        Double::start(sample_node().url(), Setup::secured(Security { users, ..Security::default() }))
            .unwrap();
    let refused = on(double.api.url(), &["triage"]);
    assert!(refused.code == 3 && refused.out.contains("MASTHAND_USER"), "{refused:?}");
    let login = [("MASTHAND_USER", "admin"), ("MASTHAND_PASSWORD", User::PASSWORD)];
    assert!(
        Printed::by(command().args(["alerts", "--cluster", double.api.url()]).envs(login))
            .out
            .contains("checkout 5xx rate")
    );
}

#[test]
fn every_runbook_runs() {
    let expected = [
        ("all-green", "was skipped"),
        ("disk-space", "shop-logs"),
        ("last-hour", "checkout 5xx rate"),
        ("slow-cluster", "Hot threads"),
        ("what-changed", "no space left"),
    ];
    assert_eq!(std::fs::read_dir(RUNBOOKS).unwrap().count(), expected.len());
    for (name, words) in expected {
        let printed = on(
            sample_node().url(),
            &[
                "run",
                &format!("{RUNBOOKS}/{name}.yaml"),
                "index=shop-logs",
                &format!("start={}", minutes_ago(40)),
            ],
        );
        assert!(printed.code == 0 && printed.out.contains(words), "{printed:?}");
    }
}

#[test]
fn files_are_read_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let run = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        on(sample_node().url(), &["run", folder.path().join(name).to_str().unwrap()])
    };
    let yaml = "\u{feff}name: no\r\ntype: flow\r\ntools:\r\n  - type: WriteToScratchPadTool\r\n    parameters: {notes: no}\r\n";
    assert_eq!(run("a.YML", yaml).out, "Wrote to scratchpad: no\n");
    assert_eq!(run("a.json", "\u{feff}{\"name\": \"a\", \"type\": \"flow\", \"tools\": [{\"type\": \"ReadFromScratchPadTool\"}]}").out, "Scratchpad is empty.\n");
    assert!(
        run("b.yaml", "name: b\ntype: flow\ntools: [{type: Nope}]").err.contains("b.yaml: Tool not found")
    );
    assert!(run("c.yaml", "name: c\n  type: [").err.contains("line 2"));
    assert!(on(NOWHERE, &["run", "absent.yaml"]).err.contains("absent.yaml"));
    assert!(on(NOWHERE, &["run", "last-hour", "oops"]).err.contains("NAME=VALUE"));
}

#[test]
fn a_folder_of_agents_is_served_but_not_changed() {
    let masthand = Masthand::start_with(sample_node().url(), &["--agents", RUNBOOKS]);
    assert!(masthand.execute("last-hour", json!({"since": "now-3h"})).text().contains("checkout-latency"));
    assert!(
        masthand
            .run(json!([{"type": "AgentTool", "parameters": {"agent_id": "disk-space"}}]), json!({}))
            .text()
            .contains("shop-logs")
    );
    assert_eq!(masthand.ml("POST", "agents/_search", json!({})).ok()["hits"]["total"]["value"], 6);
    masthand.ml("DELETE", "agents/last-hour", Value::Null).fails(403, "comes from a file");
    masthand.ml("PUT", "agents/last-hour", json!({"name": "x"})).fails(403, "comes from a file");
    assert!(
        on(sample_node().url(), &["run", "last-hour", "--agents", RUNBOOKS]).out.starts_with("# health\n")
    );

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("broken.json"), "{").unwrap();
    assert!(on(NOWHERE, &["serve", "--agents", folder.path().to_str().unwrap()]).err.contains("broken.json"));
}

#[test]
fn completions_and_help_show_what_matters() {
    assert!(Printed::by(command().args(["completions", "Bash"])).out.contains("--min-grade"));
    let help = Printed::by(command().args(["triage", "--help"])).out;
    assert!(help.contains("--cluster-ca") && !help.contains("--listen"), "{help}");
}
