//! Text with `${parameters.name}` placeholders. A value is escaped for the place where it lands
//! and is never read as a template itself.

mod expansion;
mod variables;

use std::borrow::Cow;

pub use expansion::{Expansion, Purpose};
pub use variables::{Origin, Variables};

use super::json;
use crate::core::error::Error;
use crate::core::limits;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FillError {
    #[error("the placeholder [{0}] has no value: add \"{0}\", other than null, to the request's parameters")]
    Unfilled(String),
    #[error("a template grew beyond {} (--max-template-size)", limits::size(*.0))]
    TooLarge(usize),
    #[error("the value [{value}] cannot be a segment of a path, so the placeholder [{name}] needs another")]
    UnsafeSegment { name: String, value: String },
}

impl From<FillError> for Error {
    fn from(error: FillError) -> Self {
        Self::invalid(format!("Cannot fill in the request: {error}"))
    }
}

/// Gives each placeholder's value.
pub type Lookup<'a, 'v> = &'a dyn Fn(&Slot) -> Result<Option<Cow<'v, str>>, FillError>;

#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    pub name: String,
    pub default: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Literal(String),
    Slot(Slot),
}

impl Piece {
    pub fn as_slot(&self) -> Option<&Slot> {
        match self {
            Self::Slot(slot) => Some(slot),
            Self::Literal(_) => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Template {
    pub pieces: Vec<Piece>,
}

impl Template {
    /// Reads `${parameters.name}` and `${parameters.name:-default}`; `$${` is a literal `${`.
    pub fn parse(text: &str) -> Self {
        Self::parse_with(text, "${parameters.")
    }

    /// Also reads a bare `${name}`.
    pub fn parse_with_bare_names(text: &str) -> Self {
        Self::parse_with(text, "${")
    }

    fn parse_with(mut rest: &str, opener: &str) -> Self {
        let mut pieces = Vec::new();
        let mut literal = String::new();
        while let Some((before, after)) = rest.split_once(opener) {
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, opener]);
                rest = after;
                continue;
            }
            let Some((inside, after)) = after.split_once('}') else { break };
            let inside =
                if opener == "${" { inside.strip_prefix("parameters.").unwrap_or(inside) } else { inside };
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            pieces.push(Piece::Literal(std::mem::take(&mut literal) + before));
            pieces.push(Piece::Slot(Slot { name: name.to_owned(), default: default.map(str::to_owned) }));
            rest = after;
        }
        pieces.push(Piece::Literal(literal + rest));
        Self { pieces }
    }

    /// Returns a template of these pieces, with literals that touch made into one.
    pub fn joining(parts: Vec<Piece>) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        for part in parts {
            match (pieces.last_mut(), part) {
                (Some(Piece::Literal(text)), Piece::Literal(more)) => text.push_str(&more),
                (_, part) => pieces.push(part),
            }
        }
        Self { pieces }
    }

    pub fn into_pieces(self) -> Vec<Piece> {
        self.pieces
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.pieces.iter().filter_map(Piece::as_slot)
    }

    /// Fills as JSON if the template opens like an object or an array, and as plain text otherwise.
    pub fn fill(&self, lookup: Lookup, size_limit: usize) -> Result<String, FillError> {
        match self.pieces.first() {
            Some(Piece::Literal(start)) if opens_like_json(start) => self.fill_json(lookup, size_limit),
            _ => self.fill_text(lookup, size_limit),
        }
    }

    pub fn fill_text(&self, lookup: Lookup, size_limit: usize) -> Result<String, FillError> {
        self.fill_with(lookup, size_limit, |_, _, value, out| out.push_str(value))
    }

    /// Inside a string a value becomes part of that string. Elsewhere it becomes exactly one JSON
    /// value: itself if it is one, and a string if not.
    pub fn fill_json(&self, lookup: Lookup, size_limit: usize) -> Result<String, FillError> {
        self.fill_with(lookup, size_limit, |escaping, open_quote, value, out| match open_quote {
            None => out.push_str(&json::compact(value).unwrap_or_else(|| json::quote(value))),
            Some(quote) => {
                // A stray backslash in the template would swallow the value's first character.
                if escaping {
                    out.push('\\');
                }
                let quoted = json::quote(value);
                let escaped = &quoted[1..quoted.len() - 1];
                out.push_str(&if quote == '\'' {
                    escaped.replace('\'', "\\u0027")
                } else {
                    escaped.to_owned()
                });
            }
        })
    }

    fn fill_with(
        &self,
        lookup: Lookup,
        size_limit: usize,
        insert: impl Fn(bool, Option<char>, &str, &mut String),
    ) -> Result<String, FillError> {
        let mut out = String::new();
        let mut quotes = Quotes::default();
        for piece in &self.pieces {
            // A default is the author's own text, like the rest of the template.
            let authored = match piece {
                Piece::Literal(text) => text,
                Piece::Slot(slot) => match lookup(slot)? {
                    Some(value) => {
                        insert(std::mem::take(&mut quotes.escaping), quotes.open, &value, &mut out);
                        ""
                    }
                    None => slot.default.as_ref().ok_or_else(|| FillError::Unfilled(slot.name.clone()))?,
                },
            };
            quotes.read(authored);
            out.push_str(authored);
            if out.len() > size_limit {
                return Err(FillError::TooLarge(size_limit));
            }
        }
        Ok(out)
    }
}

