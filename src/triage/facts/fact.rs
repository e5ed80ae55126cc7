//! One thing that triage tried to read. No method turns a fact that is unknown into an empty value.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};

#[derive(Clone, Default, Deserialize)]
#[serde(from = "Stored<T>")]
pub enum Fact<T> {
    /// The gaps are what the read could not see.
    Read(T, Vec<Gap>),
    /// There is nothing to know, as when the plugin that would have it is not installed.
    NotApplicable,
    /// Nobody asked for it. A capture from an earlier release lacks the facts that were added since.
    #[default]
    NotCollected,
    Failed(Error),
}

fn not_collected() -> Error {
    Error::new(Code::Unsupported, "What this check needs was not collected.")
}

impl<T> Fact<T> {
    pub fn whole(value: T) -> Self {
        Self::Read(value, Vec::new())
    }

    /// Keeps the gaps among an answer's notes. That a plugin is absent is said once, by the check of its scheduler.
    pub fn noted(value: T, notes: &Notes) -> Self {
        Self::Read(value, notes.gaps().filter(|gap| !matches!(gap, Gap::PluginAbsent(_))).cloned().collect())
    }

    /// Reads a fact from a plugin's route. A route that is blocked, as on Amazon's service, may have much behind it.
    pub fn of_plugin(reply: Result<T>) -> Self {
        match reply {
            Err(error) if error.code == Code::RouteAbsent => Self::NotApplicable,
            reply => reply.into(),
        }
    }

    /// Declares that a check cannot do without all of this fact. With `?`, the check ends as not checked.
    /// A check that can use part of a fact takes it through `ReportBuilder::read`, which records the rest.
    pub fn required(&self) -> Result<&T> {
        match self {
            Self::Read(value, gaps) => match gaps.iter().find(|gap| gap.may_hide_results()) {
                Some(gap) => Err(Error::new(Code::Unsupported, gap.to_string())),
                None => Ok(value),
            },
            Self::NotApplicable => Err(Error::new(Code::Unsupported, "This cluster has no such thing.")),
            Self::NotCollected => Err(not_collected()),
            Self::Failed(error) => Err(error.clone()),
        }
    }

    /// Declares that this fact only adds detail here, or that another check answers for its gaps.
    pub fn optional(&self) -> Option<&T> {
        match self {
            Self::Read(value, _) => Some(value),
            Self::NotApplicable | Self::NotCollected | Self::Failed(_) => None,
        }
    }

    /// Returns what was read, for a reader that starts from nothing otherwise.
    pub(super) fn into_known(self) -> Option<T> {
        match self {
            Self::Read(value, _) => Some(value),
            Self::NotApplicable | Self::NotCollected | Self::Failed(_) => None,
        }
    }

    /// Returns the value only if whatever it lacks can be taken not to exist.
    pub fn complete(&self) -> Option<&T> {
        self.required().ok()
    }

    /// Whether something that it could hold is unknown.
    pub fn may_hide_results(&self) -> bool {
        self.gaps().iter().any(Gap::may_hide_results)
    }

    /// Returns all that is unknown about it.
    pub fn gaps(&self) -> Vec<Gap> {
        match self {
            Self::Read(_, gaps) => gaps.clone(),
            Self::NotApplicable => Vec::new(),
            Self::NotCollected => vec![Gap::Unread(not_collected())],
            Self::Failed(error) => vec![Gap::of_failure(error.clone())],
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) => Some(error),
            _ => None,
        }
    }

    pub fn as_ref(&self) -> Fact<&T> {
        match self {
            Self::Read(value, gaps) => Fact::Read(value, gaps.clone()),
            Self::NotApplicable => Fact::NotApplicable,
            Self::NotCollected => Fact::NotCollected,
            Self::Failed(error) => Fact::Failed(error.clone()),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Fact<U> {
        match self {
            Self::Read(value, gaps) => Fact::Read(convert(value), gaps),
            Self::NotApplicable => Fact::NotApplicable,
            Self::NotCollected => Fact::NotCollected,
            Self::Failed(error) => Fact::Failed(error),
        }
    }

    /// Says what was being read, if that failed.
    pub fn during(self, activity: &str) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.during(activity)),
            other => other,
        }
    }

    #[cfg(test)]
    pub fn edit(&mut self) -> &mut T {
        match self {
            Self::Read(value, _) => value,
            _ => panic!("the fact was not read"),
        }
    }
}

impl<T> From<Result<T>> for Fact<T> {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(Self::Failed, Self::whole)
    }
}

/// A capture has each fact as an object. One that is empty was not collected.
#[derive(Deserialize)]
struct Stored<T> {
    read: Option<T>,
    #[serde(default)]
    gaps: Vec<Gap>,
    #[serde(default)]
    not_applicable: bool,
    failed: Option<Error>,
}

impl<T> From<Stored<T>> for Fact<T> {
    fn from(stored: Stored<T>) -> Self {
        match stored {
            Stored { read: Some(value), gaps, .. } => Self::Read(value, gaps),
            Stored { failed: Some(error), .. } => Self::Failed(error),
            Stored { not_applicable: true, .. } => Self::NotApplicable,
            Stored { .. } => Self::NotCollected,
        }
    }
}

impl<T: Serialize> Serialize for Fact<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut stored = serializer.serialize_map(None)?;
        match self {
            Self::Read(value, gaps) => {
                stored.serialize_entry("read", value)?;
                if !gaps.is_empty() {
                    stored.serialize_entry("gaps", gaps)?;
                }
            }
            Self::NotApplicable => stored.serialize_entry("not_applicable", &true)?,
            Self::NotCollected => {}
            Self::Failed(error) => stored.serialize_entry("failed", error)?,
        }
        stored.end()
    }
}
