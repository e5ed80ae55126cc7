//! The records of the history. Each is written once, when it is over, and is never changed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::episode::Episode;
use crate::core::id::of_content;
use crate::store::{Collection, Order, Record, Selection};
use crate::time::Time;
use crate::triage::Check;
use crate::triage::change::Change;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Finding(Box<Episode>),
    Change(Change),
    Gap(BlindSpell),
}

/// A time in which a fault could have gone unseen.
#[derive(Clone, Serialize, Deserialize)]
pub struct BlindSpell {
    pub kind: SpellKind,
    pub start: Time,
    /// This is null while it lasts.
    pub end: Option<Time>,
    pub reason: String,
    /// This is empty if every check was blind.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub checks: BTreeSet<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpellKind {
    /// It is before the first sample, or what was seen has been deleted for its age.
    NoRecord,
    NotRunning,
    CouldNotSee,
}

impl BlindSpell {
    pub fn not_running(start: Time, end: Option<Time>) -> Self {
        let reason = "The watcher was not running.".to_owned();
        Self { kind: SpellKind::NotRunning, start, end, reason, checks: BTreeSet::new() }
    }
}

impl Entry {
    /// Each cluster has these three lists.
    pub const LISTS: [&str; 3] = ["findings", "changes", "gaps"];

    pub fn list(&self) -> &'static str {
        match self {
            Self::Finding(_) => "findings",
            Self::Change(_) => "changes",
            Self::Gap(_) => "gaps",
        }
    }

    pub fn start(&self) -> Time {
        match self {
            Self::Finding(episode) => episode.opened,
            Self::Change(change) => change.at,
            Self::Gap(spell) => spell.start,
        }
    }

    /// Entries are stored by their ends, so that one which lasted long is kept as long as any other.
    pub fn end(&self) -> Time {
        match self {
            Self::Finding(episode) => episode.closed.unwrap_or(episode.opened),
            Self::Change(change) => change.at,
            Self::Gap(spell) => spell.end.unwrap_or(spell.start),
        }
    }

    /// Returns the record with an ID that is made of its content, so that writing it twice does no harm.
    pub fn to_record(&self, cluster: &str) -> Record {
        let parent = list_id(cluster, self.list());
        let body = json!(self);
        let id = of_content(&format!("{parent} {body}"));
        Record { id, parent: Some(parent), created: micros(self.end().millis()), ..Record::new(body) }
    }
}

pub fn list_id(cluster: &str, list: &str) -> String {
    format!("{}/{list}", cluster.to_lowercase())
}

pub fn micros(millis: i64) -> i64 {
    millis.saturating_mul(1000)
}

/// Selects the records of one list that end in a range of epoch milliseconds, the newest first.
pub fn select(cluster: &str, list: &str, first: i64, last: i64) -> Selection {
    Selection::of(Collection::History)
        .children_of(&list_id(cluster, list))
        .created_in(micros(first)..micros(last.saturating_add(1)))
        .in_order(Order::NewestFirst)
}
