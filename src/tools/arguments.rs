//! The values that one run of a tool can see, kept in layers so that each keeps its origin.

use std::borrow::Cow;
use std::cell::Cell;

use crate::core::error::{Error, Result};
use crate::core::limits;
use crate::expr::fields::{Parameters, is_blank};
use crate::expr::template::{FillError, Slot, Template};

const MAX_TEMPLATE_CHAIN: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Written by the agent's author, so its placeholders are filled.
    Registered,
    /// From a caller or an earlier step, so it is only ever a value.
    Given,
    /// A value that a model chose, or had a hand in.
    Model,
    /// The agent's own parameters, which fill placeholders and reach no tool.
    Fallback,
}

/// The parameters that a run is asked with.
#[derive(Default)]
pub struct Given {
    pub parameters: Parameters,
    /// Placeholders that an outer agent left unfilled in them.
    pub unfilled: Vec<String>,
    /// Whether a model had a hand in them.
    pub from_model: bool,
}

impl From<Parameters> for Given {
    fn from(parameters: Parameters) -> Self {
        Self { parameters, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Arguments<'a> {
    /// Later layers win.
    layers: Vec<(Origin, Cow<'a, Parameters>)>,
    hidden: Vec<&'static str>,
    /// Placeholders of `input` that had no value and were left in its members.
    unfilled: Vec<String>,
}

impl From<FillError> for Error {
    fn from(error: FillError) -> Self {
        Self::invalid(format!("Cannot fill in the request: {error}"))
    }
}

impl<'a> Arguments<'a> {
    /// Adds a layer that outranks the earlier ones.
    pub fn push(&mut self, origin: Origin, values: Cow<'a, Parameters>) {
        if !values.is_empty() {
            self.layers.push((origin, values));
        }
    }

    pub fn inherit_unfilled(&mut self, given: &Given) {
        self.unfilled.extend(given.unfilled.iter().cloned());
    }

    /// The parameters for an inner agent, to which they are all plain values.
    pub fn hand_over(&self, wanted: impl Fn(&str) -> bool) -> Result<Given, FillError> {
        let mut given = Given {
            parameters: Parameters::new(),
            unfilled: self.unfilled.clone(),
            from_model: self.has_model_values(),
        };
        let budget = Cell::new(limits::get().template_size);
        for name in self.names().filter(|name| wanted(name)) {
            let Some((origin, raw)) = self.winner(name) else { continue };
            let value = match is_template(origin, raw).then(|| self.expand(origin, raw, &[name], &budget)) {
                Some(Ok(filled)) => filled.into_owned(),
                // It is an error only if an inner tool reads it.
                Some(Err(FillError::Unfilled(_))) => {
                    given.unfilled.extend(Template::parse(raw).slots().map(|slot| slot.name.clone()));
                    raw.to_owned()
                }
                Some(Err(error)) => return Err(error),
                None => raw.to_owned(),
            };
            given.parameters.insert(name.to_owned(), value);
        }
        Ok(given)
    }

    pub fn without(&self, names: impl IntoIterator<Item = &'static str>) -> Arguments<'_> {
        Arguments {
            layers: self.layers.iter().map(|(origin, values)| (*origin, Cow::Borrowed(&**values))).collect(),
            hidden: self.hidden.iter().copied().chain(names).collect(),
            unfilled: self.unfilled.clone(),
        }
    }

    pub fn has_model_values(&self) -> bool {
        self.layers.iter().any(|(origin, _)| *origin == Origin::Model)
    }

    pub(super) fn without_model_values(&self) -> Arguments<'_> {
        let mut trusted = self.without([]);
        trusted.layers.retain(|(origin, _)| *origin != Origin::Model);
        trusted
    }

    /// Every layer, the lowest first.
    pub(super) fn layers(&self) -> impl Iterator<Item = (Origin, &Parameters)> {
        self.layers.iter().map(|(origin, values)| (*origin, &**values))
    }

    pub(super) fn unfilled(&self) -> &[String] {
        &self.unfilled
    }

    fn candidates(&self, name: &str) -> impl Iterator<Item = (Origin, &str)> {
        self.layers
            .iter()
            .rev()
            .filter_map(move |(origin, values)| Some((*origin, values.get(name)?.as_str())))
    }

    fn winner(&self, name: &str) -> Option<(Origin, &str)> {
        let visible = || {
            self.candidates(name)
                .filter(|(origin, _)| *origin != Origin::Fallback && !self.hidden.contains(&name))
        };
        // A form's empty field must not lift a filter that the author registered.
        visible().find(|(_, value)| !is_blank(value)).or_else(|| visible().next())
    }

    /// A parameter exactly as it was written.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.winner(name).map(|(_, value)| value)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.layers.iter().flat_map(|(_, values)| values.keys());
        names.map(String::as_str).filter(|name| self.winner(name).is_some())
    }

    /// Whether a parameter's value is not known until placeholders are filled.
    pub fn is_template(&self, name: &str) -> bool {
        self.winner(name).is_some_and(|(origin, value)| is_template(origin, value))
    }

    /// A parameter with its placeholders filled. One left unfilled is an error, because searching
    /// for its text would find nothing.
    pub fn filled(&self, name: &str) -> Result<Option<Cow<'_, str>>, FillError> {
        match self.winner(name) {
            Some((origin, value)) => {
                self.expand(origin, value, &[name], &Cell::new(limits::get().template_size)).map(Some)
            }
            None => Ok(None),
        }
    }

    /// The value for a placeholder.
    pub fn lookup(&self, slot: &Slot) -> Result<Option<Cow<'_, str>>, FillError> {
        self.lookup_within(slot, &[], &Cell::new(limits::get().template_size))
    }

