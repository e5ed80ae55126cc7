//! Reads a Jayway path into segments written in RFC 9535.

use super::function::Function;
use super::{Ending, predicate};
use crate::expr::json::quote;

const MAX_LENGTH: usize = 4096;

#[derive(Debug)]
pub enum Segment {
    Definite(String),
    Indefinite(String),
    Filter(String),
    DeepFilter(String),
}

impl Segment {
    pub fn as_rfc(&self) -> &str {
        let (Self::Definite(text) | Self::Indefinite(text) | Self::Filter(text) | Self::DeepFilter(text)) =
            self;
        text
    }
}

/// The text that is still to be read.
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn eat(&mut self, token: &str) -> bool {
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    /// Skips white space, then takes `token` if it comes next.
    pub fn eat_spaced(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.eat(token)
    }

    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat_spaced(token) { Ok(()) } else { Err(self.unexpected(token)) }
    }

    pub fn unexpected(&self, expected: &str) -> String {
        match self.0 {
            "" => format!("expected {expected} at the end"),
            rest => format!("expected {expected} at [{rest}]"),
        }
    }

    pub fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(stop).unwrap_or(self.0.len()));
        taken
    }

    /// A string in single or double quotes, if one comes next.
    pub fn string(&mut self) -> Result<Option<String>, String> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat_spaced(quote)) else {
            return Ok(None);
        };
        let raw = self.delimited(quote)?;
        json5::from_str(&format!("{quote}{raw}{quote}"))
            .map(Some)
            .map_err(|_| format!("cannot read the string {raw}"))
    }

    /// Everything up to the next `end` that has no backslash before it.
    pub fn delimited(&mut self, end: &str) -> Result<&'a str, String> {
        let mut escaped = false;
        let closing = self.0.char_indices().find(|(_, character)| {
            let closes = !escaped && end.starts_with(*character);
            escaped = !escaped && *character == '\\';
            closes
        });
        let (position, _) = closing.ok_or_else(|| format!("a {end} is never closed"))?;
        let inside = &self.0[..position];
        self.0 = &self.0[position + end.len()..];
        Ok(inside)
    }
}

pub fn parse(text: &str) -> Result<(Vec<Segment>, Ending), String> {
    let text = text.trim();
    if text.len() > MAX_LENGTH {
        return Err(format!("a path may have at most {MAX_LENGTH} characters"));
    }
    if text.contains("${") {
        return Err("a path cannot hold placeholders".to_owned());
    }
    let aggregate = ["sum", "min", "max", "avg"].into_iter().find_map(|name| {
        let inner = text.strip_prefix("$.")?.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?;
        inner.trim_start().starts_with('$').then_some((name, inner.trim()))
    });
    let path = aggregate.map_or(text, |(_, inner)| inner);
    let rooted = match path.strip_prefix(['$', '@']) {
        Some(rest) if rest.is_empty() || rest.starts_with(['.', '[']) => rest.to_owned(),
        _ if path.starts_with('$') => return Err("expected . or [ after $".to_owned()),
        _ => format!(".{path}"),
    };
    let mut cursor = Cursor(&rooted);
    let (segments, ending) = segments(&mut cursor, false)?;
    match (aggregate, ending) {
        _ if !cursor.0.is_empty() => {
            Err(cursor.unexpected("the end of the path (write ['a b'] for a name with odd characters)"))
        }
        (Some((name, _)), Ending::Nodes) => Ok((segments, Ending::Aggregate(Function::parse(name, "")?))),
        (Some((name, _)), _) => Err(format!("{name}() takes a plain path")),
        (None, ending) => Ok((segments, ending)),
    }
}

/// Reads segments for as long as there are any.
pub fn segments(cursor: &mut Cursor, in_filter: bool) -> Result<(Vec<Segment>, Ending), String> {
    let mut segments = Vec::new();
    loop {
        let deep = cursor.eat("..");
        let dotted = deep || cursor.eat(".");
        let (selector, definite) = if cursor.eat("[") {
            match bracket(cursor, in_filter)? {
                Bracket::Selector(selector, definite) => (selector, definite),
                Bracket::Filter(test) => {
                    let filter = format!("[?{test}]");
                    segments.push(if deep { Segment::DeepFilter(filter) } else { Segment::Filter(filter) });
                    continue;
                }
                Bracket::Names(_) if deep => {
                    return Err("several names after .. are not supported".to_owned());
                }
                // Only at the end of a path do several names make an object.
                Bracket::Names(names) if cursor.0.starts_with(['.', '[']) => {
                    (names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(","), false)
                }
                Bracket::Names(names) => return Ok((segments, Ending::Members(names))),
            }
        } else if !dotted {
            return Ok((segments, Ending::Nodes));
        } else if cursor.eat("*") {
            ("*".to_owned(), false)
        } else {
            let stops = if in_filter { ".[]()=!<>&|," } else { ".[]()" };
            let name = cursor.take_until(|character| character.is_whitespace() || stops.contains(character));
            if name.is_empty() {
                return Err(cursor.unexpected("a name"));
            }
            if cursor.eat("(") {
                let function = Function::parse(name, cursor.delimited(")")?)?;
                // Jayway gathers the matches of `..` for some functions and not for others.
                if deep || segments.iter().any(|segment| segment.as_rfc().starts_with("..")) {
                    return Err(format!(
                        "{name}() after .. is not supported; write $.sum($..a) to add up matches"
                    ));
                }
                return Ok((segments, Ending::Function(function)));
            }
            (quote(name), true)
        };
        segments.push(match (deep, definite) {
            (true, _) => Segment::Indefinite(format!("..[{selector}]")),
            (false, true) => Segment::Definite(format!("[{selector}]")),
            (false, false) => Segment::Indefinite(format!("[{selector}]")),
        });
    }
}

enum Bracket {
    /// An RFC selector, and whether it picks at most one node.
    Selector(String, bool),
    Names(Vec<String>),
    Filter(String),
}

fn bracket(cursor: &mut Cursor, in_filter: bool) -> Result<Bracket, String> {
    let inside = if cursor.eat_spaced("?") {
        if in_filter {
            return Err("a filter inside a filter is not supported".to_owned());
        }
        Bracket::Filter(predicate::translate(cursor)?)
    } else if cursor.eat("*") {
        Bracket::Selector("*".to_owned(), false)
    } else if let Some(first) = cursor.string()? {
        let mut names = vec![first];
        while cursor.eat_spaced(",") {
            names.push(cursor.string()?.ok_or_else(|| cursor.unexpected("a quoted name"))?);
        }
        if let [name] = &names[..] { Bracket::Selector(quote(name), true) } else { Bracket::Names(names) }
    } else {
        let positions = cursor.take_until(|character| !"0123456789-,: ".contains(character)).replace(' ', "");
        if positions.is_empty() {
            return Err(cursor.unexpected("a position, a quoted name, * or a filter"));
        }
        if positions.matches(':').count() > 1 {
            return Err("a slice cannot have a step".to_owned());
        }
        let definite = !positions.contains([',', ':']);
        Bracket::Selector(positions, definite)
    };
    cursor.expect("]")?;
    Ok(inside)
}
