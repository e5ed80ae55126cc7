//! A question as words, with the topics and names that it mentions, however they are inflected or misspelt.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::lexicon::{
    self, FILLERS, OPENERS, OPPOSITES, ORDERS, PHRASES, PRONOUNS, QUESTION_WORDS, SYMPTOMS, THINGS,
};
use crate::tools::{Cue, Topic};

pub const MOST_WORDS: usize = 300;

static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\B-)?\d+(?:,\d{3})*(?:\.\d+)*|\B\.\d+|\p{L}+(?:['’]\p{L}{1,2}\b)?|[<>!]=|[<>=%+]")
        .expect("a fixed pattern")
});
static CLAUSE_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[,;:.!]\s|[?\n—]|\s-+\s").expect("a fixed pattern"));
static TOPICS: LazyLock<Vec<(Topic, Vec<Word>)>> = LazyLock::new(|| {
    let phrases =
        PHRASES.iter().flat_map(|(topic, list)| list.split(',').map(|phrase| (*topic, split(phrase))));
    phrases.collect()
});
static FILLER_STEMS: LazyLock<HashSet<String>> =
    LazyLock::new(|| FILLERS.split_ascii_whitespace().map(stem).collect());
static KNOWN_STEMS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    TOPICS.iter().flat_map(|(_, phrase)| stems(phrase)).chain(FILLER_STEMS.iter().cloned()).collect()
});

/// The positions of some neighbouring words.
pub type Span = Range<usize>;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The word is in a clause that asks something.
    Asked,
    /// The word is in a clause that the asking one builds on.
    Context,
    /// The word is in a clause such as "Sorry to bother you".
    Aside,
}

pub struct Word {
    /// This is in lower case, without apostrophes and thousands separators.
    pub text: String,
    stem: String,
    pub bytes: Range<usize>,
    pub clause: usize,
    pub part: Part,
}

impl Word {
    pub fn is_in(&self, list: &str) -> bool {
        lexicon::has(list, &self.text)
    }

    pub fn is_filler(&self) -> bool {
        FILLER_STEMS.contains(&self.stem)
    }

    pub fn number(&self) -> Option<f64> {
        self.text.parse().ok().filter(|_| !self.text.starts_with(char::is_alphabetic))
    }

    /// Only a word that means nothing by itself is taken for a misspelling.
    fn is_like(&self, other: &Self) -> bool {
        if self.stem == other.stem {
            return true;
        }
        let is_slip = |typed: &str, meant: &str| {
            // Among short words, another letter makes another word, as in "order" and "older".
            let has_no_other_letter = typed.chars().all(|letter| meant.contains(letter));
            meant.len() >= 5
                && typed.len().abs_diff(meant.len()) <= 1
                && (meant.len() > 5 || has_no_other_letter)
                && typed.chars().next() == meant.chars().next()
                && strsim::osa_distance(typed, meant) == 1
        };
        (is_slip(&self.stem, &other.stem) || is_slip(&self.text, &other.text))
            && self.number().is_none()
            && !KNOWN_STEMS.contains(&self.stem)
    }
}

pub struct Question {
    pub text: String,
    /// Only the first [`MOST_WORDS`] are here.
    pub words: Vec<Word>,
    pub is_too_long: bool,
    topics: Vec<(Topic, Span)>,
}

impl Question {
    pub fn new(text: &str) -> Self {
        let mut words = split(text);
        let is_too_long = words.len() > MOST_WORDS;
        words.truncate(MOST_WORDS);
        let mut question = Self { text: text.to_owned(), words, is_too_long, topics: Vec::new() };
        question.find_topics();
        question.assign_parts();
        question
    }

    fn find_topics(&mut self) {
        let mut found = Vec::new();
        for (topic, phrase) in TOPICS.iter() {
            found.extend(self.find(phrase).into_iter().map(|span| (*topic, span)));
        }
        let is_within = |inner: &Span, outer: &Span| {
            inner != outer && outer.start <= inner.start && inner.end <= outer.end
        };
        let whole = found.iter().filter(|(_, span)| found.iter().all(|(_, other)| !is_within(span, other)));
        self.topics = whole.cloned().collect();

        for negation in self.spans(Topic::Negation) {
            let follows = |span: &Span| {
                (negation.end..=negation.end + 2).contains(&span.start)
                    && self.words[span.start].clause == self.words[negation.start].clause
            };
            let negated = self.topics.iter().enumerate().find_map(|(position, (topic, span))| {
                let (_, opposite) = OPPOSITES.iter().find(|(plain, _)| plain == topic && follows(span))?;
                Some((position, *opposite, span.clone()))
            });
            if let Some((position, opposite, span)) = negated {
                self.topics[position] = (opposite, span);
                self.topics.retain(|(_, span)| *span != negation);
            }
        }
    }

