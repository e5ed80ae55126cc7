//! A summary's sentences, each with the questions that it answers.

use indexmap::IndexSet;

use super::topic::Topic;

/// Something that a question may mention.
#[derive(Debug, Clone)]
pub enum Cue {
    Topic(Topic),
    /// The name of something in the cluster, such as a field.
    Name(String),
    /// Any symptom that this text mentions too.
    Symptoms(String),
}

impl From<Topic> for Cue {
    fn from(topic: Topic) -> Self {
        Self::Topic(topic)
    }
}

impl From<&str> for Cue {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

/// A sentence that is true and clear by itself, so that it can be shown without the others.
#[derive(Debug, Clone, Default)]
pub struct Statement {
    pub text: String,
    /// It answers only a question that mentions one cue of each of these lists.
    pub required: Vec<Vec<Cue>>,
    /// It also speaks of these.
    pub related: Vec<Cue>,
    /// The kind of thing that it counts or names.
    pub subject: Option<Topic>,
    /// Whether it is shown beneath the statement before it, whenever that one is the answer.
    pub is_sequel: bool,
    /// Whether it tells of a problem, which comes before a statement that fits equally well.
    pub is_urgent: bool,
}

impl Statement {
    /// Names from the cluster may hold line breaks, which would start a statement of their own.
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: text.as_ref().replace(['\n', '\r'], " "), ..Self::default() }
    }

    pub(super) fn asked_by(mut self, any_of: impl IntoIterator<Item = impl Into<Cue>>) -> Self {
        self.required.push(any_of.into_iter().map(Into::into).collect());
        self
    }

    pub(super) fn about(mut self, cues: impl IntoIterator<Item = impl Into<Cue>>) -> Self {
        self.related.extend(cues.into_iter().map(Into::into));
        self
    }

    pub(super) fn of(self, subject: Topic) -> Self {
        Self { subject: Some(subject), ..self }.about([subject])
    }

    pub(super) fn sequel(self) -> Self {
        Self { is_sequel: true, ..self }
    }
}

/// The first statement answers the tool's own question, and the others what is likely to be asked with it.
#[derive(Debug, Clone, Default)]
pub struct Statements {
    /// Each says that a filter could not be applied. They come first, because they change what all the rest means.
    pub dropped: Vec<String>,
    pub all: Vec<Statement>,
    /// These go with whichever statement is shown.
    pub remarks: Vec<String>,
}

impl Statements {
    pub(super) fn add(&mut self, statement: Statement) {
        self.all.push(statement);
    }

    /// A statement that answers several kinds of question is there once for each, and is written once.
    pub(super) fn lines(&self) -> Vec<String> {
        let mut texts =
            IndexSet::<_>::from_iter(self.all.iter().map(|statement| statement.text.clone())).into_iter();
        let first = [self.dropped.clone(), Vec::from_iter(texts.next()), self.remarks.clone()].concat();
        [first.join(" ")].into_iter().chain(texts).collect()
    }
}
