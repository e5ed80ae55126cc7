//! Builds a text from pieces of JSON, within a limit on its size.

use super::raw::{RawJson, Tokens, unescape};
use crate::core::error::{Error, Result};
use crate::core::memory::Charge;
use crate::expr::java;

/// The text is charged to the request's memory in steps of this size.
const CHARGE_STEP: usize = 256 << 10;

/// How JSON is spelled. It is always compact.
#[derive(Clone, Copy)]
pub struct Style {
    /// Whether `1.50` and `1e3` become `1.5` and `1000.0`.
    pub java_numbers: bool,
    /// Whether `<`, `>`, `&`, `=` and `'` are escaped, as Gson escapes them.
    pub html_safe: bool,
    pub omits_null_members: bool,
}

impl Style {
    pub const SOURCE: Self = Self { java_numbers: false, html_safe: false, omits_null_members: false };
    pub const JAVA: Self = Self { java_numbers: true, ..Self::SOURCE };
}

/// Once the text is too large, whatever is pushed is dropped, and [`Printer::check`] fails.
pub struct Printer {
    pub style: Style,
    text: String,
    limit: usize,
    charge: Option<Charge>,
    charged: usize,
    failure: Option<Error>,
}

impl Printer {
    pub fn new(style: Style, limit: usize) -> Self {
        Self { style, text: String::new(), limit, charge: Some(Charge::default()), charged: 0, failure: None }
    }

    /// Returns a printer that cannot fail, for a text of about `size` that is charged for already.
    pub fn unlimited(style: Style, size: usize) -> Self {
        Self {
            text: String::with_capacity(size + size / 64),
            ..Self::new(style, usize::MAX).already_charged()
        }
    }

    /// Returns the same printer for a text that the charge for a reply covers.
    pub fn already_charged(self) -> Self {
        Self { charge: None, ..self }
    }

    /// Returns how many more bytes fit.
    pub fn room(&self) -> usize {
        self.limit - self.text.len()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn finish(self) -> Result<String> {
        self.check()?;
        Ok(self.text)
    }

    /// Returns the text of an unlimited printer.
    pub fn into_text(self) -> String {
        self.text
    }

    pub fn push(&mut self, piece: &str) {
        let length = self.text.len() + piece.len();
        if length > self.charged.min(self.limit) && self.failure.is_none() {
            self.failure = self.make_room(length).err();
        }
        if self.failure.is_none() {
            self.text.push_str(piece);
        }
    }

    fn make_room(&mut self, length: usize) -> Result<()> {
        if length > self.limit {
            return Err(too_large());
        }
        self.charged = length.next_multiple_of(CHARGE_STEP);
        if length <= CHARGE_STEP || self.limit == usize::MAX {
            return Ok(());
        }
        if let Some(charge) = &mut self.charge {
            charge.grow_now(self.charged)?;
        }
        // Reserved memory costs nothing until it is written to, whereas growing by steps leaves copies behind.
        let _ = self.text.try_reserve_exact(self.limit - self.text.len());
        Ok(())
    }

    /// Pushes a comma, unless the next item is the first of its object or array.
    pub fn separate(&mut self) {
        if !self.text.ends_with(['{', '[']) {
            self.push(",");
        }
    }

    /// Starts the next member of an object.
    pub fn push_name(&mut self, name: &str) {
        self.separate();
        self.push_string(name);
        self.push(":");
    }

    /// Starts the next member of an object, with a name that is a JSON string already.
    pub fn push_raw_name(&mut self, name: RawJson) {
        self.separate();
        self.push_json(name);
        self.push(":");
    }

    /// Pushes text as a JSON string.
    pub fn push_string(&mut self, text: &str) {
        self.push("\"");
        self.push_escaped(text);
        self.push("\"");
    }

    /// Pushes text that holds an object or an array as that, and any other text as a string.
    pub fn push_structure_or_string(&mut self, text: &str) {
        match RawJson::parse_structure(text) {
            Some(json) => self.push_json(json),
            None => self.push_string(text),
        }
    }

    /// Pushes the text of a JSON string.
    pub fn push_unquoted(&mut self, string: RawJson) {
        let escaped = string.text().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        unescape(escaped.unwrap_or_default(), |piece| self.push(piece));
    }

    pub fn push_json(&mut self, json: RawJson) {
        let mut tokens = Tokens(json.text());
        // Commas are written anew, because a member that is left out takes one with it.
        let mut follows_value = false;
        while let Some(token) = tokens.next() {
            if self.failure.is_some() {
                return;
            }
            if token == "," || (self.style.omits_null_members && skip_null_member(&mut tokens)) {
                continue;
            }
            if follows_value && !matches!(token, ":" | "}" | "]") {
                self.push(",");
            }
            self.push_token(token);
            follows_value = !matches!(token, "{" | "[" | ":");
        }
    }

    fn push_token(&mut self, token: &str) {
        match token.as_bytes() {
            [b'"', .., b'"'] if self.style.html_safe || token.contains('\\') => {
                self.push("\"");
                unescape(&token[1..token.len() - 1], |piece| self.push_escaped(piece));
                self.push("\"");
            }
            [b'-' | b'0'..=b'9', ..] if self.style.java_numbers && token.contains(['.', 'e', 'E']) => {
                match token.parse::<f64>() {
                    Ok(number) if number.is_finite() => self.push(&java::double(number)),
                    _ => self.push(token),
                }
            }
            _ => self.push(token),
        }
    }

    /// Pushes text as a part of a JSON string.
    pub fn push_escaped(&mut self, text: &str) {
        let html_safe = self.style.html_safe;
        let needs_escape = |character: char| match character {
            '"' | '\\' | '\0'..='\u{1f}' => true,
            '<' | '>' | '&' | '=' | '\'' | '\u{2028}' | '\u{2029}' => html_safe,
            _ => false,
        };
        let mut copied = 0;
        for (position, character) in text.char_indices().filter(|(_, character)| needs_escape(*character)) {
            self.push(&text[copied..position]);
            match short_escape(character) {
                Some(escape) => self.push(escape),
                // Every printed field has one of these, so it is spared the formatting.
                None if character == '=' => self.push("\\u003d"),
                None => self.push(&format!("\\u{:04x}", u32::from(character))),
            }
            copied = position + character.len_utf8();
        }
        self.push(&text[copied..]);
    }
}

/// Returns the two characters that stand for this one in a JSON string, if it has any.
pub fn short_escape(character: char) -> Option<&'static str> {
    match character {
        '"' => Some("\\\""),
        '\\' => Some("\\\\"),
        '\u{8}' => Some("\\b"),
        '\u{c}' => Some("\\f"),
        '\n' => Some("\\n"),
        '\r' => Some("\\r"),
        '\t' => Some("\\t"),
        _ => None,
    }
}

