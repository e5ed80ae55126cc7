//! Finds the cluster's own names in a question.

use std::cmp::Reverse;

use super::lexicon::THINGS;
use super::question::{Part, Question, Span, split};
use crate::tools::Topic;

/// Returns the names that the question has in full. Of two that overlap, the longer counts.
pub fn whole<'a>(question: &Question, names: &'a [String]) -> Vec<(&'a str, Span)> {
    let mut found = Vec::new();
    for name in names {
        found.extend(question.find(&split(name)).into_iter().map(|span| (name.as_str(), span)));
    }
    // A name as it was typed comes before one that is only spelt alike.
    found.sort_by_key(|(name, span)| (Reverse(span.len()), !question.typed(span).eq_ignore_ascii_case(name)));
    let mut kept: Vec<(&str, Span)> = Vec::new();
    for (name, span) in found {
        if kept.iter().all(|(_, other)| other.end <= span.start || span.end <= other.start) {
            kept.push((name, span));
        }
    }
    kept.sort_by_key(|(_, span)| (question.words[span.start].part != Part::Asked, span.start));
    kept
}

/// Returns the names that the question has in full, or else the only one that it has a part of, as "the
/// backup monitor" has of `nightly backup`. A single word counts only where a name would stand.
pub fn mentioned<'a>(question: &Question, names: &'a [String], nouns: &[Topic]) -> Vec<(&'a str, Span)> {
    let whole = whole(question, names);
    if !whole.is_empty() {
        return whole;
    }
    let mut best: Vec<(&str, Span)> = Vec::new();
    for name in names {
        let parts = split(name);
        let runs = (1..parts.len()).rev().flat_map(|length| parts.windows(length));
        let Some(span) =
            runs.flat_map(|run| question.find(run)).find(|span| may_be_name(question, span, nouns))
        else {
            continue;
        };
        let longest = best.first().map_or(0, |(_, span)| span.len());
        if span.len() > longest {
            best.clear();
        }
        if span.len() >= longest && best.iter().all(|(known, _)| known != name) {
            best.push((name, span));
        }
    }
    if best.len() == 1 { best } else { Vec::new() }
}

fn may_be_name(question: &Question, span: &Span, nouns: &[Topic]) -> bool {
    let first = &question.words[span.start];
    let is_telling = |position: usize| {
        !question.words[position].is_filler() && question.words[position].number().is_none()
    };
    if first.part == Part::Aside || !span.clone().any(is_telling) {
        return false;
    }
    if span.len() > 1 {
        return true;
    }
    // These words are filters of their own, as in "error alerts".
    let states = [Topic::Failure, Topic::Active, Topic::Completed, Topic::Disabled, Topic::Severity];
    if question.is_about(span.start, &states) {
        return false;
    }
    if nouns.contains(&Topic::Index) {
        return question.is_unknown(span.start) || question.is_about(span.start, &[Topic::Document]);
    }
    let is_before_noun = question.is_about(span.end, nouns);
    let mut earlier = question.words[..span.start].iter().rev().skip_while(|word| word.is_in("the"));
    let is_after_link = earlier.next().is_some_and(|word| word.is_in("for from on did does has"));
    !question.is_about(span.start, &THINGS) && question.mentions(nouns) && (is_before_noun || is_after_link)
}
