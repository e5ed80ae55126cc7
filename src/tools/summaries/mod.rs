//! Tools that answer in a few plain sentences, with the total first. They are made for small models,
//! which fill in every parameter whether or not it is wanted, and cannot find a number in a page of JSON.

pub mod alerts;
pub mod anomalies;
mod conditions;
pub mod detectors;
pub mod documents;
mod filters;
pub mod indexes;
pub mod monitors;
pub mod nodes;
pub mod problems;

use std::fmt::Display;

use serde_json::json;

use super::output::{Answer, Content, with_notes};
use crate::triage::words::first_of;

/// No list is longer than this. The rest is counted.
const MOST_LISTED: usize = 12;

/// The first line is the answer to what was asked, and the others are what is likely to be asked with it.
struct Summary(Vec<String>);

impl Answer for Summary {
    fn text(&self) -> Content {
        Content::Text(self.0.join("\n"))
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(json!({"summary": self.0}), notes)
    }

    fn gist(&self) -> Option<String> {
        self.0.first().cloned()
    }
}

/// The remarks go in the first line, because only that is shown as evidence.
fn first_line(headline: String, remarks: Vec<String>) -> String {
    [vec![headline], remarks].concat().join(" ")
}

/// Returns words such as `a, b and 3 more`, or `none`.
fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter().peekable();
    if items.peek().is_none() { "none".to_owned() } else { first_of(MOST_LISTED, items) }
}

/// Names the largest of some counts, which come in descending order, and lists the rest.
fn ranking<'a>(kind: &str, things: &str, counts: impl IntoIterator<Item = (&'a str, u64)>) -> Option<String> {
    let counts = Vec::from_iter(counts);
    let highest = counts.first()?.1;
    let (leaders, rest) = counts.split_at(counts.iter().take_while(|(_, number)| *number == highest).count());
    let named =
        |counts: &[(&str, u64)]| listed(counts.iter().map(|(name, number)| format!("{name} ({number})")));
    let mut line = match leaders {
        [_] => format!("The {kind} with the most {things} is {}.", named(leaders)),
        _ => format!("These are tied for the most {things}: {}.", named(leaders)),
    };
    if !rest.is_empty() {
        line += &format!(" Then come {}.", named(rest));
    }
    Some(line)
}

/// Returns one line for each item, as far as there is room.
fn bulleted(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
    if lines.len() > MOST_LISTED {
        let more = lines.split_off(MOST_LISTED).len();
        lines.push(format!("- {more} more are not listed."));
    }
    lines
}
