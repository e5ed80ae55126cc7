//! What holds for every check: gaps, IDs, mutes and the capture's format.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::DAY;
use crate::core::error::{Code, Error};
use crate::triage::facts::counters::Counter;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::report::{Report, Status};
use crate::triage::testing::{CAPTURE, healthy};
use crate::triage::{Check, Mute};
use crate::triage::{STUCK_AFTER, capture, examine};

fn from_json(capture: &Value) -> crate::core::error::Result<ClusterFacts> {
    capture::read(capture.to_string().as_bytes())
}

fn muted_by(facts: &ClusterFacts, mutes: &[(&str, &str)], days_left: i64) -> Report {
    let mute = |(check, subject): &(&str, &str)| Mute {
        id: None,
        by: None,
        scope: crate::triage::Scope::Check {
            check: Check::named(check).unwrap(),
            subject: (*subject).to_owned(),
        },
        reason: "known".to_owned(),
        expires: Some(crate::time::Time::at(facts.gathered_at + days_left * DAY)),
    };
    examine(facts, STUCK_AFTER, &Vec::from_iter(mutes.iter().map(mute)))
}

#[test]
fn the_healthy_capture_has_no_finding_and_no_advice() {
    let report = healthy().report();
    assert!(report.status == Status::Ok && report.advice.is_empty(), "{}", json!(report));
}

#[test]
fn a_fact_that_is_missing_rules_out_ok_unless_only_advice_needs_it() {
    let whole: Value = serde_json::from_str(CAPTURE).unwrap();
    let mut still_ok = Vec::new();
    for (name, _) in whole["facts"].as_object().unwrap().iter().filter(|(_, fact)| fact.get("read").is_some())
    {
        let mut capture = whole.clone();
        capture["facts"].as_object_mut().unwrap().remove(name);
        let report = from_json(&capture).unwrap().report();
        assert!(
            report.findings.is_empty() && json!(report.not_checked).to_string().contains("was not collected"),
            "{name}"
        );
        if report.status == Status::Ok {
            still_ok.push(name);
        }
    }
    assert!(still_ok == ["newest_documents"], "{still_ok:?}");
}

#[test]
fn a_cap_on_what_was_read_rules_out_ok_if_it_can_hide_a_fault() {
    let mut facts = healthy();
    facts.mappings.edit().unread_retired = 5;
    assert_eq!(facts.report().status, Status::Ok);
    facts.mappings.edit().unread_live = 5;
    assert_eq!(facts.report().status, Status::Unknown);
}

#[test]
fn an_id_outlasts_a_change_of_counts_and_differs_between_causes() {
    let id = |refused| healthy().grow(Counter::WritesRefused, refused).only_finding("failing_writes", "").id;
    assert_eq!(id(10), id(99));
    assert_ne!(id(10), healthy().block("orders", "8").only_finding("blocks", "").id);
}

#[test]
fn a_mute_hides_only_what_it_names_and_only_until_it_expires() {
    let mut facts = healthy();
    facts.block("orders", "8");
    let report = muted_by(&facts, &[("blocks", "ord*")], 1);
    assert_eq!(
        (report.status, report.findings.len(), report.muted[0].reason.as_str()),
        (Status::Ok, 0, "known")
    );
    for mute in [("blocks", "other"), ("disk", "*")] {
        assert_eq!(muted_by(&facts, &[mute], 1).status, Status::Warning);
    }
    let expired = muted_by(&facts, &[("blocks", "*")], -1);
    assert!(expired.status == Status::Warning && expired.remarks.concat().contains("expired"));

    facts.block("payments", "8");
    assert!(
        muted_by(&facts, &[("blocks", "orders")], 1).findings[0].evidence[0].contains("not blocks payments")
    );
    assert_eq!(muted_by(&facts, &[("blocks", "orders"), ("blocks", "payments")], 1).status, Status::Ok);
    facts.grow(Counter::WritesRefused, 50);
    assert_eq!(muted_by(&facts, &[("blocks", "*")], 1).status, Status::Critical, "its effect is not muted");
}

#[test]
fn a_capture_of_each_version_opens_with_its_findings_and_gaps() {
    let mut first: Value = serde_json::from_str(CAPTURE).unwrap();
    first["facts"]["plugins"]["alerting"]["open_alerts"]["read"]["gaps"] =
        json!([{"partial_view": "One team."}]);
    let report = from_json(&first).unwrap().report();
    assert!(report.status == Status::Unknown && json!(report.not_checked).to_string().contains("One team."));

    let second = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/capture-2.json"));
    let report = capture::read(second.as_bytes()).unwrap().report();
    assert_eq!(
        Vec::from_iter(report.findings.iter().map(|finding| finding.check.name())),
        ["runbooks", "blocks"]
    );
}

#[test]
fn a_route_that_is_blocked_is_a_gap_and_one_that_is_absent_is_none() {
    for (code, status) in [(Code::RouteAbsent, Status::Ok), (Code::RouteBlocked, Status::Unknown)] {
        let mut facts = healthy();
        facts.plugins.lifecycle = Fact::of_plugin(Err(Error::new(code, "No.")));
        assert_eq!(facts.report().status, status);
    }
}

#[test]
fn what_is_no_capture_is_refused_with_the_reason() {
    let problem = |file: &mut dyn std::io::Read| capture::read(file).err().unwrap().message;
    assert!(problem(&mut &b"{}"[..]).contains("not a capture"));
    assert!(problem(&mut &CAPTURE.as_bytes()[..999]).contains("not a whole capture"));
    assert!(
        problem(&mut CAPTURE.replacen(r#""version":1"#, r#""version":3"#, 1).as_bytes())
            .contains("newer masthand")
    );
    assert!(problem(&mut std::io::repeat(b' ')).contains("at most 64 MB"));
    assert!(capture::read(format!("\u{feff}{CAPTURE}\r\n").as_bytes()).is_ok());
}

fn numbers<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| numbers(member, found)),
        Value::Array(items) => items.iter_mut().for_each(|item| numbers(item, found)),
        Value::Number(_) => found.push(value),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..crate::expr::seeded() })]

    #[test]
    fn no_number_in_a_capture_causes_a_panic(choices in prop::collection::vec(0..8u8, 97)) {
        let mut capture: Value = serde_json::from_str(CAPTURE).unwrap();
        let mut all = Vec::new();
        numbers(&mut capture["facts"], &mut all);
        for (number, choice) in all.into_iter().zip(choices.iter().cycle()) {
            match choice {
                0 => *number = 0.into(),
                // Small numbers include those of shards, which have fewer bits.
                1 if number.as_f64() > Some(1.0) => *number = i64::MAX.into(),
                _ => {}
            }
        }
        let report = from_json(&capture).unwrap().report();
        prop_assert!(!report.headline().is_empty());
    }
}
