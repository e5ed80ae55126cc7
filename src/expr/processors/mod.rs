//! `output_processors`: a chain of small transformations of a tool's output. One that does not fit
//! its input passes it on unchanged.
//!
//! Processors work on text and build no tree. Each is given the `room` that it may fill, which is
//! what the processors around it have left, so copying cannot multiply the input without end.

mod condition;
mod data;
mod replacement;
mod settings;
#[cfg(test)]
mod tests;

pub use condition::Condition;
use data::Data;
use replacement::Replacement;

use super::json::{self, Printer, RawJson, Style};
use super::jsonpath::{Destination, JsonPath, Miss};
use super::pattern::Pattern;
use crate::core::error::{Error, Result};
use crate::core::limits::{DEEPEST, Limits};
use crate::core::memory::Charge;
use crate::core::work::Stop;

pub struct Chain(Vec<Processor>);

enum Processor {
    ToString { escape: bool },
    Replace { pattern: Pattern, replacement: Replacement, all: bool },
    Capture { pattern: Pattern, groups: Vec<usize> },
    Filter { path: JsonPath, default: Option<Data<'static>> },
    Extract { openers: &'static [char], default: Option<Data<'static>> },
    Remove(JsonPath),
    Set { to: Destination, from: Option<JsonPath>, value: Option<Data<'static>> },
    ProcessAndSet { to: Destination, chain: Chain },
    ForEach { path: JsonPath, chain: Chain },
    Conditional { path: Option<JsonPath>, routes: Vec<(Condition, Chain)>, default: Option<Chain> },
}

impl Chain {
    /// Returns the processed text. It may be twice as large as the input, or as large as a template.
    pub fn run(&self, input: &str, limits: &Limits, stop: &Stop) -> Result<String> {
        let room = limits.template_size.saturating_mul(2).max(3 * input.len());
        let result = self.apply(&Data::string(input), room, stop)?.unwrap_or(Data::string(input));
        let text = result.into_text(room)?;
        if text.len() > limits.template_size.max(2 * input.len()) {
            return Err(json::too_large());
        }
        Ok(text.into_owned())
    }

    /// Returns `None` if no processor changed the input.
    fn apply<'a>(&'a self, input: &Data, room: usize, stop: &Stop) -> Result<Option<Data<'a>>> {
        let mut latest: Option<Data> = None;
        for processor in &self.0 {
            stop.check()?;
            let held = latest.as_ref().map_or(0, Data::own_size);
            let _charge = Charge::now(held)?;
            if let Some(changed) =
                processor.apply(latest.as_ref().unwrap_or(input), left_of(room, held)?, stop)?
            {
                latest = Some(changed);
            }
        }
        Ok(latest)
    }
}

impl Processor {
    /// Returns `None` if the input passes on unchanged.
    fn apply<'a>(&'a self, input: &Data, room: usize, stop: &Stop) -> Result<Option<Data<'a>>> {
        match self {
            Self::ToString { escape: false } if input.as_string().is_some() => Ok(None),
            Self::ToString { escape } => {
                let text = input.borrowed().into_text(room)?;
                let mut out = Printer::new(Style::JAVA, room);
                if *escape {
                    push_as_ascii(&text, &mut out);
                } else {
                    out.push(&text);
                }
                Ok(Some(Data::string(out.finish()?)))
            }
            Self::Replace { pattern, replacement, all } => {
                let text = input.borrowed().into_text(room)?;
                let mut out = Printer::new(Style::JAVA, room);
                let mut copied = 0;
                pattern.for_each_match(&text, if *all { usize::MAX } else { 1 }, stop, |groups| {
                    out.push(text.get(copied..groups.range().start).unwrap_or_default());
                    replacement.print(&groups, &mut out);
                    copied = groups.range().end;
                    out.check().and(stop.check())
                })?;
                out.push(text.get(copied..).unwrap_or_default());
                Ok(Some(Data::string(out.finish()?)))
            }
            Self::Capture { pattern, groups } => capture(pattern, groups, input, room, stop),
            Self::Filter { path, default } => {
                Ok(select(path, input, room, stop)?.or(default.as_ref().map(Data::borrowed)))
            }
            Self::Extract { openers, default } => {
                let Some(text) = input.as_string() else { return Ok(None) };
                let Some(found) = text.find(*openers).and_then(|start| RawJson::parse_start(&text[start..]))
                else {
                    return Ok(default.as_ref().map(Data::borrowed));
                };
                let print = |out: &mut Printer| {
                    out.push_json(found);
                    Ok(())
                };
                Data::printed(room, print).map(Some)
            }
            Self::Remove(path) => rewrite(input, room, |root, out| path.remove(root, out, stop)),
            Self::Set { to, from, value } => {
                let selected = match from {
                    Some(path) => select(path, input, room, stop)?,
                    None => None,
                };
                match selected.or(value.as_ref().map(Data::borrowed)) {
                    Some(value) => set(to, &value, input, room, stop),
                    None => Ok(None),
                }
            }
            Self::ProcessAndSet { to, chain } => {
                let value = chain.apply(input, room, stop)?.unwrap_or(input.borrowed());
                set(to, &value, input, room, stop)
            }
            Self::ForEach { path, chain } => rewrite(input, room, |root, out| {
                path.replace(root, out, stop, &mut |node, out| process_elements(chain, node, out, stop))
            }),
            Self::Conditional { path, routes, default } => {
                let route = choose_route(path.as_ref(), routes, input, room, stop)?;
                match route.or(default.as_ref()) {
                    Some(chain) => chain.apply(input, room, stop),
                    None => Ok(None),
                }
            }
        }
    }
}

