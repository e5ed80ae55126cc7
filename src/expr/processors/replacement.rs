//! The `replacement` of a `regex_replace` processor, as Java users write it.

use crate::expr::json::Printer;
use crate::expr::pattern::Groups;

pub struct Replacement(Vec<Part>);

enum Part {
    Literal(String),
    Numbered(usize),
    Named(String),
}

impl Replacement {
    /// `group_count` is that of the pattern, counting the whole match.
    pub fn parse(mut text: &str, group_count: usize) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut literal = String::new();
        while let Some(start) = text.find(['\\', '$']) {
            literal.push_str(&text[..start]);
            let (marker, rest) = text[start..].split_at(1);
            if marker == "$"
                && let Some((group, length)) = group_at(rest, group_count)?
            {
                parts.extend([Part::Literal(std::mem::take(&mut literal)), group]);
                text = &rest[length..];
                continue;
            }
            let escaped = rest.chars().next().filter(|next| marker == "\\" || *next == '$');
            let length = escaped.map_or(0, char::len_utf8);
            literal.push_str(if escaped.is_some() { &rest[..length] } else { marker });
            text = &rest[length..];
        }
        parts.push(Part::Literal(literal + text));
        Ok(Self(parts))
    }

    pub fn print(&self, groups: &Groups, out: &mut Printer) {
        for part in &self.0 {
            out.push(match part {
                Part::Literal(text) => text,
                Part::Numbered(number) => groups.numbered(*number).unwrap_or_default(),
                Part::Named(name) => groups.named(name).unwrap_or_default(),
            });
        }
    }
}

/// Reads the `1`, `name` or `{name}` that follows a `$`, and returns it with its length.
fn group_at(text: &str, group_count: usize) -> Result<Option<(Part, usize)>, String> {
    let digits = &text[..text.bytes().take_while(u8::is_ascii_digit).count()];
    if !digits.is_empty() {
        // As in Java, digits count for as long as they name a group.
        let group = (1..=digits.len().min(4)).rev().find_map(|length| {
            let number = digits[..length].parse().ok().filter(|number| *number < group_count)?;
            Some((Part::Numbered(number), length))
        });
        return group.map(Some).ok_or_else(|| format!("the pattern has no group {digits}"));
    }
    let word = text.strip_prefix('{').unwrap_or(text);
    let (name, rest) =
        word.split_at(word.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(word.len()));
    let is_braced = text.starts_with('{');
    if name.is_empty() || (is_braced && !rest.starts_with('}')) {
        return Ok(None);
    }
    let group = name.parse().map_or_else(|_| Part::Named(name.to_owned()), Part::Numbered);
    Ok(Some((group, if is_braced { name.len() + 2 } else { name.len() })))
}
