//! One thing that triage tried to read.

use serde::{Deserialize, Serialize};

use crate::core::error::{Code, Error, Result};

/// A value, or the reason why it could not be read. Both are stored in a capture.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact<T> {
    Read(T),
    Failed(Error),
}

impl<T> Fact<T> {
    /// Declares that a check cannot do without this fact. With `?`, the check ends as not checked.
    pub fn required(&self) -> Result<&T> {
        match self {
            Self::Read(value) => Ok(value),
            Self::Failed(error) => Err(error.clone()),
        }
    }

    /// Declares that this fact only adds detail, so that nothing is missed without it.
    pub fn optional(&self) -> Option<&T> {
        match self {
            Self::Read(value) => Some(value),
            Self::Failed(_) => None,
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Read(_) => None,
            Self::Failed(error) => Some(error),
        }
    }

    #[cfg(test)]
    pub fn edit(&mut self) -> &mut T {
        match self {
            Self::Read(value) => value,
            Self::Failed(error) => panic!("the fact was not read: {error}"),
        }
    }
}

/// A capture from an earlier release lacks the facts that were added since.
impl<T> Default for Fact<T> {
    fn default() -> Self {
        Self::Failed(Error::new(Code::Unsupported, "The capture does not hold what this check needs."))
    }
}

impl<T> From<Result<T>> for Fact<T> {
    fn from(result: Result<T>) -> Self {
        match result {
            Ok(value) => Self::Read(value),
            Err(error) => Self::Failed(error),
        }
    }
}
