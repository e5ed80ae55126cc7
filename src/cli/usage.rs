//! Tells a mistake in a command's arguments from a failure, because the two have different exit codes.

use super::terminal::print_notes;
use crate::core::error::{Code, Error};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(pub String);

/// A command's arguments become a tool's parameters, so a parameter that is refused is the user's mistake.
pub fn as_mistake(error: Error) -> anyhow::Error {
    if error.code != Code::BadParameter {
        return error.into();
    }
    print_notes(&error.notes);
    Mistake(error.message).into()
}
