//! Regular expressions as Java users write them: with look-around, and a dot that matches newlines.

use fancy_regex::Regex;
use serde_json::Value;

use super::{Budget, Outcome};

const TOO_SLOW: &str = "a pattern backtracks too much";

pub struct Pattern(Regex);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        Regex::new(&format!("(?s){source}"))
            .map(Self)
            .map_err(|error| format!("the pattern [{source}] cannot be used: {error}"))
    }

    pub fn is_found_in(&self, text: &str) -> bool {
        self.0.is_match(text).unwrap_or(false)
    }

    pub fn group_count(&self) -> usize {
        self.0.captures_len()
    }

    /// Rewrites a Java replacement for this library, where `$1a` would name a group `1a`.
    pub fn replacement(&self, java: &str) -> Result<String, String> {
        let mut out = String::new();
        let mut characters = java.chars().peekable();
        while let Some(character) = characters.next() {
            match (character, characters.peek()) {
                ('\\', Some('$')) => out.extend(characters.next().map(|_| "$$")),
                ('\\', Some(_)) => out.extend(characters.next()),
                ('$', Some('0'..='9')) => {
                    let digits: String =
                        std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)).collect();
                    // As in Java, digits count for as long as they name a group.
                    let names_group = |length: &usize| {
                        digits[..*length].parse().is_ok_and(|group: usize| group < self.group_count())
                    };
                    let length = (1..=digits.len().min(4))
                        .rev()
                        .find(names_group)
                        .ok_or(format!("the pattern has no group {digits}"))?;
                    out.push_str(&format!("${{{}}}{}", &digits[..length], &digits[length..]));
                }
                _ => out.push(character),
            }
        }
        Ok(out)
    }

    pub(super) fn replace(
        &self,
        text: &str,
        replacement: &str,
        all: bool,
        budget: &Budget,
    ) -> Outcome<String> {
        let (mut out, mut copied) = (String::new(), 0);
        for captures in self.0.captures_iter(text).take(if all { usize::MAX } else { 1 }) {
            let captures = captures.map_err(|_| TOO_SLOW)?;
            let Some(whole) = captures.get(0) else { continue };
            budget.spend(replacement.len() + whole.as_str().len() * replacement.matches('$').count())?;
            out.push_str(text.get(copied..whole.start()).unwrap_or_default());
            captures.expand(replacement, &mut out);
            copied = whole.end();
        }
        Ok(out + &text[copied..])
    }

    /// One group gives a string, and several a list.
    pub(super) fn capture(&self, text: &str, groups: &[usize], budget: &Budget) -> Outcome<Option<Value>> {
        let Some(captures) = self.0.captures(text).map_err(|_| TOO_SLOW)? else { return Ok(None) };
        let copy = |group: &usize| budget.copy(&captures.get(*group).map(|found| found.as_str()).into());
        let mut found = groups.iter().map(copy).collect::<Outcome<Vec<_>>>()?;
        Ok(if found.len() == 1 { found.pop() } else { Some(found.into()) })
    }
}
