//! Keys and parameters that are misspelt in a file or on the command line.

use crate::support::*;

fn run(cluster: &Mock, arguments: &[&str]) -> Printed {
    let folder = tempfile::tempdir().unwrap();
    let mut command = command();
    command
        .arg("run")
        .args(arguments)
        .args(["--cluster", &cluster.url])
        .env("MASTHAND_DATA_DIR", folder.path());
    Printed::by(&mut command)
}

fn run_file(cluster: &Mock, step: &str, parameters: &[&str]) -> Printed {
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, format!("name: a\ntype: flow\ntools:\n  - {{type: DynamicTool, {step}}}\n"))
        .unwrap();
    run(cluster, &[&[file.path().to_str().unwrap()], parameters].concat())
}

#[test]
fn a_step_that_may_write_is_refused() {
    let cluster = Mock::replying(200, "{}");
    for (step, parameters, name) in [
        ("unles: true, parameters: {method: DELETE, uri: logs}", &[][..], "[unles]"),
        ("parameters: {method: DELETE, uri: logs, clustr: staging}", &[], "Did you mean [cluster]?"),
        ("parameters: {method: DELETE, uri: logs}", &["clustr=staging"], "Did you mean [cluster]?"),
        ("parameters: {method: DELETE, uri: logs, input: {clustr: staging}}", &[], "Did you mean [cluster]?"),
        (
            "parameters: {method: DELETE, uri: logs}",
            &[r#"input={"clustr": "staging"}"#],
            "Did you mean [cluster]?",
        ),
        ("parameters: {method: DELETE, uri: logs}", &["uri=scratch"], "[uri] is fixed"),
    ] {
        let printed = run_file(&cluster, step, parameters);
        assert!(
            printed.code != 0 && printed.err.contains(name) && printed.err.contains("Nothing was run"),
            "{printed:?}"
        );
    }
    assert_eq!(run(&cluster, &["DynamicTool", "method=DELETE", "uri=logs", "clustr=staging"]).code, 2);
    assert!(cluster.is_idle());
}

#[test]
fn a_step_that_reads_runs_with_a_note_that_gives_the_nearest_name() {
    let cluster = Mock::replying(200, r#"{"status":"green"}"#);
    for (printed, meant) in [
        (run_file(&cluster, "descripton: x, parameters: {method: GET, uri: a}", &[]), "[description]"),
        (run_file(&cluster, "parameters: {method: GET, uri: a}", &["filtr=$.status"]), "[response_filter]"),
        (run(&cluster, &["ReadApiTool", "uri=a", "filtr=$.status"]), "[filter]"),
    ] {
        assert!(printed.code == 0 && printed.out.contains("green"), "{printed:?}");
        assert!(printed.err.contains(&format!("Did you mean {meant}?")), "{printed:?}");
    }
}

#[test]
fn a_yaml_scalar_keeps_its_spelling() {
    let cluster = Mock::replying(200, "{}");
    let step = r#"parameters: {method: GET, uri: "logs-${month}/_doc/${code}", code: 0200, month: 2025.10}"#;
    assert_eq!(run_file(&cluster, step, &[]).code, 0);
    assert!(cluster.next().0.starts_with("GET /logs-2025.10/_doc/0200 "));
}
