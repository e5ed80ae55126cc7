//! Finds the pattern of each log line, by the Brain method: the words that occur equally often in
//! the same place are the line's fixed part.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

const VARIABLE: &str = "<*>";
/// A stack trace is recognised by its start.
const LONGEST_LINE: usize = 2000;

static MASKS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    let masks = [
        (r"/?(?:[0-9]+\.){3}[0-9]+(?::[0-9]+)?:?", "<*IP*>"),
        (
            r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{3})?(?:Z|[+-][0-9]{2}:?[0-9]{2})?",
            "<*DATETIME*>",
        ),
        (
            r"0[xX][0-9a-fA-F]+|[a-zA-Z]+[0-9]+|(?:[+-]?[0-9]{4,}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
            VARIABLE,
        ),
    ];
    masks.map(|(pattern, mask)| (Regex::new(pattern).expect("a fixed pattern"), mask))
});

fn masked(line: &str) -> String {
    static NUMBER_AFTER_PUNCTUATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([^A-Za-z0-9 ])-?\+?[0-9]+").expect("a fixed pattern"));
    let start = line[..line.floor_char_boundary(LONGEST_LINE)].to_owned();
    let text =
        MASKS.iter().fold(start, |text, (pattern, mask)| pattern.replace_all(&text, *mask).into_owned());
    let mask_if_enclosed = |found: &regex::Captures| match text[found.get_match().end()..].chars().next() {
        Some(next) if !next.is_ascii_alphanumeric() => format!("{}{VARIABLE}", &found[1]),
        _ => found[0].to_owned(),
    };
    NUMBER_AFTER_PUNCTUATION.replace_all(&text, mask_if_enclosed).replace([',', '+'], " ")
}

/// A line's number of words, and its [`signature`].
type Class = (usize, (usize, usize));

/// How often a line's fixed words occur, and how many of them it has.
fn signature(counts: &[usize]) -> (usize, usize) {
    let highest = counts.iter().copied().max().unwrap_or(0);
    let mut words_by_count = BTreeMap::new();
    counts
        .iter()
        .filter(|count| **count * 10 > highest * 3)
        .for_each(|count| *words_by_count.entry(*count).or_insert(0) += 1);
    words_by_count.into_iter().max_by_key(|(count, words)| (*words, *count)).unwrap_or_default()
}

/// One pattern for each line. A rare word is a variable once `threshold` words take its place.
pub fn patterns<'a>(lines: impl IntoIterator<Item = &'a str>, threshold: usize) -> Vec<String> {
    let masked: Vec<_> = lines.into_iter().map(masked).collect();
    let lines: Vec<Vec<_>> =
        masked.iter().map(|line| line.split_whitespace().enumerate().collect()).collect();
    let mut occurrences = HashMap::new();
    lines.iter().flatten().for_each(|placed| *occurrences.entry(placed).or_insert(0) += 1);
    let count = |placed: &(usize, &str)| occurrences.get(placed).copied().unwrap_or(0);

    let classes: Vec<_> = lines
        .iter()
        .map(|line| (line.len(), signature(&line.iter().map(count).collect::<Vec<_>>())))
        .collect();
    let mut choices: HashMap<_, HashSet<&str>> = HashMap::new();
    for (line, class) in lines.iter().zip(&classes) {
        line.iter()
            .for_each(|(position, word)| _ = choices.entry((class, *position)).or_default().insert(word));
    }

    let pattern = |(line, class): (&Vec<(usize, &str)>, &Class)| {
        let (_, (usual, _)) = *class;
        let words = line.iter().map(|placed| {
            let alternatives = choices.get(&(class, placed.0)).map_or(0, HashSet::len);
            let varies = (count(placed) > usual && alternatives > 1)
                || (count(placed) < usual && alternatives >= threshold);
            if varies { VARIABLE } else { placed.1 }
        });
        words.collect::<Vec<_>>().join(" ")
    };
    lines.iter().zip(&classes).map(pattern).collect()
}

/// The same, with neighbouring variables as one, so that patterns of different times compare.
pub fn collapsed_patterns<'a>(lines: impl IntoIterator<Item = &'a str>, threshold: usize) -> Vec<String> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<\*>(?: ?<\*>)+").expect("a fixed pattern"));
    patterns(lines, threshold).iter().map(|pattern| RUN.replace_all(pattern, VARIABLE).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn addresses_times_and_numbers_are_masked() {
        let line =
            "from 10.0.0.7:9300 at 2026-03-01T08:00:00.120Z, shard [3] took 7.25 of 48000 ms on node12";
        assert_eq!(
            patterns([line], 5),
            ["from <*IP*> at <*DATETIME*> shard [<*>] took 7<*> of <*> ms on <*>"]
        );
    }

    #[test]
    fn a_word_becomes_a_variable_at_the_threshold() {
        let lines = ["fig", "plum", "pear"].map(|fruit| format!("basket holds one {fruit}"));
        let mine = |threshold| patterns(lines.iter().map(String::as_str), threshold);
        assert_eq!(mine(3), ["basket holds one <*>"; 3]);
        assert_eq!(mine(4), lines);
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_pattern_does_not_depend_on_the_order_of_lines(mut lines in prop::collection::vec("[ab1é.:, -]{0,12}", 0..12)) {
            let forwards = patterns(lines.iter().map(String::as_str), 2);
            lines.reverse();
            let backwards = patterns(lines.iter().map(String::as_str), 2);
            prop_assert_eq!(forwards.len(), lines.len());
            prop_assert!(forwards.iter().eq(backwards.iter().rev()));
        }
    }
}