    fn assign_parts(&mut self) {
        let asks = |clause: &[Word]| {
            let opener = clause.iter().find(|word| !word.is_in("and so but please also ok hey hi i we just"));
            clause.iter().any(|word| word.is_in(QUESTION_WORDS))
                || opener.is_some_and(|word| word.is_in(OPENERS))
                || clause.last().is_some_and(|word| self.text[word.bytes.end..].starts_with('?'))
        };
        let mut asking =
            Vec::from_iter(self.clauses().filter(|clause| asks(clause)).map(|clause| clause[0].clause));
        if asking.is_empty() {
            asking.extend(self.clauses().map(|clause| clause[0].clause));
        }
        let asked = || self.words.iter().filter(|word| asking.contains(&word.clause));
        let refers_back = asked().any(|word| word.is_in(PRONOUNS))
            || asked().all(|word| word.is_filler() || word.is_in(QUESTION_WORDS));
        let mut parts = Vec::new();
        for clause in self.clauses() {
            let part = if asking.contains(&clause[0].clause) {
                Part::Asked
            } else if refers_back
                || clause[0].clause > asking[0]
                || clause[0].is_in("for in of among on over from with only")
            {
                Part::Context
            } else {
                Part::Aside
            };
            parts.extend(clause.iter().map(|_| part));
        }
        for (word, part) in self.words.iter_mut().zip(parts) {
            word.part = part;
        }
    }

    fn clauses(&self) -> impl Iterator<Item = &[Word]> {
        self.words.chunk_by(|one, next| one.clause == next.clause)
    }

    pub fn find(&self, phrase: &[Word]) -> Vec<Span> {
        let windows = self.words.windows(phrase.len().max(1)).enumerate();
        let matching = windows.filter(|(_, window)| {
            !phrase.is_empty() && window.iter().zip(phrase).all(|(word, wanted)| word.is_like(wanted))
        });
        matching.map(|(start, _)| start..start + phrase.len()).collect()
    }

    pub fn spans(&self, topic: Topic) -> Vec<Span> {
        self.topics.iter().filter(|(found, _)| *found == topic).map(|(_, span)| span.clone()).collect()
    }

    pub fn mentions(&self, any_of: &[Topic]) -> bool {
        self.topics.iter().any(|(topic, _)| any_of.contains(topic))
    }

    pub fn is_about(&self, position: usize, any_of: &[Topic]) -> bool {
        self.topics.iter().any(|(topic, span)| span.contains(&position) && any_of.contains(topic))
    }

    /// Whether the word is one that only the cluster could give a meaning to.
    pub fn is_unknown(&self, position: usize) -> bool {
        self.words.get(position).is_some_and(|word| {
            word.text.chars().count() > 1
                && word.number().is_none()
                && !word.is_filler()
                && !word.is_in(QUESTION_WORDS)
                && self.topics.iter().all(|(_, span)| !span.contains(&position))
        })
    }

    pub fn cued(&self, cue: &Cue) -> Vec<Span> {
        match cue {
            Cue::Topic(topic) => self.spans(*topic),
            Cue::Name(name) => self.naming(name),
            Cue::Symptoms(text) => {
                let text = Self::new(text);
                let shared = SYMPTOMS.into_iter().filter(|symptom| text.mentions(&[*symptom]));
                shared.flat_map(|symptom| self.spans(symptom)).collect()
            }
        }
    }

    /// Finds a name whole, or else by a telling part, as `price` is of `unit_price`. A name that speaks
    /// of a duration is also found by any other word for one.
    pub fn naming(&self, name: &str) -> Vec<Span> {
        let parts = split(name);
        let mut spans = self.find(&parts);
        if !spans.is_empty() {
            return spans;
        }
        for part in parts.chunks(1) {
            let mut topics = TOPICS
                .iter()
                .filter(|(_, phrase)| matches!(&phrase[..], [only] if only.stem == part[0].stem));
            if topics.any(|(topic, _)| *topic == Topic::Duration) {
                spans.extend(self.spans(Topic::Duration));
            }
            spans.extend(self.find(part).into_iter().filter(|span| self.is_unknown(span.start)));
        }
        spans
    }

