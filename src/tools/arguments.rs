//! The values that one call of a tool can see.

use std::borrow::Cow;

use indexmap::IndexSet;

use crate::expr::parameters::{Parameters, is_blank};
use crate::expr::template::{Expansion, FillError, Origin, Purpose, Slot, Variables};

/// The parameters that a run is asked with.
#[derive(Default)]
pub struct RunParameters {
    pub values: Parameters,
    /// The placeholders that an outer agent left unfilled in the values.
    pub unfilled: IndexSet<String>,
    /// What the values would be without any model's choices. This is `None` if no model had a hand in them.
    pub without_model: Option<Parameters>,
    /// The values that a form's fields gave. They fill what a step leaves open, and overrule nothing.
    pub from_fields: IndexSet<String>,
}

impl From<Parameters> for RunParameters {
    fn from(values: Parameters) -> Self {
        Self { values, ..Self::default() }
    }
}

pub struct Arguments<'a> {
    pub variables: Variables<'a>,
    /// What the arguments would be without any model's choices. This is `None` if no model had a hand in them.
    pub without_model: Option<Box<Arguments<'a>>>,
    /// The value of a placeholder that has no other. Only arguments without a model's choices have
    /// one, so that a request can be put together from them and compared with the real one.
    pub stand_in: Option<String>,
    /// The names whose values came from a form's fields, which they still do for an inner agent.
    pub from_fields: IndexSet<String>,
    hidden: Vec<&'static str>,
}

impl<'a> From<Variables<'a>> for Arguments<'a> {
    fn from(variables: Variables<'a>) -> Self {
        Self {
            variables,
            without_model: None,
            stand_in: None,
            from_fields: IndexSet::new(),
            hidden: Vec::new(),
        }
    }
}

impl<'a> Arguments<'a> {
    /// Returns arguments that are all plain values.
    pub fn of_values(values: Parameters, size_limit: usize) -> Self {
        let mut variables = Variables::new(size_limit);
        variables.push(Origin::Caller, Cow::Owned(values));
        variables.into()
    }

    /// Returns the same arguments with some parameters hidden. They can still fill placeholders.
    pub fn hiding(&self, names: impl IntoIterator<Item = &'static str>) -> Arguments<'_> {
        Arguments {
            hidden: self.hidden.iter().copied().chain(names).collect(),
            from_fields: self.from_fields.clone(),
            ..self.variables.borrowed().into()
        }
    }

    /// Returns the same arguments, in which a model overrules the author only for the `inputs` and the question.
    pub fn keeping_set_up(&self, inputs: &[&str]) -> Arguments<'_> {
        let mut variables = self.variables.borrowed();
        for name in self.names().filter(|name| !inputs.contains(name) && *name != "question") {
            let is_models = self.winner(name).is_some_and(|(origin, _)| origin == Origin::Model);
            let authors = self.variables.candidates(name).find(|(origin, _)| *origin == Origin::Author);
            if let Some((origin, value)) = authors.filter(|_| is_models && name != "input") {
                variables.set(origin, name, value);
            }
        }
        let without_model = self.without_model.as_ref().map(|arguments| Box::new(arguments.hiding([])));
        Arguments { without_model, hidden: self.hidden.clone(), ..variables.into() }
    }

    /// Returns the value that the tool gets for a parameter, and its origin.
    pub fn winner(&self, name: &str) -> Option<(Origin, &str)> {
        if self.hidden.contains(&name) {
            return None;
        }
        let visible =
            || self.variables.candidates(name).filter(|(origin, _)| *origin != Origin::AgentDefault);
        // A form's empty field must not lift a filter that the author registered.
        visible().find(|(_, value)| !is_blank(value)).or_else(|| visible().next())
    }

