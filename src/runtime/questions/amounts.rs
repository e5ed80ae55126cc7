//! Periods and comparisons as people write them in a question.

use super::question::{Question, Span, Word};

const SMALL_NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
/// Each unit has its spellings, and the count and letter that a summary takes for one of it.
const UNITS: [(&str, f64, &str); 7] = [
    ("s sec secs second seconds", 1.0, "s"),
    ("m min mins minute minutes", 1.0, "m"),
    ("h hr hrs hour hours", 1.0, "h"),
    ("d day days", 1.0, "d"),
    ("w wk week weeks", 7.0, "d"),
    ("month months", 30.0, "d"),
    ("y year years", 365.0, "d"),
];
const MORE: &str = "more greater higher larger bigger older slower longer above over up worse";
const LESS: &str = "less fewer lower smaller younger faster quicker shorter cheaper below under";
/// The longer of two phrases that end alike comes first.
const OPERATORS: [(&str, &str); 22] = [
    ("greater than or equal to", ">="),
    ("less than or equal to", "<="),
    ("no less than", ">="),
    ("no more than", "<="),
    ("at or above", ">="),
    ("at or below", "<="),
    ("at least", ">="),
    ("at most", "<="),
    ("up to", "<="),
    (">=", ">="),
    ("<=", "<="),
    ("over", ">"),
    ("above", ">"),
    ("exceeding", ">"),
    ("exceed", ">"),
    ("exceeds", ">"),
    ("exceeded", ">"),
    (">", ">"),
    ("under", "<"),
    ("below", "<"),
    ("<", "<"),
    ("exactly", ""),
];

/// A number that something is compared with.
pub struct Bound {
    /// This is empty for equality.
    pub operator: &'static str,
    pub number: f64,
    /// The position of the number.
    pub position: usize,
    pub span: Span,
}

pub fn number(word: &Word) -> Option<f64> {
    let spelt = SMALL_NUMBERS.split(' ').position(|spelt| spelt == word.text);
    word.number().or(spelt.map(|position| position as f64 + 1.0))
}

/// Returns the time up to now that the question is about, as a summary takes it.
pub fn period(question: &Question) -> Option<(String, Span)> {
    let words = &question.words;
    let is = |position: Option<usize>, list| {
        position.and_then(|position| words.get(position)).is_some_and(|word| word.is_in(list))
    };
    for (position, word) in words.iter().enumerate() {
        let is_after_since = is(position.checked_sub(1), "since");
        if word.is_in("today todays") || (is_after_since && word.is_in("midnight")) {
            return Some(("now/d".to_owned(), position - usize::from(is_after_since)..position + 1));
        }
        if is_after_since && word.is_in("yesterday") {
            return Some(("now-1d/d".to_owned(), position - 1..position + 1));
        }
        let Some((_, factor, letter)) = UNITS.iter().find(|(spellings, ..)| word.is_in(spellings)) else {
            continue;
        };
        let (mut start, mut count) = (position, 1.0);
        while is(start.checked_sub(1), "a an of") {
            start -= 1;
        }
        if let Some(before) = start.checked_sub(1) {
            let vague = [("half", 0.5), ("couple", 2.0), ("few", 3.0)]
                .into_iter()
                .find(|(text, _)| words[before].is_in(text));
            if let Some(given) = number(&words[before]).or(vague.map(|(_, count)| count)) {
                (start, count) = (before, given);
            }
        }
        let before = start.checked_sub(1);
        let is_ago = is(Some(position + 1), "ago");
        let opens = if is_ago {
            "since"
        } else if start < position {
            "last past previous within in"
        } else {
            "last past this"
        };
        if is(before, opens) && (start < position || word.text.len() > 1) {
            return Some((
                format!("{}{letter}", count * factor),
                start - 1..position + 1 + usize::from(is_ago),
            ));
        }
    }
    None
}

/// Returns the comparisons among the words that are still free.
pub fn bounds(question: &Question, is_free: impl Fn(usize) -> bool) -> Vec<Bound> {
    let words = &question.words;
    let is = |position: usize, list| words.get(position).is_some_and(|word| word.is_in(list));
    let direction =
        |position, more, less| [(MORE, more), (LESS, less)].into_iter().find(|(list, _)| is(position, list));
    let mut bounds: Vec<Bound> = Vec::new();
    for (position, word) in words.iter().enumerate() {
        let Some(number) = word.number().filter(|_| is_free(position)) else { continue };
        let mut add = |operator, span| bounds.push(Bound { operator, number, position, span });
        let follows = |phrase: &str| {
            let start = position.checked_sub(phrase.split(' ').count())?;
            words[start..position]
                .iter()
                .map(|word| word.text.as_str())
                .eq(phrase.split(' '))
                .then_some(start)
        };
        let is_number = |position: usize| words.get(position).is_some_and(|word| word.number().is_some());
        let opens_range = |at: usize| {
            at > 0 && is(at - 1, "between from") && is(at + 1, "and to") && is_number(at) && is_number(at + 2)
        };
        // A unit may stand between the number and "or more".
        let joint = (position + 1..=position + 2)
            .find(|joint| is(*joint, "or and") && !is(joint + 2, "than") && !is_number(joint + 2));
        let comparative = follows("than").and_then(|than| {
            (than.saturating_sub(2)..than).find_map(|start| Some((start, direction(start, ">", "<")?.1)))
        });

        if opens_range(position) {
            add(">=", position - 1..position + 1);
        } else if position.checked_sub(2).is_some_and(opens_range) {
            add("<=", position - 1..position + 1);
        } else if let Some((start, operator)) = OPERATORS
            .iter()
            .find_map(|(phrase, operator)| Some((follows(phrase)?, *operator)))
            .or(comparative)
        {
            add(operator, start..position + 1);
        } else if let Some((joint, (_, operator))) =
            joint.and_then(|joint| Some((joint, direction(joint + 1, ">=", "<=")?)))
        {
            add(operator, position..joint + 2);
        } else if is(position + 1, "+") {
            add(">=", position..position + 2);
        }
    }
    bounds
}
