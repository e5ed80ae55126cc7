//! Builds an answer out of what the tools said: the statements that account for most of the question.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::grounding::Reading;
use super::lexicon::{FORMS, THINGS};
use super::question::{Part, Question, Span};
use crate::core::error::Error;
use crate::core::gap::Notes;
use crate::tools::{Cue, Statement, Statements, Topic};

/// A capable model ends with this if no result answers the question.
pub const NOTHING_ANSWERS: &str = "NO ANSWER";
const OUT_OF_SCOPE: &str = "No tool says anything about that. The tools cover the cluster's health and problems, \
its nodes, indexes and documents, and its alerts, monitors, anomalies and detectors.";
/// What a word that a statement accounts for adds to its score.
const ASKED_WORD: u32 = 10;
const OTHER_WORD: u32 = 4;
const VAGUE_WORD: u32 = 3;
/// These settle which of two statements leads, if they account for the same words.
const RIGHT_KIND: u32 = 6;
const URGENT: u32 = 3;
const PICKED: u32 = 2;
const MOST_PARTS: usize = 3;
/// To pass over one of these would be to count something other than what was asked.
const NARROWING: [Topic; 10] = [
    Topic::Average,
    Topic::Comparison,
    Topic::Disabled,
    Topic::Failure,
    Topic::Median,
    Topic::Moment,
    Topic::Negation,
    Topic::Share,
    Topic::Sum,
    Topic::Least,
];

/// A call that was made, and how it ended.
pub struct Consulted {
    pub reading: Reading,
    pub outcome: Result<(Statements, Notes), Error>,
}

pub struct Choice {
    /// The text of the answer, or why there is none.
    pub answer: Result<String, String>,
    /// The positions of the calls that it rests on.
    pub calls: Vec<usize>,
}

/// How well one statement answers the question.
struct Fit<'a> {
    call: usize,
    position: usize,
    reading: &'a Reading,
    statement: &'a Statement,
    /// For each word of the question, what the statement gets for it.
    weights: Vec<u32>,
    /// The words that call for this very statement.
    own_words: Vec<usize>,
    score: u32,
}

/// Chooses for a small model, whose picks may have nothing to do with the question.
pub fn choose(question: &Question, calls: &[Consulted]) -> Choice {
    let fits = ranked(question, calls);
    let chosen = parts(question, &fits);
    let is_covered = |position: usize| chosen.iter().any(|fit| fit.weights[position] > 0);

    // Another tool must not answer in place of one that failed.
    for (position, Consulted { reading, outcome }) in calls.iter().enumerate() {
        let subjects = reading.tool.subjects.iter().take(1).flat_map(|topic| question.spans(*topic));
        let is_missed = subjects.chain(reading.used.clone()).flatten().any(|word| !is_covered(word));
        if let Err(error) = outcome
            && (chosen.is_empty() || is_missed || reading.is_picked)
        {
            return Choice {
                answer: Err(format!("{} failed: {}", reading.tool.name, error.message)),
                calls: vec![position],
            };
        }
    }
    let Some(lead) = chosen.first() else {
        let picked = (0..calls.len()).filter(|position| calls[*position].reading.is_picked);
        return Choice { answer: Err(OUT_OF_SCOPE.to_owned()), calls: picked.collect() };
    };

    let mut used = Vec::from_iter(chosen.iter().map(|fit| fit.call));
    used.sort_unstable();
    used.dedup();
    let left_over = Vec::from_iter(
        (0..question.words.len()).filter(|word| !is_covered(*word) && matters(question, *word, lead)),
    );
    if !left_over.is_empty() {
        let words = Vec::from_iter(left_over.iter().map(|word| question.typed(&(*word..word + 1))));
        let why = format!("masthand could not apply [{}] to anything that it can look up.", words.join(" "));
        return Choice { answer: Err(why), calls: used };
    }
    let mut text = written(&Vec::from_iter(chosen.iter().map(|fit| (fit.call, fit.position))), calls);
    if !lead.reading.tool.has_filters
        && question.spans(Topic::Moment).into_iter().flatten().any(|word| !is_covered(word))
    {
        text += "\nThis is how things are now. `masthand history` tells of earlier times.";
    }
    Choice { answer: Ok(text), calls: used }
}

