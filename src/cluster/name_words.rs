//! Finds typed words inside names. The cluster's analyser keeps `prod_payments_gateway` and
//! `PaymentsGateway` whole, so by itself it finds `gateway` in neither.

use std::sync::LazyLock;

use regex::Regex;

use crate::core::error::{excerpt, nearest};

const MOST_SUGGESTED: usize = 5;

/// The pieces of a Lucene query: a phrase, a regular expression, a range, a parenthesis or a term.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|/(?:[^/\\]|\\.)*/|[\[{][^\]}]*[\]}]|[()]|(?:\\.|[^\s()"\[{\\])+"#)
        .expect("the pattern is fixed")
});

/// Returns a Lucene regular expression for the texts that hold `word`, in any letter case and with any
/// punctuation in place of its own. A number has to be whole, so that `db-2` is not found in `db-21`.
pub fn holding(word: &str) -> Option<String> {
    let word = word.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '*');
    let mut letters = word.chars();
    let first = letters.next().filter(|_| word.contains(char::is_alphanumeric))?;
    let has_parts = word.contains(|letter: char| !letter.is_alphanumeric() && !"*?".contains(letter));
    let start = if first.is_ascii_digit() {
        format!("(.*[^0-9])?{first}")
    } else if has_parts && first.is_alphabetic() {
        // It has to start where a word does, or `m-pay` would be found in `upstream payments`.
        format!("((.*[^a-zA-Z])?{}|.*[a-z]{})", spellings(first), first.to_uppercase())
    } else {
        format!(".*{}", spellings(first))
    };
    let end = if word.ends_with(|last: char| last.is_ascii_digit()) { "([^0-9].*)?" } else { ".*" };
    Some(format!("{start}{}{end}", String::from_iter(letters.map(spellings))))
}

/// Returns a regular expression for what one typed character may stand for.
fn spellings(letter: char) -> String {
    match letter {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        _ if letter.is_lowercase() || letter.is_uppercase() => {
            format!("[{}{}]", letter.to_lowercase(), letter.to_uppercase())
        }
        _ if letter.is_alphanumeric() => letter.to_string(),
        _ => "[^a-zA-Z0-9]*".to_owned(),
    }
}

/// Returns Lucene text that matches what `term` does, and also where `word` is inside one of the keyword `fields`.
pub(super) fn or_inside(term: &str, word: &str, fields: &[&str]) -> String {
    let Some(pattern) = holding(word) else { return term.to_owned() };
    let alternatives: String = fields.iter().map(|field| format!(" OR {field}:/{pattern}/")).collect();
    format!("({term}{alternatives})")
}

/// Rewrites a Lucene query so that each bare word is also found inside the keyword `fields`. The value of
/// a field stays as it is. So does an excluded word, because `-prod` must not hide `product search`.
pub(super) fn widened(query: &str, fields: &[&str]) -> String {
    let mut widened = String::new();
    let mut copied = 0;
    let mut keeps_next = false;
    let mut kept_parentheses = 0_usize;
    for piece in PIECE.find_iter(query) {
        let is_kept = keeps_next || kept_parentheses > 0;
        let text = piece.as_str();
        let word = text.strip_prefix('+').unwrap_or(text);
        let names_a_field = query[piece.end()..].trim_start().starts_with(':');
        if text == "(" && is_kept {
            kept_parentheses += 1;
        } else if text == ")" {
            kept_parentheses = kept_parentheses.saturating_sub(1);
        } else if !is_kept && !names_a_field && is_bare_word(word) {
            widened += &query[copied..piece.end() - word.len()];
            widened += &or_inside(word, word, fields);
            copied = piece.end();
        }
        keeps_next = text.ends_with(':') || matches!(text, "NOT" | "-" | "!");
    }
    widened + &query[copied..]
}

fn is_bare_word(text: &str) -> bool {
    !matches!(text, "AND" | "OR" | "NOT")
        && !text.starts_with('-')
        && text.chars().all(|letter| letter.is_alphanumeric() || "_-.*?".contains(letter))
}

/// Returns the names that were most likely meant: those that hold every typed word, or else the one that is spelt most alike.
pub fn meant<'a>(typed: &str, names: &[&'a str]) -> Vec<&'a str> {
    let lower_case = excerpt(typed).to_lowercase();
    let words: Vec<_> =
        lower_case.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let holds_all = |name: &&str| {
        let name = name.to_lowercase();
        !words.is_empty() && words.iter().all(|word| name.contains(word))
    };
    let holding: Vec<_> = names.iter().copied().filter(holds_all).take(MOST_SUGGESTED).collect();
    if holding.is_empty() { Vec::from_iter(nearest(typed, names.iter().copied())) } else { holding }
}

/// Returns a question that offers these names of a monitor or a detector, if there are any.
pub fn did_you_mean(noun: &str, names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("Did you mean the {noun} [{}]?", names.join("] or [")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_found(word: &str, name: &str) -> bool {
        Regex::new(&format!("(?s)^{}$", holding(word).unwrap())).unwrap().is_match(name)
    }

    #[test]
    fn a_word_is_found_inside_a_name_and_a_number_only_whole() {
        assert!(
            is_found("gateway", "prod_payments_gateway") && is_found("payments-gateway", "PaymentsGateway")
        );
        assert!(
            is_found("GRÖSSE", "x_grösse") && is_found("db-2", "db_2 disk") && is_found("db-2*", "db-21")
        );
        assert!(!is_found("db-2", "db-21") && !is_found("2", "db-12") && !is_found("gateways", "gateway"));
        assert!(!is_found("m-pay", "upstream payments") && is_found("pay-gate", "prodPayGateway"));
    }

    #[test]
    fn only_the_bare_words_that_are_wanted_are_widened() {
        let wide = "(a OR f:/.*[aA].*/)";
        for (query, expected) in [
            ("+a AND (a OR x:a)", format!("+{wide} AND ({wide} OR x:a)")),
            ("x:(a OR (a)) a", format!("x:(a OR (a)) {wide}")),
            ("NOT (a a) -a !a NOT a a", format!("NOT (a a) -a !a NOT a {wide}")),
        ] {
            assert_eq!(widened(query, &["f"]), expected);
        }
        for kept in [r#""a a a""#, "x : a", "x:[a TO b]", "/a b c/", "a~2", r"a\ b", "*"] {
            assert_eq!(widened(kept, &["f"]), kept);
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_typed_word_never_becomes_syntax(word in r#"[aZé中1_/\\"()\[\]{}@&~#<|+.-]{0,12}"#) {
            if let Some(pattern) = holding(&word) {
                let has_syntax = pattern.contains(['/', '\\', '"', '{', '@', '&', '~', '#', '<', '+']);
                prop_assert!(!has_syntax);
                prop_assert!(is_found(&word, &word));
            }
        }
    }
}
