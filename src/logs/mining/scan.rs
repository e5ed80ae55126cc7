//! Cuts one line into tokens, and gives each the role that its spelling suggests.

use std::sync::LazyLock;

use regex::Regex;

use super::places::assign_places;
use super::token::{Role, Token, VARIABLE};
use super::vocabulary::{BEFORE_STATUSES, CALENDAR, FAILURES, OUTCOMES, PROSE, UNITS};

/// Only this many bytes of a line are read, because a stack trace is recognised by its start.
const LONGEST_LINE: usize = 2000;

static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
          [0-9]{4}-[0-9]{2}-[0-9]{2} [T\ ] [0-9]{2}:[0-9]{2}:[0-9]{2} (?:[.,][0-9]+)? (?:Z|[+-][0-9]{2}:?[0-9]{2})?
        | /? [0-9]{1,3} (?:\.[0-9]{1,3}){3} (?::[0-9]+)? (?-u:\b)
        | (?: [a-zA-Z][a-zA-Z0-9+]*:// | [a-zA-Z]:\\ | \\\\ | [.~]{0,2}/[a-zA-Z0-9_.] ) [^\t-\r\ "'<>()\[\]{},;]*
        | [0-9a-fA-F]{1,4} (?:::?[0-9a-fA-F]{1,4}){2,} (?-u:\b)           # a MAC or IPv6 address, or a time
        | [a-zA-Z0-9_-]+ (?:\.[a-zA-Z0-9_-]+)+ :[0-9]+                    # a host and port, or a file and line
        | [\u{E00}-\u{1FFF}\u{3040}-\u{D7FF}]+                            # scripts that are written without spaces
        | (?:-[0-9]|[a-zA-Z0-9_µ\u{C0}-\u{DFF}]) (?: (?:[-./\\@$'\#%~+]|--)? [a-zA-Z0-9_µ\u{C0}-\u{DFF}] )*
    "#;
    Regex::new(pattern).expect("the pattern is fixed")
});

/// Whether a line has a word of failure, even inside a longer one such as `NullPointerException` or `ERROR:root`.
pub fn tells_of_failure(line: &str) -> bool {
    let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
    let words = parts(line);
    let is_could_not =
        |pair: &[&str]| pair[0].eq_ignore_ascii_case("could") && pair[1].eq_ignore_ascii_case("not");
    words.iter().any(|word| FAILURES.contains(word)) || words.windows(2).any(is_could_not)
}

/// Returns a line's tokens, and the punctuation after the last one.
pub fn scan(line: &str) -> (Vec<Token>, &str) {
    let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
    let mut tokens: Vec<Token> = Vec::new();
    let mut end = 0;
    let mut previous = "";
    for piece in PIECE.find_iter(line) {
        let mut before = &line[end..piece.start()];
        if let Some(position) = empty_value_in(before, &line[piece.end()..]) {
            tokens.push(Token::word(&before[..position], Role::Variable, VARIABLE));
            before = &before[position..];
        }
        match tokens.last_mut() {
            Some(number)
                if number.is_variable() && before == " " && is_unit(piece.as_str(), &line[piece.end()..]) =>
            {
                number.text = format!("{} {}", number.text, piece.as_str());
            }
            _ if is_server_error(previous, piece.as_str()) => {
                tokens.push(Token::word(before, Role::Fixed, piece.as_str()));
            }
            _ => tokens.push(by_spelling(before, piece.as_str())),
        }
        previous = piece.as_str();
        end = piece.end();
    }
    let after = &line[end..];
    mask_dates_and_bytes(&mut tokens);
    (assign_places(&tokens, after), after)
}

/// Finds the empty value in `user= host=a` or `peer () left`, which takes a place that other lines fill.
fn empty_value_in(punctuation: &str, after_next_piece: &str) -> Option<usize> {
    if punctuation.starts_with("= ") && after_next_piece.starts_with('=') {
        return Some(1);
    }
    [" ()", " []", "=[]", "=\"\"", "=''"].iter().find_map(|empty| Some(punctuation.find(empty)? + 2))
}

fn is_unit(word: &str, rest: &str) -> bool {
    UNITS.contains(word) && !rest.starts_with('=')
}

/// An HTTP status from 500 up is the one number that is kept, because it is all that tells a failed request apart.
fn is_server_error(previous: &str, piece: &str) -> bool {
    matches!(piece.as_bytes(), [b'5', b'0', b'0'..=b'9'])
        && (BEFORE_STATUSES.contains(previous) || previous.starts_with("HTTP/"))
}

fn by_spelling(before: &str, piece: &str) -> Token {
    let variable = |text: &str| Token::word(before, Role::Variable, text);
    let has_digit = piece.contains(|letter: char| letter.is_ascii_digit());
    let is_path =
        piece.starts_with(['/', '.', '~']) || piece.matches('/').count() > 1 || piece.contains('\\');
    let is_hex = piece.len() >= 8 && piece.chars().all(|letter| letter.is_ascii_hexdigit());
    if has_digit && is_address(piece) {
        return variable("<*IP*>");
    }
    if piece.len() >= 19
        && piece.get(..19).is_some_and(|start| start.parse::<jiff::civil::DateTime>().is_ok())
    {
        return variable("<*DATETIME*>");
    }
    if is_path || is_hex || piece.contains(['@', ':']) {
        return variable(VARIABLE);
    }
    let parts = parts(piece);
    let last = parts.last().copied().unwrap_or(piece);
    if FAILURES.contains(last) {
        return Token::word(before, Role::Fixed, &without_numbers(piece));
    }
    if has_digit && last.len() > 3 && last.chars().all(char::is_alphabetic) && is_prose(last) {
        return Token::word(before, Role::Prose, &without_numbers(piece));
    }
    if has_digit {
        return variable(&format!("{}{VARIABLE}", stem(piece)));
    }
    // A line that starts with `flushCache` or `Pool.grow` starts with the name of what was done.
    let is_function = before.is_empty() && parts.len() > 1 && piece.contains(char::is_uppercase);
    let role = if OUTCOMES.contains(piece) || piece.ends_with("n't") {
        Role::Fixed
    } else if is_function
        || is_prose(last)
        || (is_prose(parts.first().unwrap_or(&piece)) && !piece.contains('.'))
    {
        Role::Prose
    } else if piece.contains('.') {
        Role::Value
    } else {
        Role::Word
    };
    Token::word(before, role, piece)
}

fn is_address(piece: &str) -> bool {
    let host = piece.trim_start_matches('/').split(':').next().unwrap_or_default();
    host.parse::<std::net::Ipv4Addr>().is_ok()
}

/// Splits `SCREEN_OFF`, `onStop` and `java.io.IOException` into their words.
fn parts(piece: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for chunk in piece.split(|letter: char| !letter.is_alphanumeric()).filter(|chunk| !chunk.is_empty()) {
        let mut start = 0;
        for (position, pair) in chunk.as_bytes().windows(2).enumerate() {
            if position > start && pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase() {
                parts.push(&chunk[start..position]);
                start = position;
            }
        }
        parts.push(&chunk[start..]);
    }
    parts
}

fn is_prose(word: &str) -> bool {
    let is_verb = word.len() > 4 && ["ed", "ing", "ED", "ING"].iter().any(|ending| word.ends_with(ending));
    let is_unspaced_script = word.starts_with(|letter| letter >= '\u{E00}');
    is_verb || is_unspaced_script || PROSE.contains(word) || OUTCOMES.contains(word)
}

/// Returns the `db-` of `db-2`.
fn stem(piece: &str) -> &str {
    let letters = piece.split(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
    let is_word = letters.contains(|letter: char| letter.is_alphabetic() && !letter.is_ascii_hexdigit());
    match letters.find(['-', '_']) {
        Some(end) if is_word || end <= 3 && end > 0 => &letters[..=end],
        _ => "",
    }
}

fn without_numbers(piece: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("the pattern is fixed"));
    NUMBER.replace_all(piece, VARIABLE).into_owned()
}

/// Masks the words that vary only when they are beside a variable: `Jun` in a date, and `ff` in a dump of bytes.
fn mask_dates_and_bytes(tokens: &mut [Token]) {
    let forwards = (1..tokens.len()).map(|position| (position, position - 1));
    let backwards = (1..tokens.len()).rev().map(|position| (position - 1, position));
    for (position, neighbour) in forwards.chain(backwards) {
        let text = &tokens[position].text;
        let is_date = text.starts_with(char::is_uppercase) && CALENDAR.contains(text);
        let is_byte =
            text.len() == 2 && text.chars().all(|letter| letter.is_ascii_hexdigit()) && text != "be";
        if tokens[neighbour].is_variable() && (is_date || is_byte) {
            tokens[position].role = Role::Variable;
            tokens[position].text = VARIABLE.to_owned();
        }
    }
}
