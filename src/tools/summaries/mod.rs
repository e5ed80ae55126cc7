//! Tools that answer in a few plain sentences, with the total first. They are made for small models,
//! which fill in every parameter whether or not it is wanted, and cannot find a number in a page of JSON.

pub mod alerts;
pub mod anomalies;
mod conditions;
pub mod detectors;
pub mod documents;
mod fields;
mod filters;
pub mod indexes;
pub mod monitors;
pub mod nodes;
pub mod problems;
mod statistics;
pub mod values;

use std::fmt::Display;

use serde_json::json;

use super::output::{Answer, Content, with_notes};
use super::{Statement, Statements, Topic};
use crate::triage::words::{count, first_of};

/// No list is longer than this. The rest is counted.
const MOST_LISTED: usize = 12;

impl Answer for Statements {
    fn text(&self) -> Content {
        Content::Text(self.lines().join("\n"))
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(json!({"summary": self.lines()}), notes)
    }

    fn gist(&self) -> Option<String> {
        self.lines().into_iter().next()
    }

    fn statements(&self) -> Option<&Statements> {
        Some(self)
    }
}

/// Returns words such as `a, b and 3 more`, or `none`.
fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter().peekable();
    if items.peek().is_none() { "none".to_owned() } else { first_of(MOST_LISTED, items) }
}

/// Returns words such as `a (5), b (2)`.
fn with_counts(counts: &[(&str, u64)]) -> String {
    listed(counts.iter().map(|(name, number)| format!("{name} ({number})")))
}

/// Says which has the most of some things, and which the fewest. The counts come in descending
/// order, and the fewest is named only if they `are_all` there.
fn extremes(kind: &str, things: &str, counts: &[(&str, u64)], are_all: bool) -> Vec<Statement> {
    let ends =
        [("most", Topic::Most, counts.first()), ("fewest", Topic::Least, counts.last().filter(|_| are_all))];
    let mut statements = Vec::new();
    for (word, topic, end) in ends {
        let Some((_, extreme)) = end else { continue };
        let tied = Vec::from_iter(counts.iter().copied().filter(|(_, number)| number == extreme));
        let text = match tied[..] {
            [(name, number)] => format!("The {kind} with the {word} {things} is {name}, with {number}."),
            _ => format!("These are tied for the {word} {things}: {}.", with_counts(&tied)),
        };
        statements.push(Statement::new(text).asked_by([topic]).about([
            Topic::Which,
            Topic::Count,
            Topic::Frequency,
        ]));
    }
    statements
}

/// Returns words such as `2 monitors are disabled: a, b.`
fn those_that_are(noun: &str, quality: &str, items: &[impl Display]) -> Statement {
    let text = match items {
        [] => format!("No {noun} is {quality}."),
        [only] => format!("1 {noun} is {quality}: {only}."),
        _ => format!("{} are {quality}: {}.", count(items.len(), noun), listed(items)),
    };
    Statement::new(text).about([Topic::Count, Topic::Which, Topic::Any])
}
