//! The steps of a path, and the walk through a document that they describe.

mod predicate;

use std::ops::Range;

pub use predicate::{Operand, Predicate};

use crate::core::error::Error;
use crate::core::limits::DEEPEST;
use crate::core::work::Stop;
use crate::expr::json::RawJson;

#[derive(Debug)]
pub struct Segment {
    /// After `..`, the selector applies at every depth.
    pub descends: bool,
    pub selector: Selector,
}

#[derive(Debug)]
pub enum Selector {
    Name(String),
    Names(Vec<String>),
    /// A negative position counts from the end.
    Position(i64),
    Slices(Vec<Slice>),
    Wildcard,
    Filter(Predicate),
}

/// The elements from `start` up to `end`. A negative bound counts from the end.
#[derive(Debug)]
pub struct Slice {
    pub start: i64,
    pub end: i64,
}

impl Slice {
    pub fn of_one(position: i64) -> Self {
        Self { start: position, end: if position == -1 { i64::MAX } else { position.saturating_add(1) } }
    }

    fn positions(&self, length: usize) -> Range<usize> {
        let resolve = |bound: i64| {
            let distance = usize::try_from(bound.unsigned_abs()).unwrap_or(usize::MAX);
            if bound < 0 { length.saturating_sub(distance) } else { distance.min(length) }
        };
        resolve(self.start)..resolve(self.end)
    }
}

impl Segment {
    /// Whether the segment picks at most one node.
    pub fn is_definite(&self) -> bool {
        !self.descends && matches!(self.selector, Selector::Name(_) | Selector::Position(_))
    }
}

/// Returns the node that definite segments lead to.
pub fn follow<'a>(segments: &[Segment], root: RawJson<'a>) -> Option<RawJson<'a>> {
    segments.iter().try_fold(root, |node, segment| child(&segment.selector, node))
}

fn child<'a>(selector: &Selector, node: RawJson<'a>) -> Option<RawJson<'a>> {
    match selector {
        Selector::Name(name) => node.get(name),
        Selector::Position(position) => element(node, *position),
        _ => None,
    }
}

pub fn element(array: RawJson<'_>, position: i64) -> Option<RawJson<'_>> {
    if position == -1 {
        return array.elements().last();
    }
    let from_start = if position < 0 { position + array.elements().count() as i64 } else { position };
    array.elements().nth(usize::try_from(from_start).ok()?)
}

/// A walk through a document, at some depth below its start.
#[derive(Clone, Copy)]
pub struct Walk<'s> {
    pub stop: &'s Stop,
    depth: usize,
}

type Visitor<'v, 'a, E> = &'v mut dyn FnMut(RawJson<'a>) -> Result<(), E>;

impl<'s> Walk<'s> {
    pub fn new(stop: &'s Stop) -> Self {
        Self { stop, depth: 0 }
    }

    /// Goes one level down. The limit protects the stack.
    pub fn deeper(self) -> Result<Self, Error> {
        self.stop.check()?;
        if self.depth > DEEPEST {
            return Err(Error::invalid(format!("the document nests more than {DEEPEST} deep")));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    /// Calls `found` with each node that the segments lead to from `node`.
    pub fn visit<'a, E: From<Error>>(
        self,
        segments: &[Segment],
        node: RawJson<'a>,
        found: Visitor<'_, 'a, E>,
    ) -> Result<(), E> {
        self.stop.check()?;
        let Some((segment, rest)) = segments.split_first() else { return found(node) };
        match &segment.selector {
            // The descent reaches an array's objects by itself, and tests nothing but objects.
            Selector::Filter(_) if segment.descends && !node.is_object() => {}
            selector => self.select(selector, node, &mut |selected| self.visit(rest, selected, found))?,
        }
        if segment.descends {
            for child in node.children().filter(|child| child.is_object() || child.is_array()) {
                self.deeper()?.visit(segments, child, found)?;
            }
        }
        Ok(())
    }

    fn select<'a, E: From<Error>>(
        self,
        selector: &Selector,
        node: RawJson<'a>,
        found: Visitor<'_, 'a, E>,
    ) -> Result<(), E> {
        match selector {
            Selector::Name(_) | Selector::Position(_) => child(selector, node).map_or(Ok(()), found),
            Selector::Wildcard => node.children().try_for_each(found),
            Selector::Names(names) => {
                for name in names {
                    self.stop.check()?;
                    if let Some(member) = node.get(name) {
                        found(member)?;
                    }
                }
                Ok(())
            }
            Selector::Slices(slices) => {
                let length = node.elements().count();
                for positions in slices.iter().map(|slice| slice.positions(length)) {
                    if !positions.is_empty() {
                        node.elements()
                            .take(positions.end)
                            .skip(positions.start)
                            .try_for_each(&mut *found)?;
                    }
                }
                Ok(())
            }
            Selector::Filter(predicate) if node.is_array() => {
                for element in node.elements() {
                    if predicate.holds(element, self)? {
                        found(element)?;
                    }
                }
                Ok(())
            }
            Selector::Filter(predicate) if predicate.holds(node, self)? => found(node),
            Selector::Filter(_) => Ok(()),
        }
    }
}
