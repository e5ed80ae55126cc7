//! The spelling of counts, lists and quoted messages in findings.

use std::fmt::Display;

const LONGEST_QUOTE: usize = 320;
const MOST_NAMED: usize = 3;

/// Returns words such as `1 index` or `2 indexes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {}", noun_for(number, noun))
}

/// Returns a noun in the form that goes with a number.
pub fn noun_for(number: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if number == 1 => noun.to_owned(),
        Some(stem) => format!("{stem}ies"),
        None => format!("{noun}{}", if noun.ends_with('x') { "es" } else { "s" }),
    }
}

/// Returns words such as `a, b, c and 4 more`.
pub fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    first_of(MOST_NAMED, names)
}

/// Names at most so many, and counts the rest.
pub fn first_of(most: usize, names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let named = names.by_ref().take(most).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Puts a message on one line. A long message keeps its end too, because Java puts the innermost cause there.
pub fn shortened(message: &str) -> String {
    shortened_to(LONGEST_QUOTE, message)
}

pub fn shortened_to(longest: usize, message: &str) -> String {
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() <= longest {
        return line;
    }
    let (start, end) =
        (line.floor_char_boundary(longest / 2), line.ceil_char_boundary(line.len() - longest / 2));
    format!("{} ... {}", &line[..start], &line[end..])
}
