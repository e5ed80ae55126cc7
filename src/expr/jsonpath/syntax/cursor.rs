//! Takes the tokens of a path from its text.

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

    /// Takes a string in single or double quotes, if one comes next.
    pub fn string(&mut self) -> Result<Option<String>, String> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat_spaced(quote)) else {
            return Ok(None);
        };
        let raw = self.delimited(quote)?;
        json5::from_str(&format!("{quote}{raw}{quote}"))
            .map(Some)
            .map_err(|_| format!("cannot read the string {raw}"))
    }

    /// Takes everything up to the next `end` that has no backslash before it.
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