fn left_of(room: usize, held: usize) -> Result<usize> {
    room.checked_sub(held).ok_or_else(json::too_large)
}

/// Returns `None` if the path selects nothing.
fn select(path: &JsonPath, input: &Data, room: usize, stop: &Stop) -> Result<Option<Data<'static>>> {
    input.as_document(room, |root, room| {
        match path.select_into(root, Printer::new(Style::JAVA, room), stop) {
            Ok(selection) => Ok(Some(Data::of_selection(selection))),
            Err(Miss::Aborted(error)) => Err(error),
            Err(Miss::NoSuchPath | Miss::WrongType(_)) => Ok(None),
        }
    })
}

fn rewrite(
    input: &Data,
    room: usize,
    print: impl FnOnce(RawJson, &mut Printer) -> Result<()>,
) -> Result<Option<Data<'static>>> {
    input.as_document(room, |root, room| Data::printed(room, |out| print(root, out))).map(Some)
}

fn set(
    to: &Destination,
    value: &Data,
    input: &Data,
    room: usize,
    stop: &Stop,
) -> Result<Option<Data<'static>>> {
    rewrite(input, left_of(room, value.own_size())?, |root, out| {
        to.set(root, out, stop, |out| value.print(out))?;
        // Whatever parses the output next would refuse it.
        if json::depth(out.text()) > DEEPEST {
            return Err(Error::invalid(format!("they nest the output more than {DEEPEST} deep")));
        }
        Ok(())
    })
}

/// One group gives a string, and several give a list.
fn capture(
    pattern: &Pattern,
    wanted: &[usize],
    input: &Data,
    room: usize,
    stop: &Stop,
) -> Result<Option<Data<'static>>> {
    let mut captured = None;
    pattern.for_each_match(&input.borrowed().into_text(room)?, 1, stop, |groups| {
        let group = |number: &usize| groups.numbered(*number).map_or(Data::NULL, Data::string);
        captured = Some(match wanted {
            [only] => groups.numbered(*only).map_or(Data::NULL, |text| Data::string(text.to_owned())),
            several => Data::printed(room, |out| {
                out.push("[");
                for number in several {
                    out.separate();
                    group(number).print(out);
                    out.check()?;
                }
                out.push("]");
                Ok(())
            })?,
        });
        Ok(())
    })?;
    Ok(captured)
}

fn process_elements(chain: &Chain, node: RawJson, out: &mut Printer, stop: &Stop) -> Result<()> {
    if !node.is_array() {
        out.push_json(node);
        return Ok(());
    }
    out.push("[");
    for element in node.elements().map(Data::of_node) {
        let processed = chain.apply(&element, left_of(out.room(), element.own_size())?, stop)?;
        out.separate();
        processed.as_ref().unwrap_or(&element).print(out);
        out.check()?;
    }
    out.push("]");
    Ok(())
}

fn choose_route<'a>(
    path: Option<&JsonPath>,
    routes: &'a [(Condition, Chain)],
    input: &Data,
    room: usize,
    stop: &Stop,
) -> Result<Option<&'a Chain>> {
    let subject = match path {
        Some(path) => select(path, input, room, stop)?.unwrap_or(Data::NULL),
        None => input.borrowed(),
    };
    let text = if subject.is_present() { Some(subject.into_text(room)?) } else { None };
    for (condition, chain) in routes {
        if condition.holds(text.as_deref(), stop)? {
            return Ok(Some(chain));
        }
    }
    Ok(None)
}

/// Escapes text for JSON as upstream does, which also escapes `/` and all that is not printable ASCII.
fn push_as_ascii(text: &str, out: &mut Printer) {
    for character in text.chars() {
        match (character, json::short_escape(character)) {
            (_, Some(escape)) => out.push(escape),
            ('/', _) => out.push("\\/"),
            (' '..='~', _) => out.push(character.encode_utf8(&mut [0; 4])),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    out.push(&format!("\\u{unit:04X}"));
                }
            }
        }
    }
}