    /// Returns the negation that a word stands under, as in "not from Spain".
    pub fn negation_of(&self, position: usize) -> Option<Span> {
        self.spans(Topic::Negation).into_iter().find(|negation| {
            (negation.end..=negation.end + 3).contains(&position)
                && self.words[negation.start].clause == self.words[position].clause
                && (negation.end..position).all(|between| !self.words[between].is_in("and but with where"))
        })
    }

    /// Returns the words that say what is wanted, such as "open alerts" in "how many open alerts are there".
    pub fn focus(&self) -> Span {
        let forms = [Topic::Count, Topic::Which, Topic::Total, Topic::All];
        let is_form = |position: usize| self.is_about(position, &forms);
        let asked = |position: &usize| self.words[*position].part == Part::Asked;
        let Some(opening) = (0..self.words.len()).filter(asked).find(|position| is_form(*position)) else {
            return 0..0;
        };
        let rest = (opening..self.words.len())
            .take_while(|position| self.words[*position].clause == self.words[opening].clause);
        let mut rest = rest.skip_while(|position| {
            is_form(*position) || self.words[*position].is_in("is are was were me us the our my of")
        });
        let Some(start) = rest.next().filter(|start| !self.words[*start].is_filler()) else { return 0..0 };
        start..start + 1 + rest.take_while(|position| !self.words[*position].is_filler()).count()
    }

    /// Whether this is the kind of thing that the question asks to count or name.
    pub fn asks_for(&self, thing: Topic) -> bool {
        let head = self.focus().find(|position| self.is_about(*position, &THINGS));
        let Some(head) = head else { return false };
        // In "monitor alerts" the second noun is what is wanted.
        let is_compound = self.focus().contains(&(head + 1)) && self.is_about(head + 1, &THINGS);
        self.is_about(head + usize::from(is_compound), &[thing])
    }

    pub fn has_several_parts(&self) -> bool {
        let asking = self.clauses().filter(|clause| clause[0].part == Part::Asked);
        asking.count() > 1
            || self.words.iter().any(|word| word.part == Part::Asked && word.is_in("and or vs versus plus"))
    }

    pub fn is_an_order(&self) -> bool {
        let is_order = |clause: &[Word]| {
            let mut words = clause.iter().skip_while(|word| word.is_in("please can could you just now"));
            words.next().is_some_and(|verb| verb.part == Part::Asked && verb.is_in(ORDERS))
        };
        self.clauses().any(is_order) && !self.mentions(&[Topic::Count, Topic::Which, Topic::Why, Topic::When])
    }

    /// Returns some words as they were typed.
    pub fn typed(&self, span: &Span) -> &str {
        &self.text[self.words[span.start].bytes.start..self.words[span.end - 1].bytes.end]
    }
}

/// Returns one word more than [`MOST_WORDS`] at most. Letters and digits come apart, as in `sev1` and `24h`.
pub fn split(text: &str) -> Vec<Word> {
    let (mut words, mut clause, mut end) = (Vec::new(), 0, 0);
    for found in WORD.find_iter(text).take(MOST_WORDS + 1) {
        clause += usize::from(CLAUSE_END.is_match(&text[end..found.start()]));
        end = found.end();
        let text = found.as_str().to_lowercase().replace(['\'', '’', ','], "");
        words.push(Word { stem: stem(&text), text, bytes: found.range(), clause, part: Part::Asked });
    }
    words
}

fn stems(words: &[Word]) -> impl Iterator<Item = String> {
    words.iter().map(|word| word.stem.clone())
}

/// Takes off the endings of plurals and verbs. The lexicon tells some forms apart, which keep theirs.
fn stem(word: &str) -> String {
    const KEPT: &str = "mapping mappings mapped running triggered indexing indexed called numbers firing fired paging summed \
                        restarted started placed working doing missing listed logged recorded saved stored";
    if lexicon::has(KEPT, word) || !word.is_ascii() || word.starts_with(|first: char| !first.is_alphabetic())
    {
        return word.to_owned();
    }
    let without = |ending: &str| word.strip_suffix(ending).filter(|rest| rest.len() >= 3);
    if let Some(rest) = without("ies") {
        return format!("{rest}y");
    }
    let is_singular = ["ss", "us", "is"].iter().any(|ending| word.ends_with(ending));
    let plural = without("s").filter(|_| !is_singular);
    let mut stem = without("ing").or(without("ed")).or(plural).unwrap_or(word).to_owned();
    let has_double = matches!(stem.as_bytes(), [.., one, other] if one == other);
    if stem.len() > 4 && (stem.ends_with('e') || has_double) {
        stem.pop();
    }
    stem
}
