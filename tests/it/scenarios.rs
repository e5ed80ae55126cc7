//! The project's scenario files, and the table of differences that their marks make.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use devcluster::scenario::{self, Marks, Report, Subject};
use indexmap::IndexMap;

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
    let page = folder().join("../docs/compatibility.md");
    let text = std::fs::read_to_string(&page).unwrap();
    let (before, rest) = text.split_once("<!-- differences -->\n").unwrap();
    let current = format!(
        "{before}<!-- differences -->\n{table}<!-- end -->{}",
        rest.split_once("<!-- end -->").unwrap().1
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(page, current).unwrap();
    } else {
        assert!(current == text, "docs/compatibility.md is stale: run UPDATE_DOCS=1 cargo test table");
    }
}
