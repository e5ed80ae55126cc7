//! Sets up the servers that `tests/python/test_console*.py` drive Chromium against.

use devcluster::double::{Security, Setup, User};
use devcluster::sample::alert;
use devcluster::scripted::Scripted;
use serde_json::json;

use crate::commands::RUNBOOKS;
use crate::support::model::{calls, says};
use crate::support::{NOWHERE, Settings, behind_double, eventually, minutes_ago, sample_node, scratch_node};

const MARKUP: &str = "<img src=x onerror=alert(1)></svg><b>bold";
const LONG_NAME: &str = "payments-gateway-eu-central-1-production/checkout_authorisation_latency_p99_above_objective for 5 minutes";
const API_KEY: &str = "a-key-for-the-browser-test";

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt, and Chromium"]
fn python_drives_chromium() {
    let node = scratch_node().with_sample();
    for (id, name) in [("marked", MARKUP), ("long", LONG_NAME)] {
        let names = json!({"monitor_id": id, "monitor_name": name, "severity": "3"});
        node.api.load([alert(id, "ACTIVE", minutes_ago(3), names)]).unwrap();
    }
    node.call("PUT", "host-metrics-1");

    let model = Scripted::start().unwrap();
    model.expect([calls(&[("count_alerts", json!({}))]), says("All is well.")]);
    let watching = Settings::new(&format!(
        "cluster = '{}'\nagents = '{RUNBOOKS}'\nwatch = '5s'\nllm_url = '{}'\nllm_model = 'm'\n\
         [[mute]]\ncheck = 'anomalies'\nsubject = 'card-declines'\nreason = 'a sale is on'",
        node.api.url(),
        model.url
    ));
    let watching = watching.serve(&[]);
    // The page of the history has no chart until the watcher has stored a sample.
    let series = || watching.tool("HistoryTool", json!({"series": true})).data()["series"].to_string();
    eventually("the nodes' figures were recorded", || series().contains("heap_percent"));

    let with_keys = Settings::new(&format!(
        "cluster = '{}'\nagents = '{RUNBOOKS}'\n[clusters.busy]\nurl = '{}'\n[clusters.down]\nurl = '{NOWHERE}'\n\
         [[api_keys]]\nname = 'pager'\nrole = 'read'\nkey = {{ env = 'KEY' }}",
        sample_node().url(),
        node.api.url()
    ));
    let with_keys = with_keys.serve(&[("KEY", API_KEY)]);

    let roles = &["alerting_read_access", "anomaly_read_access", "cluster_monitor"];
    let users = vec![
        User { name: "admin", roles: &["all_access"], backend_roles: &[] },
        User { name: "platform", roles, backend_roles: &["platform"] },
    ];
    let security = Security { users, filter_by_backend_roles: true, ..Security::default() };
    let (secured, _double) = behind_double(sample_node(), Setup::secured(security));

    crate::python::run(
        "test_console test_console_access",
        &[
            ("MASTHAND_URL", watching.api.url()),
            ("KEYS_URL", with_keys.api.url()),
            ("SECURED_URL", secured.api.url()),
            ("API_KEY", API_KEY),
            ("PASSWORD", User::PASSWORD),
            ("MARKUP", MARKUP),
            ("LONG_NAME", LONG_NAME),
        ],
    );
}
