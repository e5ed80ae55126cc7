//! Fills placeholders from variables, following the templates among them. Tools and connectors
//! both fill their requests through this.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use indexmap::IndexSet;

use super::variables::{Origin, Variables};
use super::{FillError, Piece, Slot, Template};

/// Templates may refer to templates this many levels deep.
const LONGEST_CHAIN: usize = 16;

/// What the filled text is for, which decides the two points on which tools and connectors differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// JSON's null is no value, because `DELETE /${index}` must not name an index `null`.
    Tool,
    /// JSON's null is a value, and fragments go in as they are.
    ConnectorBody,
    /// A fragment is a value like any other, so that it cannot change the path.
    ConnectorUrl,
}

/// One template being filled.
pub struct Expansion<'a> {
    variables: &'a Variables<'a>,
    purpose: Purpose,
    /// The bytes left to read. The whole expansion shares them, so that templates of templates
    /// cannot multiply the work.
    budget: Cell<usize>,
    missing: RefCell<IndexSet<String>>,
}

impl<'a> Expansion<'a> {
    pub fn new(variables: &'a Variables<'a>, purpose: Purpose) -> Self {
        Self { variables, purpose, budget: Cell::new(variables.size_limit), missing: RefCell::default() }
    }

    /// Returns the placeholders that had no value, and were left as they were written.
    pub fn into_missing(self) -> IndexSet<String> {
        self.missing.into_inner()
    }

    pub fn require_filled(self) -> Result<(), FillError> {
        self.into_missing().into_iter().next().map_or(Ok(()), |name| Err(FillError::Unfilled(name)))
    }

    /// Returns a placeholder's value. `chain` names the templates being filled, none of which can fill itself.
    pub fn value(&self, slot: &Slot, chain: &[&str]) -> Result<Option<Cow<'a, str>>, FillError> {
        // Upstream's templates add this to a name to have a list written as JSON, which it already is here.
        let name = slot.name.trim_end_matches(".toString()");
        match self.find(name, chain) {
            Some((origin, text)) => self.expand(origin, text, &[chain, &[name]].concat()).map(Some),
            None => self.spend(1).map(|()| None),
        }
    }

    /// Does the same, but a placeholder with neither a value nor a default is left as it was
    /// written, and is recorded as missing.
    pub fn value_or_placeholder(
        &self,
        slot: &Slot,
        chain: &[&str],
    ) -> Result<Option<Cow<'a, str>>, FillError> {
        let value = self.value(slot, chain)?;
        if value.is_none() && slot.default.is_none() {
            self.missing.borrow_mut().insert(slot.name.clone());
            return Ok(Some(placeholder(&slot.name).into()));
        }
        Ok(value)
    }

    /// Fills the placeholders in a variable's text, if its origin makes it a template.
    pub fn expand(&self, origin: Origin, text: &'a str, chain: &[&str]) -> Result<Cow<'a, str>, FillError> {
        self.spend(text.len())?;
        if !origin.makes_template(text) {
            let left = self.variables.unfilled.iter().filter(|name| text.contains(&placeholder(name)));
            self.missing.borrow_mut().extend(left.cloned());
            return Ok(text.into());
        }
        let lookup = |slot: &Slot| {
            if origin != Origin::Prompt {
                return self.value_or_placeholder(slot, chain);
            }
            let as_text = || slot.default.is_none().then(|| placeholder(&slot.name).into());
            Ok(self.value(slot, chain)?.or_else(as_text))
        };
        Ok(self.parse(text, chain)?.fill(&lookup, self.variables.size_limit)?.into())
    }

    /// Parses `text`, with a connector's defaults and any fragments written into it.
    pub fn parse(&self, text: &str, chain: &[&str]) -> Result<Template, FillError> {
        let mut pieces = Vec::new();
        for piece in Template::parse(text).pieces {
            let found = piece.as_slot().and_then(|slot| Some((slot, self.find(&slot.name, chain)?)));
            match found {
                Some((slot, (Origin::ConnectorDefault, more))) => {
                    self.spend(more.len())?;
                    pieces.extend(self.parse(more, &[chain, &[&slot.name]].concat())?.pieces);
                }
                Some((_, (Origin::Fragment, json))) if self.purpose == Purpose::ConnectorBody => {
                    self.spend(json.len())?;
                    pieces.push(Piece::Literal(json.to_owned()));
                }
                _ => pieces.push(piece),
            }
        }
        Ok(Template::joining(pieces))
    }

    fn find(&self, name: &str, chain: &[&str]) -> Option<(Origin, &'a str)> {
        let is_circular = chain.contains(&name) || chain.len() >= LONGEST_CHAIN;
        self.variables.candidates(name).find(|(origin, text)| {
            let is_absent = self.purpose == Purpose::Tool && *text == "null";
            !(is_absent || (is_circular && origin.makes_template(text)))
        })
    }

    fn spend(&self, bytes: usize) -> Result<(), FillError> {
        let left = self.budget.get().checked_sub(bytes);
        self.budget.set(left.ok_or(FillError::TooLarge(self.variables.size_limit))?);
        Ok(())
    }
}

fn placeholder(name: &str) -> String {
    format!("${{parameters.{name}}}")
}
