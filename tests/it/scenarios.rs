//! The project's scenario files, and the table of differences that their marks make.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use devcluster::scenario::{self, Marks, Report, Subject};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::support::*;

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")
}

#[test]
fn masthand_answers_every_step_as_written() {
    let node = scratch_node();
    both_ways(node.api, |masthand| {
        let mut report = Report::default();
        for file in scenario::files_in(&folder()).unwrap() {
            report.run(&masthand.api, &file, &scenario::load(&file).unwrap(), Subject::Masthand).unwrap();
        }
        assert!(report.passed(), "{report}");
    });
}

#[test]
fn against_ml_commons_every_mark_fails_once_its_step_no_longer_differs() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let mut report = Report::default();
    let mut marks = 0;
    for file in scenario::files_in(&folder()).unwrap() {
        let scenarios = scenario::load(&file).unwrap();
        marks += scenarios
            .iter()
            .flat_map(|scenario| &scenario.steps)
            .filter(|step| step.differs.is_some())
            .count();
        // masthand stands in for an ML Commons that has taken over every difference.
        report.run(&masthand.api, &file, &scenarios, Subject::MlCommons).unwrap();
    }
    assert!(report.failures().iter().all(|failure| failure.contains("no longer differs")), "{report}");
    assert_eq!(report.failures().len(), marks);
}

#[test]
fn a_mark_on_a_recording_has_to_show_a_difference_in_the_body_or_status() {
    let server = Mock::replying(200, r#"{"kept": 1, "changed": "new"}"#);
    let api = devcluster::Api::new(&server.url).unwrap();
    let failures = |recorded: Value, mark: Value| {
        let step = json!({"request": {"method": "GET", "uri": "/"}, "reply": recorded});
        let mut scenarios: Vec<_> = serde_json::from_value(json!([{"about": "", "steps": [step]}])).unwrap();
        let marks: Marks =
            serde_json::from_value(json!({"file": [with(json!({"at": "0.0", "differs": "x"}), mark)]}))
                .unwrap();
        marks.apply(Path::new("file.json"), &mut scenarios).unwrap();
        let mut report = Report::default();
        report.run(&api, Path::new("file.json"), &scenarios, Subject::MasthandAgainstRecording).unwrap();
        report.failures().concat()
    };
    let recorded = |changed: &str| json!({"kept": 1, "changed": changed});
    let exact = json!({"includes": {"changed": "new"}});
    assert_eq!(failures(recorded("old"), exact.clone()), "");
    assert!(failures(recorded("new"), exact).contains("shows no difference"));
    assert!(failures(recorded("old"), json!({"includes": {"kept": 1}})).contains("shows no difference"));
    assert!(failures(recorded("old"), json!({"includes": {"changed": "other"}})).contains("expected 200"));
    for blind in [json!({}), json!({"includes": {}}), json!({"includes": {"changed": "{{*}}"}})] {
        assert!(failures(recorded("old"), blind).contains("checks no body"));
    }
}

#[derive(serde::Deserialize)]
struct Difference {
    upstream: String,
    masthand: String,
}

#[test]
fn the_marks_are_the_table_of_differences() {
    let reasons: IndexMap<String, Difference> =
        scenario::read(&folder().join("reasons/differences.yaml")).unwrap();
    let steps = scenario::files_in(&folder())
        .unwrap()
        .into_iter()
        .flat_map(|file| scenario::load(&file).unwrap())
        .flat_map(|all| all.steps);
    let marked: BTreeSet<_> = steps.filter_map(|step| step.differs).collect();
    assert_eq!(marked, reasons.keys().cloned().collect(), "each difference needs a reason and a marked step");
    let recorded = Marks::load(&folder().join("recorded/marks.yaml")).unwrap();
    assert_eq!(recorded.differences().find(|name| !marked.contains(*name)), None);

    let rows = reasons
        .iter()
        .map(|(name, row)| format!("| `{name}` | {} | {} |\n", row.upstream.trim(), row.masthand.trim()));
    let table = format!("| Mark | ML Commons | masthand |\n|---|---|---|\n{}", rows.collect::<String>());
    let page = folder().join("../docs/reference/compatibility.md");
    let text = std::fs::read_to_string(&page).unwrap();
    let (before, rest) = text.split_once("<!-- differences -->\n").unwrap();
    let current = format!(
        "{before}<!-- differences -->\n{table}<!-- end -->{}",
        rest.split_once("<!-- end -->").unwrap().1
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(page, current).unwrap();
    } else {
        assert!(
            current == text,
            "docs/reference/compatibility.md is stale: run UPDATE_DOCS=1 cargo test table"
        );
    }
}