/// Chooses for a capable model, which ends by quoting the statements that answer. Returns `None` if it
/// quotes none.
pub fn quoted(closing_words: &str, calls: &[Consulted]) -> Option<String> {
    let mut found = Vec::new();
    for (call, summary) in summaries(calls) {
        for (position, statement) in summary.all.iter().enumerate() {
            let at = closing_words.find(statement.text.trim_end_matches('.'));
            found.extend(at.map(|at| (at, (call, position))));
        }
    }
    found.sort_unstable();
    found.dedup_by_key(|(at, _)| *at);
    (!found.is_empty()).then(|| written(&Vec::from_iter(found.into_iter().map(|(_, place)| place)), calls))
}

/// Chooses among the calls of a capable model that quoted nothing. Its arguments are taken as they are.
pub fn best(question: &Question, calls: &[Consulted]) -> Option<String> {
    let fits = ranked(question, calls);
    let mut chosen = Vec::from_iter(parts(question, &fits).iter().map(|fit| (fit.call, fit.position)));
    // The question may be in another language. Among several calls, nothing then says which one answers it.
    if chosen.is_empty() && calls.len() == 1 {
        chosen.push((0, 0));
    }
    (!chosen.is_empty()).then(|| written(&chosen, calls))
}

fn summaries(calls: &[Consulted]) -> impl Iterator<Item = (usize, &Statements)> {
    let numbered = calls.iter().enumerate();
    numbered.filter_map(|(position, call)| call.outcome.as_ref().ok().map(|(summary, _)| (position, summary)))
}

/// Returns the statements that are about the question, the best first.
fn ranked<'a>(question: &Question, calls: &'a [Consulted]) -> Vec<Fit<'a>> {
    let mut fits = Vec::new();
    for (call, summary) in summaries(calls) {
        for (position, statement) in summary.all.iter().enumerate() {
            let reading = &calls[call].reading;
            let weights = vec![0; question.words.len()];
            let fit = Fit { call, position, reading, statement, weights, own_words: Vec::new(), score: 0 };
            fits.extend(fit.measured(question));
        }
    }
    fits.sort_by_key(|fit| Reverse(fit.score));
    fits
}

impl Fit<'_> {
    /// Returns `None` if the statement does not answer the question.
    fn measured(mut self, question: &Question) -> Option<Self> {
        let (reading, statement) = (self.reading, self.statement);
        for span in &reading.used {
            self.cover(question, span, false);
            self.own_words.extend(span.clone());
        }
        // A word that became an argument, such as "disk" in a monitor's name, is no topic as well.
        let free = |cue: &Cue| {
            let mut spans = question.cued(cue);
            spans.retain(|span| reading.used.iter().all(|used| !used.contains(&span.start)));
            spans
        };
        for any_of in &statement.required {
            let spans = Vec::from_iter(any_of.iter().flat_map(free));
            if spans.is_empty() {
                return None;
            }
            self.own_words.extend(spans.into_iter().flatten());
        }
        self.own_words
            .extend(statement.subject.into_iter().flat_map(|subject| free(&subject.into())).flatten());

        let subjects =
            Vec::from_iter(reading.tool.subjects.iter().chain(&[Topic::Cluster]).copied().map(Cue::from));
        for cue in statement.required.iter().flatten().chain(&statement.related).chain(&subjects) {
            let is_vague = matches!(
                cue,
                Cue::Topic(Topic::Which | Topic::Any | Topic::All | Topic::Cluster | Topic::Each)
            );
            for span in free(cue) {
                self.cover(question, &span, is_vague);
            }
        }

        let covered = || (0..question.words.len()).filter(|word| self.weights[*word] > 0);
        let is_right_kind = statement.subject.is_some_and(|subject| question.asks_for(subject))
            && covered().any(|word| question.is_about(word, &[Topic::Count, Topic::Which]));
        let is_relevant = is_right_kind || covered().any(|word| !question.is_about(word, &FORMS));
        let bonuses =
            [(is_right_kind, RIGHT_KIND), (statement.is_urgent, URGENT), (reading.is_picked, PICKED)];
        self.score = self.weights.iter().sum::<u32>()
            + bonuses.iter().map(|(applies, bonus)| u32::from(*applies) * bonus).sum::<u32>();
        is_relevant.then_some(self)
    }

    /// A phrase counts little more than a word, so that a long name does not outweigh all else.
    fn cover(&mut self, question: &Question, span: &Span, is_vague: bool) {
        for position in span.clone() {
            let weight = match question.words[position].part {
                _ if position > span.start => 1,
                Part::Asked if is_vague => VAGUE_WORD,
                Part::Asked => ASKED_WORD,
                _ if is_vague => 1,
                _ => OTHER_WORD,
            };
            self.weights[position] = self.weights[position].max(weight);
        }
    }
}

