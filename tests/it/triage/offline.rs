//! Captures, mutes and `curl` lines, through the command line.

use devcluster::double::{Double, Setup};
use serde_json::{Value, json};

use super::{Patient, not_checked};
use crate::support::{Masthand, NOWHERE, Printed, Settings, command, scratch_node};

fn report_of(printed: &Printed) -> Value {
    serde_json::from_str(&printed.out).unwrap_or_else(|_| panic!("{printed:?}"))
}

#[test]
fn a_capture_gives_the_same_findings_without_the_cluster_or_its_documents() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("orders", 1, json!({}));
    patient.call("POST", "orders/_doc?refresh=true", json!({"card": "4111-private"}));
    node.call("PUT", "orders/_block/read");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("capture.json");
    let login = [("MASTHAND_USER", "ana"), ("MASTHAND_PASSWORD", "hunter2")];
    let capture =
        |cluster: &str| Printed::by(command().args(["capture", "--cluster", cluster]).arg(&file).envs(login));

    let captured = capture(node.api.url());
    assert!(captured.code == 0 && captured.err.contains("It does hold the names of nodes"), "{captured:?}");
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(["4111-private", "hunter2", "YW5h"].iter().all(|secret| !text.contains(secret)));
    assert!(capture(NOWHERE).code == 1 && std::fs::read_to_string(&file).unwrap() == text);

    let offline =
        Printed::by(command().args(["triage", "--json", "--cluster", NOWHERE, "--from"]).arg(&file));
    let findings = patient.await_findings(|findings| findings.len() == 2);
    assert_eq!((offline.code, &report_of(&offline)["findings"]), (1, &json!(findings)));
}

#[test]
fn a_muted_finding_is_listed_as_muted_and_fixes_print_as_curl() {
    let node = scratch_node();
    Patient::new(node.api).create("scratch", 1, json!({}));
    let settings = |expires: &str| {
        Settings::new(&format!(
            "cluster = {:?}\n[[mute]]\ncheck = 'unassigned_shards'\nsubject = 'scr*'\nreason = 'one node'\nexpires = {expires}",
            node.api.url()
        ))
    };
    let muting = settings("2099-01-01");
    let by_command = Printed::by(muting.command("triage").arg("--json"));
    for report in [report_of(&by_command), muting.serve(&[]).tool("TriageTool", json!({})).data()] {
        assert_eq!((&report["status"], &report["muted"][0]["reason"]), (&json!("ok"), &json!("one node")));
    }

    let expired = Printed::by(settings("'2020-01-01T08:00:00Z'").command("triage").arg("--curl"));
    let line = format!(
        "curl -sS -X PUT {}/scratch/_settings -H 'Content-Type: application/json' -d '{{",
        node.api.url()
    );
    assert!(
        expired.code == 1 && expired.out.contains(&line) && expired.out.contains("expired"),
        "{expired:?}"
    );
}

#[test]
fn a_route_that_amazon_blocks_is_no_bad_password() {
    let node = scratch_node();
    Patient::new(node.api).set("persistent", json!({"cluster.routing.allocation.enable": "primaries"}));
    let double = Double::start(node.api.url(), Setup::default()).unwrap();
    double.stage(
        "/_cluster/state/metadata",
        401,
        json!({"Message": "Your request: '/_cluster/state' is not allowed."}),
    );
    let report = Masthand::start(double.api.url()).tool("TriageTool", json!({})).data();
    let reason = not_checked(&report, "missing_nodes");
    assert!(reason.contains("Amazon") && !reason.contains("MASTHAND_USER"), "{report}");
    assert!(
        report["findings"][0]["fix"] == json!([]) && report.to_string().contains("Amazon's service refuses"),
        "{report}"
    );
}
