//! The server as a process: settings, restarts and signals.

use std::io::Write;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn shutting_down_lets_a_run_finish() {
    let cluster = Mock::silent();
    let masthand = Masthand::start(&cluster.url);
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| masthand.run(json!([dynamic("GET", "_cat/health")]), json!({})));
        let (_, mut connection) = cluster.next();
        masthand.process.terminate().unwrap();
        assert!(masthand.log.lock().unwrap().iter().any(|line| line.contains("shutting down")));
        connection.write_all(Mock::http(200, "green").as_bytes()).unwrap();
        assert_eq!(asking.join().unwrap().text(), "green");
    });
    let mut process = masthand.process;
    assert!(process.child.wait().unwrap().success());
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("masthand.conf");
    std::fs::write(&file, "\u{feff}cluster = \"127.0.0.1:1/file\"\r\nread_only = \"true\"\r\n").unwrap();
    let used = |variables: &[(&str, &str)], flags: &[&str], expected| {
        let masthand = Masthand::spawn(
            command().arg("serve").arg("--config").arg(&file).args(flags).envs(variables.iter().copied()),
        );
        masthand.alerts(json!({})).fails(503, expected);
        masthand.tool("DynamicTool", json!({"method": "PUT", "uri": "a"})).0.status
    };
    let variables = [("MASTHAND_CLUSTER", "http://127.0.0.1:1/variable"), ("MASTHAND_READ_ONLY", "No")];
    assert_eq!(used(&[], &[], "/file"), 403);
    assert_eq!(used(&variables, &[], "/variable"), 503);
    assert_eq!(used(&variables, &["--read-only", "--cluster", "http://127.0.0.1:1/flag"], "/flag"), 403);
}

#[test]
fn a_cluster_behind_a_path_prefix() {
    let cluster = Mock::replying(200, "ok");
    Masthand::start(&format!("{}/search/", cluster.url))
        .run(json!([dynamic("GET", "/_cat/health?v")]), json!({}))
        .ok();
    assert!(cluster.next().0.starts_with("GET /search/_cat/health?v HTTP/1.1"));
}

#[test]
fn bad_settings_are_explained_without_repeating_secrets() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("masthand.toml");
    std::fs::write(&file, "clutser = \"x\"").unwrap();
    let busy = Masthand::start(NOWHERE);
    for (flags, words) in [
        (["--cluster", "https://admin:hunter2@127.0.0.1:1"], "must not hold credentials"),
        (["--cluster", "ftp://127.0.0.1:1"], "http:// or https://"),
        (["--cluster-timeout", "30"], "such as 30s"),
        (["--cluster-ca", file.to_str().unwrap()], "holds no PEM certificate"),
        (["--config", file.to_str().unwrap()], "clutser"),
        (["--listen", busy.api.url().trim_start_matches("http://")], "choose another --listen"),
    ] {
        let output =
            command().arg("serve").args(flags).env("MASTHAND_DATA_DIR", folder.path()).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && message.contains(words) && !message.contains("hunter2"),
            "{message}"
        );
    }
    assert_eq!(busy.api.send("GET", "_masthand/health", &Value::Null).unwrap().status, 200);
}

#[test]
fn a_mistake_in_the_settings_file_is_named_without_its_line_being_quoted() {
    for (toml, words) in [
        ("listen = '127.0.0.1:0'\nsecret_key = \"hunter2\n", "line 2"),
        ("[account]\npassword = hunter2\n", "must be quoted"),
        ("max_steps = 'many'\n", "max_steps"),
    ] {
        let printed = Printed::by(&mut Settings::new(toml).command("serve"));
        assert!(
            printed.code != 0 && printed.err.contains(words) && !printed.err.contains("hunter2"),
            "{printed:?}"
        );
    }
}
