use proptest::prelude::*;
use serde_json::{Value, json};

use super::amounts;
use super::conditions::Conditions;
use super::grounding::{Names, of_cluster_and_plugins};
use super::question::Question;
use crate::tools::{FieldValues, IndexValues};

fn names() -> Names {
    let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
    Names {
        monitors: owned(&["prod_payments_gateway", "login errors", "login latency"]),
        detectors: owned(&["cpu-by-pod"]),
        indexes: Vec::new(),
    }
}

fn tickets() -> IndexValues {
    let field = |name: &str, is_numeric, values: &[&str]| FieldValues {
        name: name.to_owned(),
        is_numeric,
        is_text: false,
        values: values.iter().map(|value| (*value).to_owned()).collect(),
    };
    let fields = vec![
        field("queue", false, &["billing", "tech support"]),
        field("region", false, &["IT", "ES"]),
        field("wait_ms", true, &[]),
        field("replies", true, &[]),
    ];
    IndexValues { fields }
}

fn arguments(question: &str, tool: &str) -> Value {
    let readings = of_cluster_and_plugins(&Question::new(question), &[], &names());
    readings.into_iter().find(|reading| reading.tool.name == tool).unwrap().arguments.into()
}

#[test]
fn an_alerts_filters_come_from_the_words_and_the_real_names() {
    for (question, expected) in [
        (
            "acked sev2 alerts for the gateway monitor?",
            json!({"monitor": "prod_payments_gateway", "state": "acknowledged", "severity": "2"}),
        ),
        ("How many error alerts in the past 3 hrs?", json!({"period": "3h", "state": "error"})),
        ("login errors: how many alerts, including completed ones?", json!({"monitor": "login errors"})),
        ("How many login alerts are not acknowleged?", json!({"state": "active"})),
        ("My open tabs are a mess. How many alerts?", json!({})),
    ] {
        assert_eq!(arguments(question, "count_alerts"), expected, "{question}");
    }
}

#[test]
fn above_a_grade_leaves_that_grade_out() {
    assert_eq!(arguments("anomalies above 0.5", "get_anomalies"), json!({"min_grade": 0.5f64.next_up()}));
    assert_eq!(arguments("anomalies of 0.5 or more", "get_anomalies"), json!({"min_grade": 0.5}));
}

#[test]
fn a_condition_needs_the_questions_words_whatever_the_model_wrote() {
    let index = tickets();
    for (question, models, expected) in [
        ("how many are there", "queue:billing AND replies:>3", None),
        ("is it in tech support or biling?", "", Some(r#"queue:"tech support" OR queue:billing"#)),
        (
            "how many not from IT with between 2 and 5 replies",
            "",
            Some("NOT region:IT AND replies:>=2 AND replies:<=5"),
        ),
        ("how many were slower than 1.5 seconds", "replies:>1", Some("wait_ms:>1500")),
        ("how many have replies above -5 and below 1k", "", Some("replies:>-5 AND replies:<1000")),
        ("how many are from Spain", "region:ES", Some("region:ES")),
        ("how many are from Spain", "region:Spain", None),
        ("how many in the legal queue", "queue:legal", Some("queue:legal")),
        ("how many say 'card: lost OR stolen'", "", Some(r#""card: lost OR stolen""#)),
    ] {
        let question = Question::new(question);
        let filter = Conditions::read(&question, &index, models, Vec::new()).filter();
        assert_eq!(filter.as_deref(), expected, "{}", question.text);
    }
}

#[test]
fn an_or_between_different_conditions_is_noticed() {
    let index = tickets();
    let has_alternatives =
        |text: &str| Conditions::read(&Question::new(text), &index, "", Vec::new()).has_alternatives();
    assert!(has_alternatives("replies under 1 or over 80") && has_alternatives("from ES or in billing"));
    assert!(!has_alternatives("from ES or IT, with 3 or more replies"));
}

proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn a_period_is_found_among_any_other_words(
        count in 1..500u32,
        (unit, letter) in prop::sample::select(&[("h", "h"), (" hours", "h"), (" mins", "m"), (" days", "d")][..]),
        before in "[xqé ,]{0,12}",
    ) {
        let question = Question::new(&format!("{before} in the last {count}{unit}?"));
        prop_assert_eq!(amounts::period(&question).unwrap().0, format!("{count}{letter}"));
    }

    #[test]
    fn whatever_is_typed_the_words_that_are_used_lie_within_the_question(
        text in r#"((between|and|or|more|than|last|since|ago|not|sev|grade|mention|billing|hour|alerts|xx|[0-9]{1,2}|[é'"<=+?.,*]) ?){0,12}"#,
    ) {
        let (question, index) = (Question::new(&text), tickets());
        let mut used = Conditions::read(&question, &index, &text, Vec::new()).used;
        used.extend(of_cluster_and_plugins(&question, &[], &names()).into_iter().flat_map(|reading| reading.used));
        used.push(question.focus());
        prop_assert!(used.iter().all(|span| span.end <= question.words.len()));
    }
}