/// `[${parameters.a}] disk full` is prose, so an array has to open with a string or a container.
fn opens_like_json(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with('{')
        || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['"', '\'', '{', '[']))
}

/// Tracks whether JSON text has stopped inside a string.
#[derive(Default)]
struct Quotes {
    open: Option<char>,
    escaping: bool,
}

impl Quotes {
    fn read(&mut self, text: &str) {
        for character in text.chars() {
            match (self.open, character) {
                _ if self.escaping => self.escaping = false,
                (None, '"' | '\'') => self.open = Some(character),
                (Some(_), '\\') => self.escaping = true,
                (Some(quote), _) if quote == character => self.open = None,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn fill(template: &Template, value: &str) -> Result<String, FillError> {
        template.fill(&|slot| Ok(["a", "x.y"].contains(&slot.name.as_str()).then(|| value.into())), 10 << 20)
    }

    #[test]
    fn defaults_escapes_and_dotted_names() {
        let template = Template::parse(
            "${parameters.a} ${parameters.b:-no} $${parameters.a} ${a} ${parameters.x.y} ${parameters.",
        );
        assert_eq!(fill(&template, "1").unwrap(), "1 no ${parameters.a} ${a} 1 ${parameters.");
    }

    #[test]
    fn bare_names_are_read_only_where_asked_for() {
        let template = Template::parse_with_bare_names("${a}/${parameters.a}/$${a}");
        assert_eq!(fill(&template, "1").unwrap(), "1/1/${a}");
    }

    #[test]
    fn a_value_is_not_expanded_again() {
        assert_eq!(
            fill(&Template::parse("${parameters.a}"), "${parameters.x.y}").unwrap(),
            "${parameters.x.y}"
        );
    }

    #[test]
    fn a_missing_value_and_runaway_growth_are_errors() {
        assert_eq!(fill(&Template::parse("${parameters.b}"), ""), Err(FillError::Unfilled("b".into())));
        let template = Template::parse(&"${parameters.a}".repeat(100));
        assert_eq!(fill(&template, &"x".repeat(1 << 20)), Err(FillError::TooLarge(10 << 20)));
    }

    #[test]
    fn outside_a_string_a_value_is_one_json_value() {
        let template = Template::parse(r#"{"v":${parameters.a}}"#);
        for (value, expected) in [
            ("5", "5"),
            ("{ \"k\":\n1.50 }", r#"{"k":1.50}"#),
            ("web-1", r#""web-1""#),
            (r#"1,"w":2"#, r#""1,\"w\":2""#),
        ] {
            assert_eq!(fill(&template, value).unwrap(), format!(r#"{{"v":{expected}}}"#));
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn no_value_changes_the_shape_of_json(value in r#"(["'\\{}\[\],:\n$a1 ]|\PC){0,12}"#) {
            let template = Template::parse(r#"{"in":"\"<${parameters.a}>","whole":${parameters.a},"path":"c:\${parameters.a}"}"#);
            let whole = serde_json::from_str(&value).unwrap_or_else(|_| Value::from(value.as_str()));
            let filled: Value = serde_json::from_str(&fill(&template, &value).unwrap()).unwrap();
            prop_assert_eq!(filled, json!({"in": format!("\"<{value}>"), "whole": whole, "path": format!("c:\\{value}")}));

            let relaxed = fill(&Template::parse("{k:'${parameters.a}'}"), &value).unwrap();
            prop_assert_eq!(json::parse_relaxed(&relaxed), Some(json!({"k": value})));
        }
    }
}
