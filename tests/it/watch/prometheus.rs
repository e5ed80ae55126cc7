//! Prometheus' own programs as judges. `.ci/run` installs them and runs these.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use devcluster::{Api, Supervised};
use serde_json::{Value, json};

use super::{Deployment, Hook, create, metrics};
use crate::support::{Printed, eventually, scratch_node};

fn start_alertmanager(address: &str, hook: &Hook) -> Supervised {
    let folder = tempfile::TempDir::new().unwrap();
    let settings = json!({
        "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "1ms", "group_interval": "1s"},
        "receivers": [{"name": "hook", "webhook_configs": [{"url": hook.url}]}],
    });
    std::fs::write(folder.path().join("settings.yml"), settings.to_string()).unwrap();
    let mut command = Command::new("prometheus-alertmanager");
    command.current_dir(folder.path()).stderr(Stdio::null()).args([
        "--config.file=settings.yml",
        "--storage.path=data",
        "--cluster.listen-address=",
        &format!("--web.listen-address={address}"),
    ]);
    Supervised::spawn(&mut command, Some(folder)).unwrap()
}

#[test]
#[ignore = "needs prometheus-alertmanager"]
fn alertmanager_fires_escalates_survives_a_restart_and_resolves() {
    let (node, hook) = (scratch_node(), Hook::start());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let api = Api::new(&format!("http://{address}")).unwrap();
    let alertmanager = start_alertmanager(&address, &hook);
    let await_firing = |expected: &[&str]| {
        eventually(&format!("the severities that fire were {expected:?}"), || {
            let Ok(alerts) = api.ok("GET", "api/v2/alerts?filter=check%3D%22disk%22", &Value::Null) else {
                return false;
            };
            alerts.as_array().unwrap().iter().map(|alert| &alert["labels"]["severity"]).eq(expected)
        });
    };
    let watermarks = |low: &str, high: &str| {
        let disk =
            json!({"threshold_enabled": true, "watermark": {"low": low, "high": high, "flood_stage": "1b"}});
        node.api
            .ok("PUT", "_cluster/settings", &json!({"transient": {"cluster.routing.allocation.disk": disk}}))
            .unwrap();
    };
    let deployment = Deployment::new(node.api.url(), "", &[("alertmanager", api.url())]);
    let _masthand = deployment.serve();
    watermarks("9pb", "2b");
    await_firing(&["warning"]);
    watermarks("9pb", "8pb");
    await_firing(&["critical"]);

    drop(alertmanager);
    let _alertmanager = start_alertmanager(&address, &hook);
    await_firing(&["critical"]);
    assert_eq!(Printed::by(&mut deployment.command("test-notify")).code, 0);
    hook.await_message(&["masthand_test"]);
    watermarks("3b", "2b");
    await_firing(&[]);
    hook.await_message(&[r#""status":"resolved""#, "masthand_disk", "critical", "Low disk space"]);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let node = scratch_node();
    create(node.api, "orders");
    super::block(node.api, "orders", true);
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let masthand = deployment.serve();
    masthand.health().ok();
    let text = metrics(&masthand);
    assert!(
        text.contains("masthand_findings{") && text.contains("masthand_last_good_sample_timestamp_seconds{")
    );
    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success(), "{text}");
}
