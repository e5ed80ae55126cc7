//! Reads JSON where it lies. A tree of small values takes fifty times their text, and this takes nothing.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

/// The text of one valid JSON value, without white space around it.
#[derive(Debug, Clone, Copy)]
pub struct RawJson<'a>(&'a str);

impl<'a> From<&'a RawValue> for RawJson<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(value.get())
    }
}

impl<'a> RawJson<'a> {
    pub const NULL: Self = Self("null");

    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text).ok().map(Self::from)
    }

    /// Returns the object or array that `text` holds, if it is one.
    pub fn parse_structure(text: &'a str) -> Option<Self> {
        if text.trim_ascii_start().starts_with(['{', '[']) { Self::parse(text) } else { None }
    }

    /// Returns the value that `text` starts with, whatever follows it.
    pub fn parse_start(text: &'a str) -> Option<Self> {
        <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok().map(Self::from)
    }

    /// Takes text that was checked before, or that a printer wrote. Other text gives wrong answers.
    pub fn from_checked(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn as_number(self) -> Option<f64> {
        self.0.parse().ok()
    }

    pub fn as_string(self) -> Option<Cow<'a, str>> {
        let escaped = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !escaped.contains('\\') {
            return Some(escaped.into());
        }
        let mut text = String::with_capacity(escaped.len());
        unescape(escaped, |piece| text.push_str(piece));
        Some(text.into())
    }

    /// Whether this is a string with that text.
    pub fn is(self, text: &str) -> bool {
        self.0.len() >= text.len() + 2 && self.as_string().is_some_and(|own| own == text)
    }

    /// Reads the value as a `T`, if it has that shape.
    pub fn read<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0).ok()
    }

    /// Returns an object's names, which are JSON strings, with their values. Other values have none.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut values = Values(self.0.strip_prefix('{').unwrap_or_default());
        std::iter::from_fn(move || Some((values.next()?, values.next()?)))
    }

    /// Returns an array's elements. Other values have none.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        Values(self.0.strip_prefix('[').unwrap_or_default())
    }

    /// Returns an array's elements, or the values of an object's members.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.elements().chain(self.members().map(|(_, value)| value))
    }

    /// Returns a member of an object. Of a repeated name, the last counts.
    pub fn get(self, name: &str) -> Option<Self> {
        self.members().filter(|(own, _)| own.is(name)).last().map(|(_, value)| value)
    }

    /// Returns how many bytes after the start of `root` this part of it starts.
    pub fn offset_in(self, root: Self) -> usize {
        self.0.as_ptr().addr() - root.0.as_ptr().addr()
    }
}

/// The values that follow an opening bracket, up to the closing one. An object's names count as values.
struct Values<'a>(&'a str);

impl<'a> Iterator for Values<'a> {
    type Item = RawJson<'a>;

    fn next(&mut self) -> Option<RawJson<'a>> {
        let rest = self.0.trim_ascii_start();
        let rest = rest.strip_prefix([',', ':']).map_or(rest, str::trim_ascii_start);
        let length = match rest.as_bytes().first()? {
            b'}' | b']' => return None,
            b'{' | b'[' => structure_length(rest.as_bytes()),
            _ => token_length(rest.as_bytes()),
        };
        let value;
        (value, self.0) = rest.split_at_checked(length)?;
        Some(RawJson(value))
    }
}

/// The strings, words and punctuation of JSON text, without the white space between them.
#[derive(Clone)]
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = self.0.trim_ascii_start();
        let token;
        (token, self.0) = rest.split_at_checked(token_length(rest.as_bytes()))?;
        Some(token)
    }
}

/// The length is past the end of `bytes` if they hold no whole token.
fn token_length(bytes: &[u8]) -> usize {
    match bytes.first() {
        Some(b'"') => string_end(bytes, 0),
        None | Some(b'{' | b'}' | b'[' | b']' | b',' | b':') => 1,
        Some(_) => {
            let ends_word = |byte: &u8| matches!(byte, b',' | b']' | b'}' | b' ' | b'\t' | b'\r' | b'\n');
            bytes.iter().position(ends_word).unwrap_or(bytes.len())
        }
    }
}

/// Returns the position after the string that opens at `start`.
fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut position = start + 1;
    while position < bytes.len() && bytes[position] != b'"' {
        position += if bytes[position] == b'\\' { 2 } else { 1 };
    }
    position + 1
}

fn structure_length(bytes: &[u8]) -> usize {
    let mut depth = 1;
    let mut position = 1;
    while depth > 0 && position < bytes.len() {
        match bytes[position] {
            b'"' => {
                position = string_end(bytes, position);
                continue;
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        position += 1;
    }
    position
}

/// Gives the text between a JSON string's quotes piece by piece, so that a long one needs no copy.
pub(super) fn unescape(mut escaped: &str, mut emit: impl FnMut(&str)) {
    while let Some((plain, rest)) = escaped.split_once('\\') {
        emit(plain);
        let (character, length) = match rest.as_bytes().first() {
            Some(b'u') => unicode_escape(rest),
            Some(b'b') => ('\u{8}', 1),
            Some(b'f') => ('\u{c}', 1),
            Some(b'n') => ('\n', 1),
            Some(b'r') => ('\r', 1),
            Some(b't') => ('\t', 1),
            Some(other) => (char::from(*other), 1),
            None => return,
        };
        emit(character.encode_utf8(&mut [0; 4]));
        escaped = rest.get(length..).unwrap_or_default();
    }
    emit(escaped);
}

/// Reads `u00e9`, or the two halves in `ud83d\ude00`. Half a character gives U+FFFD.
fn unicode_escape(text: &str) -> (char, usize) {
    let unit = |start: usize| u16::from_str_radix(text.get(start..start + 4)?, 16).ok();
    let second = if text.get(5..7) == Some("\\u") { unit(7) } else { None };
    match char::decode_utf16(unit(1).into_iter().chain(second)).next() {
        Some(Ok(character)) if character.len_utf16() == 2 => (character, 11),
        Some(Ok(character)) => (character, 5),
        _ => (char::REPLACEMENT_CHARACTER, 5),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::expr::json::tests::any_json;

    fn rebuilt(json: RawJson) -> Value {
        if json.is_object() {
            return json.members().map(|(name, value)| (name.as_string().unwrap(), rebuilt(value))).collect();
        }
        if json.is_array() {
            return json.elements().map(rebuilt).collect();
        }
        json.as_string().map_or_else(|| json.read().unwrap(), Value::from)
    }

    #[test]
    fn names_are_compared_unescaped_and_the_last_counts() {
        let json = RawJson::parse(r#" {"a": 1, "b" : "\ud83d\ude00\/\ud83d!", "\u0061": [ ]} "#).unwrap();
        assert_eq!(json.get("a").unwrap().text(), "[ ]");
        assert_eq!(json.get("b").unwrap().as_string().unwrap(), "😀/\u{fffd}!");
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn reads_what_a_parser_reads(value in any_json(), controls in "[\\x00-\\x1f\"\\\\a]{0,8}") {
            let value = serde_json::json!([value, controls]);
            for text in [value.to_string(), format!("{value:#}\n")] {
                prop_assert_eq!(&rebuilt(RawJson::parse(&text).unwrap()), &value);
            }
        }
    }
}
