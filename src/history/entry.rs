//! The records of the history. Each is written when it is over, and is changed only to undo a wrong clock.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::episode::Episode;
use super::gap::TimedGap;
use crate::core::id::of_content;
use crate::store::{Collection, Order, Record, Selection};
use crate::time::Time;
use crate::triage::change::Change;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Finding(Box<Episode>),
    Change(Change),
    Gap(TimedGap),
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
            Self::Gap(gap) => gap.start,
        }
    }

    /// Entries are stored by their ends, so that one which lasted long is kept as long as any other.
    pub fn end(&self) -> Time {
        match self {
            Self::Finding(episode) => episode.closed.unwrap_or(episode.opened),
            Self::Change(change) => change.at,
            Self::Gap(gap) => gap.end.unwrap_or(gap.start),
        }
    }

    /// Moves each of its times that is after `limit` back to that.
    pub fn clamp_times(&mut self, limit: Time) {
        match self {
            Self::Finding(episode) => episode.clamp_times(limit),
            Self::Change(change) => {
                change.at = change.at.min(limit);
                change.not_before = change.not_before.map(|time| time.min(limit));
            }
            Self::Gap(gap) => {
                gap.start = gap.start.min(limit);
                gap.end = gap.end.map(|end| end.min(limit));
            }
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