/// Returns the best statement, and one more for each other thing that the question asks.
fn parts<'f, 'a>(question: &Question, fits: &'f [Fit<'a>]) -> Vec<&'f Fit<'a>> {
    let mut chosen = Vec::from_iter(fits.first());
    while question.has_several_parts() && chosen.len() < MOST_PARTS {
        let is_new = |fit: &Fit, word: usize| {
            fit.weights[word] == ASKED_WORD
                && !question.is_about(word, &FORMS)
                && chosen.iter().all(|earlier| earlier.weights[word] == 0)
        };
        match fits.iter().find(|fit| fit.own_words.iter().any(|word| is_new(fit, *word))) {
            Some(fit) => chosen.push(fit),
            None => break,
        }
    }
    chosen
}

/// Whether a word that no statement accounts for makes the `lead` an answer to another question.
fn matters(question: &Question, position: usize, lead: &Fit) -> bool {
    let (words, word) = (&question.words, &question.words[position]);
    if word.part != Part::Asked {
        return word.part == Part::Context
            && lead.reading.tool.has_filters
            && question.is_about(position, &[Topic::Moment]);
    }
    let focus = question.focus();
    let is_focus_missed = focus.clone().all(|word| lead.weights[word] == 0);
    if focus.contains(&position)
        && is_focus_missed
        && !question.is_about(position, &FORMS)
        && !lead.statement.is_urgent
    {
        return true;
    }
    let is_attached = position > 0 && words[position - 1].bytes.end == word.bytes.start;
    if lead.reading.tool.has_filters
        && (question.is_about(position, &NARROWING) || (word.number().is_some() && !is_attached))
    {
        return true;
    }
    // A statement that needs no cue is a tool's general answer, so it is the likeliest to be beside the point.
    if !question.is_unknown(position)
        || !(lead.statement.required.is_empty() || lead.reading.tool.has_filters)
    {
        return false;
    }
    let is_noun =
        |at: usize| question.is_about(at, &THINGS) || lead.reading.used.iter().any(|span| span.contains(&at));
    let is_in_clause = |at: usize| words.get(at).is_some_and(|other| other.clause == word.clause);
    let is_verb = (word.text.ends_with("ed") || word.text.ends_with("ing")) && is_in_clause(position + 1);
    let earlier = words[..position].last().filter(|earlier| earlier.clause == word.clause);
    let is_after_noun = earlier.is_some() && is_noun(position - 1);
    let describes_noun = is_in_clause(position + 1)
        && is_noun(position + 1)
        && !is_after_noun
        && !earlier.is_some_and(|earlier| earlier.is_in("we i you it to"));
    let is_after_link = earlier.is_some_and(|earlier| {
        earlier.is_in("from with for in on by are is were was did does has an any or")
    });
    let is_count =
        lead.statement.required.is_empty() && question.mentions(&[Topic::Count, Topic::Any, Topic::Total]);
    describes_noun
        || (is_after_link && !is_verb)
        || (lead.statement.required.is_empty() && !is_count && lead.reading.tool.has_filters)
}

/// The first line has the chosen statements, each given as the positions of its call and of itself.
/// Whatever limits them comes with them.
fn written(chosen: &[(usize, usize)], calls: &[Consulted]) -> String {
    let (mut lead, mut beneath) = (Vec::new(), Vec::new());
    for (call, position) in chosen {
        let Consulted { reading, outcome: Ok((summary, notes)) } = &calls[*call] else { continue };
        let mut statements = summary.all.iter().skip(*position);
        lead.extend(summary.dropped.iter().cloned());
        lead.extend(statements.next().map(|statement| statement.text.clone()));
        let gaps = notes.gaps().filter(|gap| gap.may_hide_results());
        beneath.extend(gaps.map(|gap| format!("This may not be all: {gap}")));
        beneath.extend(
            statements.take_while(|statement| statement.is_sequel).map(|statement| statement.text.clone()),
        );
        beneath.extend(reading.remarks.iter().chain(&summary.remarks).cloned());
    }
    let lead = IndexSet::<String>::from_iter(lead);
    let mut lines = IndexSet::from([Vec::from_iter(lead.iter().map(String::as_str)).join(" ")]);
    lines.extend(beneath.into_iter().filter(|line| !lead.contains(line)));
    Vec::from_iter(lines).join("\n")
}