    /// Fills an `input` template, where upstream leaves a placeholder without a value in place.
    pub fn fill_input(&mut self, template: &Template) -> Result<String, FillError> {
        let (unfilled, budget) =
            (std::cell::RefCell::new(Vec::new()), Cell::new(limits::get().template_size));
        let text = template.fill(&|slot| {
            Ok(self.lookup_within(slot, &["input"], &budget)?.or_else(|| {
                slot.default.is_none().then(|| {
                    unfilled.borrow_mut().push(slot.name.clone());
                    placeholder(&slot.name).into()
                })
            }))
        })?;
        self.unfilled.extend(unfilled.into_inner());
        Ok(text)
    }

    /// `chain` holds the templates being filled, none of which can fill itself.
    fn lookup_within(
        &self,
        slot: &Slot,
        chain: &[&str],
        budget: &Cell<usize>,
    ) -> Result<Option<Cow<'_, str>>, FillError> {
        let circular = chain.contains(&slot.name.as_str()) || chain.len() >= MAX_TEMPLATE_CHAIN;
        // JSON's null arrives as text, and is no value: `DELETE /${index}` must not name an index `null`.
        let found = self
            .candidates(&slot.name)
            .find(|(origin, value)| *value != "null" && !(circular && is_template(*origin, value)));
        found
            .map(|(origin, value)| self.expand(origin, value, &[chain, &[&slot.name]].concat(), budget))
            .transpose()
    }

    fn expand<'v>(
        &self,
        origin: Origin,
        value: &'v str,
        chain: &[&str],
        budget: &Cell<usize>,
    ) -> Result<Cow<'v, str>, FillError> {
        // Shared by the whole expansion, so that templates of templates cannot multiply the work.
        budget.set(budget.get().checked_sub(value.len()).ok_or(FillError::TooLarge)?);
        if is_template(origin, value) {
            return Template::parse(value)
                .fill(&|slot| self.lookup_within(slot, chain, budget))
                .map(Cow::Owned);
        }
        if !self.unfilled.is_empty() {
            let left = Template::parse(value);
            if let Some(slot) = left.slots().find(|slot| self.unfilled.contains(&slot.name)) {
                return Err(FillError::Unfilled(slot.name.clone()));
            }
        }
        Ok(value.into())
    }
}

fn is_template(origin: Origin, value: &str) -> bool {
    matches!(origin, Origin::Registered | Origin::Fallback) && value.contains("${parameters.")
}

fn placeholder(name: &str) -> String {
    format!("${{parameters.{name}}}")
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn layered(layers: &[(Origin, &[(&str, &str)])]) -> Arguments<'static> {
        let mut arguments = Arguments::default();
        for (origin, pairs) in layers {
            arguments.push(
                *origin,
                Cow::Owned(pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()),
            );
        }
        arguments
    }

    #[test]
    fn registered_templates_chain_but_given_values_stay_text() {
        let arguments = layered(&[
            (Origin::Fallback, &[("team", "ops")]),
            (Origin::Registered, &[("a", "${parameters.b}/${parameters.team}"), ("b", "<${parameters.c}>")]),
            (Origin::Given, &[("c", "${parameters.team}")]),
        ]);
        assert_eq!(arguments.filled("a").unwrap().unwrap(), "<${parameters.team}>/ops");
        assert_eq!(arguments.raw("team"), None);
    }

    #[test]
    fn a_template_cannot_fill_itself() {
        let arguments =
            layered(&[(Origin::Registered, &[("size", "${parameters.size:-5}"), ("a", "${parameters.a}")])]);
        assert_eq!(arguments.filled("size").unwrap().unwrap(), "5");
        assert_eq!(arguments.filled("a"), Err(FillError::Unfilled("a".into())));
    }

    #[test]
    fn templates_of_templates_cannot_multiply_without_end() {
        let mut values: Parameters =
            (0..12).map(|n| (n.to_string(), placeholder(&(n + 1).to_string()).repeat(50))).collect();
        values.insert("12".into(), String::new());
        let mut arguments = Arguments::default();
        arguments.push(Origin::Registered, Cow::Owned(values));
        assert_eq!(arguments.filled("0"), Err(FillError::TooLarge));
    }
}
