//! `output_processors`: a chain of small transformations of a tool's output. One that does not fit
//! its input passes it on unchanged.

mod condition;
mod pattern;
mod settings;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::Cell;

use condition::Condition;
use pattern::Pattern;
use serde_json::Value;

use super::json;
use super::jsonpath::{Destination, JsonPath};
use crate::core::limits;

pub struct Chain(Vec<Processor>);

enum Processor {
    ToString { escape: bool },
    Replace { pattern: Pattern, replacement: String, all: bool },
    Capture { pattern: Pattern, groups: Vec<usize> },
    Filter { path: JsonPath, default: Option<Value> },
    Extract { openers: &'static [char], default: Option<Value> },
    Remove(Vec<JsonPath>),
    Set { to: Destination, from: Option<JsonPath>, value: Option<Value> },
    ProcessAndSet { to: Destination, chain: Chain },
    ForEach { path: JsonPath, chain: Chain },
    Conditional { path: Option<JsonPath>, routes: Vec<(Condition, Chain)>, default: Option<Chain> },
}

/// What a chain may write in all, so that processors which copy cannot multiply their input.
struct Budget(Cell<usize>);

type Outcome<T = Value> = Result<T, &'static str>;

impl Budget {
    fn spend(&self, bytes: usize) -> Outcome<()> {
        self.0.set(
            self.0.get().checked_sub(bytes).ok_or("they grow the output by more than --max-template-size")?,
        );
        Ok(())
    }

    fn copy(&self, value: &Value) -> Outcome {
        self.spend(value.to_string().len())?;
        Ok(value.clone())
    }
}

/// Deeper values would overflow the stack of whatever walks them next.
fn require_shallow(value: Value) -> Outcome {
    let mut pending = vec![(&value, 0)];
    while let Some((node, depth)) = pending.pop() {
        match node {
            _ if depth > limits::DEEPEST => return Err("they nest the output more than 128 deep"),
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Object(members) => pending.extend(members.values().map(|member| (member, depth + 1))),
            _ => {}
        }
    }
    Ok(value)
}

impl Chain {
    pub fn run(&self, output: String) -> Outcome<String> {
        let budget = Budget(Cell::new(limits::get().template_size + output.len() * 8));
        Ok(into_text(self.apply(output.into(), &budget)?))
    }

    fn apply(&self, input: Value, budget: &Budget) -> Outcome {
        self.0.iter().try_fold(input, |value, processor| require_shallow(processor.apply(value, budget)?))
    }
}

fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => json::to_text(&other),
    }
}

/// Text that is JSON is read as such wherever a path is applied.
fn as_json(value: &Value) -> Cow<'_, Value> {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    parsed.filter(|json| json.is_object() || json.is_array()).map_or(Cow::Borrowed(value), Cow::Owned)
}

fn into_json(value: Value) -> Value {
    match as_json(&value) {
        Cow::Owned(parsed) => parsed,
        Cow::Borrowed(_) => value,
    }
}

fn read(path: &JsonPath, input: &Value) -> Option<Value> {
    path.select(&as_json(input)).ok().map(|selection| selection.to_value())
}

impl Processor {
    fn apply(&self, input: Value, budget: &Budget) -> Outcome {
        Ok(match self {
            Self::ToString { escape } => {
                let text = if *escape { escaped(&into_text(input)) } else { into_text(input) };
                budget.spend(text.len())?;
                text.into()
            }
            Self::Replace { pattern, replacement, all } => {
                pattern.replace(&into_text(input), replacement, *all, budget)?.into()
            }
            Self::Capture { pattern, groups } => {
                pattern.capture(&json::to_text(&input), groups, budget)?.unwrap_or(input)
            }
            Self::Filter { path, default } => match read(path, &input) {
                Some(part) => budget.copy(&part)?,
                None => default.clone().unwrap_or(input),
            },
            Self::Extract { openers, default } => {
                let Some(text) = input.as_str() else { return Ok(input) };
                let first = text.find(*openers).and_then(|start| {
                    serde_json::Deserializer::from_str(&text[start..]).into_iter().next()?.ok()
                });
                first.or_else(|| default.clone()).unwrap_or(input)
            }
            Self::Remove(paths) => {
                let mut document = into_json(input);
                paths.iter().for_each(|path| path.remove(&mut document));
                document
            }
            Self::Set { to, from, value } => {
                match from.as_ref().and_then(|path| read(path, &input)).or_else(|| value.clone()) {
                    Some(value) => set(to, input, &value, budget)?,
                    None => input,
                }
            }
            Self::ProcessAndSet { to, chain } => {
                let value = chain.apply(budget.copy(&input)?, budget)?;
                set(to, input, &value, budget)?
            }
            Self::ForEach { path, chain } => {
                let mut document = into_json(input);
                path.edit(&mut document, |node| {
                    node.as_array_mut()
                        .into_iter()
                        .flatten()
                        .try_for_each(|item| chain.apply(item.take(), budget).map(|new| *item = new))
                })?;
                document
            }
            Self::Conditional { path, routes, default } => {
                let subject = path
                    .as_ref()
                    .map_or_else(|| input.clone(), |path| read(path, &input).unwrap_or_default());
                let route =
                    routes.iter().find(|(condition, _)| condition.holds(&subject)).map(|(_, chain)| chain);
                match route.or(default.as_ref()) {
                    Some(chain) => chain.apply(input, budget)?,
                    None => input,
                }
            }
        })
    }
}

fn set(to: &Destination, input: Value, value: &Value, budget: &Budget) -> Outcome {
    let mut document = into_json(input);
    to.set(&mut document, || budget.copy(value))?;
    Ok(document)
}

/// Upstream's JSON escaping, which also escapes `/` and all that is not printable ASCII.
fn escaped(text: &str) -> String {
    let quoted = json::quote(text);
    let mut out = String::new();
    for character in quoted[1..quoted.len() - 1].chars() {
        match character {
            '/' => out.push_str("\\/"),
            ' '..='~' => out.push(character),
            _ => out.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}"))),
        }
    }
    out
}