pub fn too_large() -> Error {
    Error::invalid("the result is much larger than its input, and larger than --max-template-size")
}

/// Skips `: null` if it comes next, which means that the token before it named a null member.
fn skip_null_member(tokens: &mut Tokens) -> bool {
    let after_colon = tokens.0.trim_ascii_start().strip_prefix(':');
    let Some(rest) = after_colon.and_then(|value| value.trim_ascii_start().strip_prefix("null")) else {
        return false;
    };
    tokens.0 = rest;
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::json::tests::any_json;

    fn printed(text: &str, style: Style) -> Result<String> {
        let mut printer = Printer::new(style, 10_000);
        printer.push_json(RawJson::parse(text).unwrap());
        printer.finish()
    }

    #[test]
    fn numbers_keep_their_spelling() {
        let text = r#"{"b":1.50,"s":"2.0 \" 3","a":[1.0E-4,7,-0.0,1e999,123456789012345678901234567890]}"#;
        assert_eq!(printed(text, Style::SOURCE).unwrap(), text);
    }

    #[test]
    fn gson_escapes_markup_and_leaves_out_null_members() {
        let gson = Style { java_numbers: true, html_safe: true, omits_null_members: true };
        let text = r#"{"a": null, "b": [null, 1e3, {"c" : null}], "d": null, "<": "\u00e9=\/", "e": null}"#;
        assert_eq!(printed(text, gson).unwrap(), r#"{"b":[null,1000.0,{}],"\u003c":"é\u003d/"}"#);
    }

    #[test]
    fn a_text_past_the_limit_is_an_error() {
        assert!(printed(&format!("[{}0]", "0,".repeat(5000)), Style::SOURCE).is_err());
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn prints_what_a_tree_prints(value in any_json(), controls in "[\\x00-\\x1f\"\\\\a]{0,8}") {
            let value = serde_json::json!([value, controls]);
            prop_assert_eq!(printed(&format!("{value:#}"), Style::SOURCE).unwrap(), value.to_string());
            let java: serde_json::Value = printed(&value.to_string(), Style::JAVA).unwrap().parse().unwrap();
            prop_assert_eq!(java, value);
        }
    }
}
