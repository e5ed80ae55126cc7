//! The values that placeholders are filled from, in layers that each keep their origin.

use std::borrow::Cow;

use indexmap::IndexSet;

use crate::expr::parameters::Parameters;

/// Where a value came from, which decides whether its own placeholders are filled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// The author of a step or of an agent wrote it, so it is a template.
    Author,
    /// It is one of an agent's own parameters: a template that fills placeholders and reaches no tool.
    AgentDefault,
    /// It is one of a connector's own parameters, which is written into the template like more of its text.
    ConnectorDefault,
    /// The caller gave it, so it is only ever a value.
    Caller,
    /// The caller gave it as a model's prompt. It may refer to other values, and a placeholder
    /// that has no value is just more text.
    Prompt,
    /// It is an earlier step's output, so it is only ever a value.
    Step,
    /// A model chose it, so it is only ever a value.
    Model,
    /// It is JSON that goes into a request's body as it is.
    Fragment,
}

impl Origin {
    /// Whether `text` has placeholders that are filled when it is used.
    pub fn makes_template(self, text: &str) -> bool {
        let is_filled =
            matches!(self, Self::Author | Self::AgentDefault | Self::ConnectorDefault | Self::Prompt);
        is_filled && text.contains("${parameters.")
    }
}

#[derive(Clone)]
pub struct Variables<'a> {
    /// Later layers outrank earlier ones.
    layers: Vec<(Origin, Cow<'a, Parameters>)>,
    /// The placeholders that had no value earlier, and were left in these values as they were written.
    pub unfilled: IndexSet<String>,
    /// The most bytes that filling one template may read or write.
    pub size_limit: usize,
}

impl<'a> Variables<'a> {
    pub fn new(size_limit: usize) -> Self {
        Self { layers: Vec::new(), unfilled: IndexSet::new(), size_limit }
    }

    /// Adds a layer that outranks the earlier ones.
    pub fn push(&mut self, origin: Origin, values: Cow<'a, Parameters>) {
        if !values.is_empty() {
            self.layers.push((origin, values));
        }
    }

    /// Adds one value that outranks the earlier ones.
    pub fn set(&mut self, origin: Origin, name: &str, value: impl Into<String>) {
        match self.layers.last_mut() {
            Some((top, Cow::Owned(values))) if *top == origin => {
                values.insert(name.to_owned(), value.into());
            }
            _ => self.push(origin, Cow::Owned(Parameters::from([(name.to_owned(), value.into())]))),
        }
    }

    /// Adds a caller's parameters on their way to a model. Those named like a prompt may refer to the others.
    pub fn push_with_prompts(&mut self, values: &Parameters) {
        let (prompts, others) = values.clone().into_iter().partition(|(name, _)| name.contains("prompt"));
        self.push(Origin::Caller, Cow::Owned(others));
        self.push(Origin::Prompt, Cow::Owned(prompts));
    }

    pub fn remove(&mut self, name: &str) {
        for (_, values) in &mut self.layers {
            if values.contains_key(name) {
                values.to_mut().shift_remove(name);
            }
        }
    }

    /// Returns the same variables without copying their values.
    pub fn borrowed(&self) -> Variables<'_> {
        let layers = self.layers().map(|(origin, values)| (origin, Cow::Borrowed(values))).collect();
        Variables { layers, unfilled: self.unfilled.clone(), size_limit: self.size_limit }
    }

    /// Returns the same variables over a layer that every other outranks.
    pub fn over<'b>(&'b self, origin: Origin, values: &'b Parameters) -> Variables<'b> {
        let mut all = self.borrowed();
        all.layers.insert(0, (origin, Cow::Borrowed(values)));
        all
    }

    /// Returns every layer, the lowest first.
    pub fn layers(&self) -> impl Iterator<Item = (Origin, &Parameters)> {
        self.layers.iter().map(|(origin, values)| (*origin, &**values))
    }

    /// Returns every value that has this name, the highest ranking first.
    pub fn candidates(&self, name: &str) -> impl Iterator<Item = (Origin, &str)> {
        let layers = self.layers.iter().rev();
        layers.filter_map(move |(origin, values)| Some((*origin, values.get(name)?.as_str())))
    }

    /// Returns the highest ranking value as it was written.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.candidates(name).next().map(|(_, value)| value)
    }
}
