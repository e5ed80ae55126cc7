//! Questions that are answered with yes or no, such as whether a node may be stopped. Each is a list of named conditions.

mod stop;
mod upgrade;

use serde::Serialize;
pub use stop::{ROOM, TEMPORARY, can_stop, select_nodes};
pub use upgrade::can_upgrade;

use crate::core::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    No,
    Unknown,
    Yes,
}

#[derive(Serialize)]
pub struct Verdict {
    pub answer: Answer,
    /// This is what was asked, such as `stop os-2`.
    pub question: String,
    pub conditions: Vec<Condition>,
}

#[derive(Serialize)]
pub struct Condition {
    pub name: &'static str,
    pub holds: Answer,
    /// This says what has to hold if it does, and otherwise what stands in the way.
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// What keeps a condition from holding.
struct Obstacle {
    detail: String,
    remedy: String,
}

fn obstacle(detail: impl Into<String>, remedy: impl Into<String>) -> Option<Obstacle> {
    Some(Obstacle { detail: detail.into(), remedy: remedy.into() })
}

impl Answer {
    pub fn word(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::Unknown => "unknown",
            Self::Yes => "yes",
        }
    }
}

impl Condition {
    /// A condition that could not be judged is unknown, and so never lets the answer be yes.
    fn judged(name: &'static str, requirement: &str, found: Result<Option<Obstacle>>) -> Self {
        let (holds, detail, remedy) = match found {
            Ok(None) => (Answer::Yes, requirement.to_owned(), None),
            Ok(Some(Obstacle { detail, remedy })) => (Answer::No, detail, Some(remedy)),
            Err(error) => (Answer::Unknown, error.message, None),
        };
        Self { name, holds, detail, remedy }
    }
}

impl Verdict {
    fn of(question: String, mut conditions: Vec<Condition>) -> Self {
        conditions.sort_by_key(|condition| condition.holds);
        Self { answer: conditions.first().map_or(Answer::Unknown, |worst| worst.holds), question, conditions }
    }

    /// Returns the conditions that fail or are unknown.
    pub fn unmet(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|condition| condition.holds != Answer::Yes)
    }

    pub fn headline(&self) -> String {
        match self.answer {
            Answer::Yes => format!("You can {}.", self.question),
            Answer::No => format!("Do not {} now.", self.question),
            Answer::Unknown => format!("It is not known whether you can {}.", self.question),
        }
    }
}
