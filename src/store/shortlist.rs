//! Picks one page out of any number of records, in an order that the database does not know.

use std::cmp::Ordering;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::backend::Store;
use super::record::{Collection, Record};
use super::selection::Position;
use crate::core::error::{Error, Result};
use crate::core::limits;

/// Beyond this much memory, only a candidate's position is kept, and it is read again if it wins.
const HELD_BYTES: usize = 32 << 20;

/// A page of results is refused if it needs more memory than this.
const RESULT_BYTES: usize = 256 << 20;

/// The part of a list that is wanted.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub skip: usize,
    pub take: usize,
}

impl Window {
    pub fn end(self) -> usize {
        self.skip.saturating_add(self.take)
    }
}

/// Records that rank the same stay in the order of their creation.
pub struct Shortlist<Rank, Compare> {
    window: Window,
    compare: Compare,
    candidates: Vec<Candidate<Rank>>,
    held_bytes: usize,
    offered: usize,
}

pub(super) struct Candidate<Rank> {
    pub rank: Rank,
    pub position: Position,
    bytes: usize,
    pub record: Option<Record>,
}

impl<Rank, Compare: Fn(&Rank, &Rank) -> Ordering> Shortlist<Rank, Compare> {
    /// The lesser of two ranks comes first.
    pub fn new(window: Window, compare: Compare) -> Self {
        Self { window, compare, candidates: Vec::new(), held_bytes: 0, offered: 0 }
    }

    pub fn offered(&self) -> usize {
        self.offered
    }

    pub fn offer(&mut self, record: Record, rank: Rank) {
        let bytes = memory_used(&record.body);
        let position = record.position();
        let mut held = None;
        if self.held_bytes + bytes <= HELD_BYTES {
            self.held_bytes += bytes;
            held = Some(record);
        }
        self.add(Candidate { rank, position, bytes, record: held });
    }

    /// Offers a record that is not in the store, and so cannot be read again.
    pub(super) fn offer_unstored(&mut self, record: Record, rank: Rank) {
        self.add(Candidate { rank, position: record.position(), bytes: 0, record: Some(record) });
    }

    fn add(&mut self, candidate: Candidate<Rank>) {
        self.offered += 1;
        self.candidates.push(candidate);
        if self.candidates.len() / 2 > self.window.end().max(50) {
            self.drop_losers();
        }
    }

    fn drop_losers(&mut self) {
        self.candidates
            .sort_by(|a, b| (self.compare)(&a.rank, &b.rank).then_with(|| a.position.cmp(&b.position)));
        self.candidates.truncate(self.window.end());
        let held = self.candidates.iter().filter(|candidate| candidate.record.is_some());
        self.held_bytes = held.map(|candidate| candidate.bytes).sum();
    }

    pub(super) fn into_winners(mut self) -> Result<Vec<Candidate<Rank>>> {
        self.drop_losers();
        let winners = self.candidates.split_off(self.window.skip.min(self.candidates.len()));
        if winners.iter().map(|winner| winner.bytes).sum::<usize>() > RESULT_BYTES {
            let limit = limits::size(RESULT_BYTES);
            let count = winners.len();
            return Err(Error::invalid(format!(
                "These {count} results come to more than {limit}. Ask for fewer at a time."
            )));
        }
        Ok(winners)
    }

    /// Returns the records in the window, as the type that their collection holds.
    pub async fn into_page<Body: DeserializeOwned>(
        self,
        store: &(dyn Store + 'static),
        collection: Collection,
    ) -> Result<Vec<Record<Body>>> {
        let mut page = Vec::new();
        for winner in self.into_winners()? {
            let record = match winner.record {
                Some(record) => Some(record),
                None => store.get(collection, &winner.position.id).await?,
            };
            if let Some(record) = record {
                page.push(record.typed()?);
            }
        }
        Ok(page)
    }
}

/// Estimates the memory that a parsed body takes.
fn memory_used(value: &Value) -> usize {
    let contents = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(memory_used).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + memory_used(member)).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    };
    size_of::<Value>() + contents
}
