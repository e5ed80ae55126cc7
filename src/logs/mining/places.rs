//! Revises the roles of a line's tokens by where they stand: as a key, after one, or in quotes.

use super::token::{Role, Token};
use super::vocabulary::{BEFORE_NAMES, EVENT_KEYS};

/// A quoted or bracketed text of more words than this is a sentence, not a name.
const LONGEST_NAME: usize = 4;

/// Finds the keys and the values. A name of several words, or a list of names, becomes one token.
/// `after` is the punctuation at the end of the line.
pub fn assign_places(tokens: &[Token], after: &str) -> Vec<Token> {
    let line = Line { tokens, after };
    let mut placed = Vec::with_capacity(tokens.len());
    let mut position = 0;
    while let Some(token) = tokens.get(position) {
        let names_event = line.key_before(position).is_some_and(|key| EVENT_KEYS.contains(key));
        let mut length = 1;
        if !token.is_variable() && (line.is_key(position) || names_event) {
            placed.push(Token { role: Role::Fixed, ..token.clone() });
        } else if let Some(value_length) = line.value_length(position) {
            length = value_length;
            placed
                .extend(as_value(&tokens[position..position + length], line.key_before(position).is_some()));
        } else {
            placed.push(token.clone());
        }
        position += length;
    }
    placed
}

fn as_value(tokens: &[Token], follows_key: bool) -> Vec<Token> {
    let [first, rest @ ..] = tokens else { return Vec::new() };
    // `(cache hit)` may be what happened, whereas `tag="cache hit"` is a value.
    let is_prose = !follows_key && tokens.iter().any(|token| token.role == Role::Prose && !is_flag(token));
    let variables = tokens.iter().filter(|token| token.is_variable()).count();
    // A sentence with variables of its own, such as `"GET /cart"`, is no name.
    if variables == tokens.len() || (is_prose && variables > 0) {
        return tokens.to_vec();
    }
    let mut text = first.identity().to_owned();
    for token in rest {
        text.push_str(&token.before);
        text.push_str(token.identity());
    }
    vec![Token::word(&first.before, if is_prose { Role::Prose } else { Role::Value }, &text)]
}

fn is_flag(token: &Token) -> bool {
    token.text.eq_ignore_ascii_case("true") || token.text.eq_ignore_ascii_case("false")
}

fn is_capitalised(token: &Token) -> bool {
    token.before == " "
        && token.text.starts_with(char::is_uppercase)
        && token.text.ends_with(char::is_lowercase)
}

struct Line<'a> {
    tokens: &'a [Token],
    after: &'a str,
}

impl Line<'_> {
    fn punctuation_after(&self, position: usize) -> &str {
        self.tokens.get(position + 1).map_or(self.after, |next| &next.before)
    }

    fn is_key(&self, position: usize) -> bool {
        let after = self.punctuation_after(position);
        (after.trim_start().starts_with('=') && !after.contains("=>")) || after.starts_with("\":")
    }

    /// Returns the key whose value starts at `position`, in `key=value` or in JSON.
    fn key_before(&self, position: usize) -> Option<&str> {
        let key = position.checked_sub(1).filter(|key| self.is_key(*key))?;
        Some(&self.tokens[key].text)
    }

    fn ends_clause(&self, position: usize) -> bool {
        position + 1 == self.tokens.len()
            || self.punctuation_after(position).starts_with([',', ';', ')', ']', '}', '|'])
            || self.is_key(position + 1)
    }

    /// Returns how many tokens the value that starts at `position` has, if a value starts there.
    fn value_length(&self, position: usize) -> Option<usize> {
        let token = &self.tokens[position];
        if token.role == Role::Fixed {
            return None;
        }
        if let Some(length) = self.enclosed_length(position) {
            return Some(length);
        }
        // The first word of a line is often the name of a program, and its colon starts the message.
        let follows_colon = position > 1 && token.before.contains(':') && self.ends_clause(position);
        if self.key_before(position).is_some() || is_flag(token) || follows_colon {
            let is_next_item = |item: &Token, at| {
                item.role >= Role::Word && item.before.trim() == "," && self.ends_clause(at)
            };
            return Some(1 + self.count_after(position, is_next_item));
        }
        let rest_of_title = self.count_after(position, |word, _| is_capitalised(word));
        if is_capitalised(token) && rest_of_title > 0 {
            return Some(1 + rest_of_title);
        }
        let previous = &self.tokens[position.checked_sub(1)?];
        (token.before == " " && BEFORE_NAMES.contains(&previous.text)).then_some(1)
    }

    /// Counts the tokens after `position` for as long as they fit, and could be part of a value.
    fn count_after(&self, position: usize, fits: impl Fn(&Token, usize) -> bool) -> usize {
        let following = self.tokens.iter().enumerate().skip(position + 1);
        following
            .take_while(|(at, token)| token.role != Role::Fixed && !self.is_key(*at) && fits(token, *at))
            .count()
    }

    /// Returns the length of a name, or of a list of names, that fills a pair of quotes or brackets.
    fn enclosed_length(&self, position: usize) -> Option<usize> {
        let closing = match self.tokens[position].before.trim_end_matches(['*', '#', '$']).chars().last()? {
            '(' => ')',
            '[' => ']',
            '{' => '}',
            '<' => '>',
            quote @ ('"' | '\'' | '`') => quote,
            _ => return None,
        };
        let more = self.count_after(position, |token, _| !token.before.contains([closing, ':', '(', '[']));
        let is_list =
            self.tokens[position + 1..position + 1 + more].iter().all(|item| item.before.contains(','));
        let is_closed = self.punctuation_after(position + more).contains(closing);
        (is_closed && (more < LONGEST_NAME || is_list)).then_some(1 + more)
    }
}
