//! What a read could not see, and the one rule for what that means to its answer.

use std::fmt;
use std::mem::discriminant;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::error::{Code, Error, Result};

/// Something that a read could not see. Each holds a sentence for the person who asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// Part of the data failed to be read, such as an index that the caller was refused.
    Unread(Error),
    /// The caller is shown only part of the data, such as one team's alerts.
    PartialView(String),
    /// The search passed over some data without failing, such as closed indexes or a silent node.
    Skipped(String),
    /// A check for missing data could not be made, so some may be missing.
    Unchecked(String),
    /// Only a sample, or only the first so many, were read or listed.
    Capped(String),
    /// There is nothing to read, because the cluster lacks the plugin that would produce it.
    PluginAbsent(String),
    /// Every result is there, but some of their details are not, such as names or counts.
    MissingDetails(String),
}

impl Gap {
    /// Returns what a read that failed means to an answer that can do without it.
    pub fn of_failure(error: Error) -> Self {
        if error.code == Code::PluginAbsent { Self::PluginAbsent(error.message) } else { Self::Unread(error) }
    }

    pub fn may_hide_results(&self) -> bool {
        match self {
            Self::Unread(_)
            | Self::PartialView(_)
            | Self::Skipped(_)
            | Self::Unchecked(_)
            | Self::Capped(_) => true,
            Self::PluginAbsent(_) | Self::MissingDetails(_) => false,
        }
    }
}

impl PartialEq for Gap {
    fn eq(&self, other: &Self) -> bool {
        discriminant(self) == discriminant(other) && self.to_string() == other.to_string()
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unread(error) => error.fmt(formatter),
            Self::PartialView(sentence)
            | Self::Skipped(sentence)
            | Self::Unchecked(sentence)
            | Self::Capped(sentence)
            | Self::PluginAbsent(sentence)
            | Self::MissingDetails(sentence) => formatter.write_str(sentence),
        }
    }
}

/// Something that the reader of an answer has to be told.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Gap(Gap),
    /// The answer is whole, but the question may not be the one that was meant, or a setting had no effect.
    Hint(String),
    Unmet(Unmet),
    /// This says what a model's call of a tool was asked, and what it found.
    Evidence(String),
}

/// A step's output that is not what its author expects.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unmet {
    pub step: String,
    pub expected: String,
    pub actual: String,
}

impl fmt::Display for Unmet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, expected, actual } = self;
        write!(formatter, "Step [{step}] was expected to give [{expected}], and gave [{actual}].")
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gap(gap) => gap.fmt(formatter),
            Self::Hint(sentence) => formatter.write_str(sentence),
            Self::Unmet(unmet) => unmet.fmt(formatter),
            Self::Evidence(sentence) => write!(formatter, "Evidence: {sentence}"),
        }
    }
}

/// The notes on one answer, in order and without repeats. Adding one means saying whether it is a
/// gap or a hint.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[must_use = "dropping notes can turn a partial answer into a false all-clear"]
#[serde(from = "Vec<Note>", into = "Vec<Note>")]
pub struct Notes(IndexMap<String, Note>);

/// How far an answer can be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Complete,
    /// There may be results that were not seen, so triage cannot say `ok`.
    Partial,
}

impl Notes {
    pub fn gap(&mut self, gap: Gap) {
        self.add(Note::Gap(gap));
    }

    pub fn hint(&mut self, sentence: impl Into<String>) {
        self.add(Note::Hint(sentence.into()));
    }

    pub fn unmet(&mut self, unmet: Unmet) {
        self.add(Note::Unmet(unmet));
    }

    pub fn evidence(&mut self, sentence: String) {
        self.add(Note::Evidence(sentence));
    }

    pub fn append(&mut self, others: Self) {
        for note in others.0.into_values() {
            self.add(note);
        }
    }

    fn add(&mut self, note: Note) {
        self.0.entry(note.to_string()).or_insert(note);
    }

    /// Returns the same notes without some of the gaps.
    pub fn without(mut self, is_unwanted: impl Fn(&Gap) -> bool) -> Self {
        self.0.retain(|_, note| !matches!(note, Note::Gap(gap) if is_unwanted(gap)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.0.values().filter_map(|note| match note {
            Note::Gap(gap) => Some(gap),
            _ => None,
        })
    }

    pub fn unmet_expectations(&self) -> impl Iterator<Item = &Unmet> {
        self.0.values().filter_map(|note| match note {
            Note::Unmet(unmet) => Some(unmet),
            _ => None,
        })
    }

    /// Returns every note as it is shown.
    pub fn sentences(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Returns the other notes, for a reader who is shown the evidence apart from them.
    pub fn without_evidence(&self) -> Vec<String> {
        self.0.values().filter(|note| !matches!(note, Note::Evidence(_))).map(Note::to_string).collect()
    }

    /// Returns the text that follows an answer in a chat, which has no other place for notes.
    pub fn beneath_an_answer(&self) -> String {
        self.without_evidence().iter().map(|note| format!("\n\nNote: {note}")).collect()
    }

    /// Decides what the gaps mean for an answer. One that found nothing, while some of the data
    /// failed to be read, is an error. Any other stands, with these notes beside it.
    pub fn judge(&self, found_nothing: bool) -> Result<Completeness> {
        for gap in self.gaps() {
            if found_nothing && let Gap::Unread(error) = gap {
                return Err(error.clone().during("None were found, but not everything could be read"));
            }
        }
        Ok(if self.gaps().any(Gap::may_hide_results) {
            Completeness::Partial
        } else {
            Completeness::Complete
        })
    }
}

impl From<Gap> for Notes {
    fn from(gap: Gap) -> Self {
        Self::from(vec![Note::Gap(gap)])
    }
}

impl From<Vec<Note>> for Notes {
    fn from(notes: Vec<Note>) -> Self {
        Self(notes.into_iter().map(|note| (note.to_string(), note)).collect())
    }
}

impl From<Notes> for Vec<Note> {
    fn from(notes: Notes) -> Self {
        notes.0.into_values().collect()
    }
}

impl Extend<Gap> for Notes {
    fn extend<I: IntoIterator<Item = Gap>>(&mut self, gaps: I) {
        for gap in gaps {
            self.gap(gap);
        }
    }
}

impl FromIterator<Gap> for Notes {
    fn from_iter<I: IntoIterator<Item = Gap>>(gaps: I) -> Self {
        let mut notes = Self::default();
        notes.extend(gaps);
        notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_answer_with_unread_data_is_an_error_and_any_other_is_partial() {
        let notes = Notes::from(Gap::Unread(Error::forbidden("Index [a] was not read")));
        assert!(notes.judge(true).unwrap_err().is_forbidden());
        assert_eq!(notes.judge(false).unwrap(), Completeness::Partial);
        assert_eq!(
            Notes::from(Gap::PartialView("One team.".into())).judge(true).unwrap(),
            Completeness::Partial
        );
    }

    #[test]
    fn hints_and_harmless_gaps_leave_an_answer_complete_and_are_told_once() {
        let mut notes = Notes::from(Gap::PluginAbsent("No plugin.".into()));
        notes.hint("Ignored.");
        notes.hint("Ignored.");
        assert_eq!(notes.judge(true).unwrap(), Completeness::Complete);
        assert_eq!(notes.sentences(), ["No plugin.", "Ignored."]);
    }
}
