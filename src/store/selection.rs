//! Says which records to read, and in what order.

use std::ops::Range;

use super::record::{Collection, Record};
use crate::core::owner::Owner;

/// A listing has at most this many entries. A shorter one is the last.
pub const LISTING_LENGTH: usize = 1000;

/// A page or a batch holds at most this many bytes of bodies, unless one record alone is larger.
pub const PAGE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct Selection {
    pub collection: Collection,
    pub parent: Option<String>,
    pub owner: Option<Owner>,
    /// The range is in epoch microseconds.
    pub created: Option<Range<i64>>,
    pub order: Order,
    /// Only the records that come after this position in the order are selected.
    pub after: Option<Position>,
}

/// Records that were created at the same time are ordered by ID.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    ById,
    OldestFirst,
    NewestFirst,
}

/// Where a record stands in any order. The order by ID does not use `created`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub created: i64,
    pub id: String,
}

/// What a listing says about a record, without reading its body.
#[derive(Debug)]
pub struct Listed {
    pub position: Position,
    /// The size of the stored body.
    pub bytes: usize,
}

impl Selection {
    /// Selects a whole collection, in order of ID.
    pub fn of(collection: Collection) -> Self {
        Self { collection, parent: None, owner: None, created: None, order: Order::ById, after: None }
    }

    pub fn children_of(self, parent: &str) -> Self {
        Self { parent: Some(parent.to_owned()), ..self }
    }

    pub fn created_in(self, microseconds: Range<i64>) -> Self {
        Self { created: Some(microseconds), ..self }
    }

    pub fn in_order(self, order: Order) -> Self {
        Self { order, ..self }
    }
}

impl<Body> Record<Body> {
    pub fn position(&self) -> Position {
        Position { created: self.created, id: self.id.clone() }
    }
}

/// Takes one page's worth off the front of a listing, and returns its IDs.
pub fn take_page(listing: &mut Vec<Listed>) -> Vec<String> {
    let mut bytes = 0;
    let mut length = 0;
    for listed in listing.iter() {
        bytes += listed.bytes;
        if length > 0 && bytes > PAGE_BYTES {
            break;
        }
        length += 1;
    }
    listing.drain(..length).map(|listed| listed.position.id).collect()
}