    /// Returns a parameter exactly as it was written.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.winner(name).map(|(_, value)| value)
    }

    /// Returns the name of every parameter. One that several layers give is named several times.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.variables.layers().flat_map(|(_, values)| values.keys());
        names.map(String::as_str).filter(|name| self.winner(name).is_some())
    }

    /// Whether a parameter's value is not known until its placeholders are filled.
    pub fn is_template(&self, name: &str) -> bool {
        self.winner(name).is_some_and(|(origin, value)| origin.makes_template(value))
    }

    /// Returns a parameter with its placeholders filled. One that is left unfilled is an error,
    /// because a search for its text would find nothing.
    pub fn filled(&self, name: &str) -> Result<Option<Cow<'_, str>>, FillError> {
        let Some((origin, text)) = self.winner(name) else { return Ok(None) };
        let expansion = Expansion::new(&self.variables, Purpose::Tool);
        let value = expansion.expand(origin, text, &[name])?;
        expansion.require_filled().map(|()| Some(value))
    }

    /// Returns the value for a placeholder in a request.
    pub fn lookup(&self, slot: &Slot) -> Result<Option<Cow<'_, str>>, FillError> {
        let expansion = Expansion::new(&self.variables, Purpose::Tool);
        let value = expansion.value(slot, &[])?;
        let is_filled = expansion.require_filled();
        match &self.stand_in {
            Some(stand_in) if is_filled.is_err() || (value.is_none() && slot.default.is_none()) => {
                Ok(Some(stand_in.into()))
            }
            _ => is_filled.map(|()| value),
        }
    }

    /// Returns the `wanted` parameters for an inner agent, to which they are all plain values.
    pub fn hand_over(&self, wanted: &dyn Fn(&Arguments, &str) -> bool) -> Result<RunParameters, FillError> {
        let expansion = Expansion::new(&self.variables, Purpose::Tool);
        let mut values = Parameters::new();
        for name in self.names().filter(|name| wanted(self, name)) {
            let Some((origin, text)) = self.winner(name) else { continue };
            // Only filling a template counts against the limit on its size.
            let value = if origin.makes_template(text) {
                expansion.expand(origin, text, &[name])?
            } else {
                text.into()
            };
            values.insert(name.to_owned(), value.into_owned());
        }
        // A placeholder without a value is an error only if an inner tool reads it.
        let mut unfilled = expansion.into_missing();
        unfilled.extend(self.variables.unfilled.iter().cloned());
        let without_model =
            self.without_model.as_ref().map(|arguments| arguments.hand_over(wanted)).transpose()?;
        Ok(RunParameters {
            values,
            unfilled,
            from_fields: self.from_fields.clone(),
            without_model: without_model.map(|parameters| parameters.values),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1 << 20;

    fn layered(layers: &[(Origin, &[(&str, &str)])]) -> Arguments<'static> {
        let mut variables = Variables::new(LIMIT);
        for (origin, pairs) in layers {
            for (name, value) in *pairs {
                variables.set(*origin, name, *value);
            }
        }
        variables.into()
    }

    #[test]
    fn registered_templates_chain_but_given_values_stay_text() {
        let arguments = layered(&[
            (Origin::AgentDefault, &[("team", "ops")]),
            (Origin::Author, &[("a", "${parameters.b}/${parameters.team}"), ("b", "<${parameters.c}>")]),
            (Origin::Caller, &[("c", "${parameters.team}")]),
        ]);
        assert_eq!(arguments.filled("a").unwrap().unwrap(), "<${parameters.team}>/ops");
        assert_eq!(arguments.raw("team"), None);
    }

    #[test]
    fn a_template_cannot_fill_itself() {
        let arguments =
            layered(&[(Origin::Author, &[("size", "${parameters.size:-5}"), ("a", "${parameters.a}")])]);
        assert_eq!(arguments.filled("size").unwrap().unwrap(), "5");
        assert_eq!(arguments.filled("a"), Err(FillError::Unfilled("a".into())));
    }

    #[test]
    fn templates_of_templates_cannot_multiply_without_end() {
        let mut variables = Variables::new(LIMIT);
        for n in 0..12 {
            variables.set(Origin::Author, &n.to_string(), format!("${{parameters.{}}}", n + 1).repeat(50));
        }
        variables.set(Origin::Author, "12", "");
        assert_eq!(Arguments::from(variables).filled("0"), Err(FillError::TooLarge(LIMIT)));
    }
}
