//! The one error type, which every way in renders in its own shape.

mod code;

use std::borrow::Cow;
use std::fmt;

pub use code::Code;
use http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "StoredError", into = "StoredError")]
pub struct Error {
    pub code: Code,
    pub status: StatusCode,
    /// OpenSearch's name for the error, such as `index_not_found_exception`. It is only ever shown.
    pub type_name: Cow<'static, str>,
    pub message: String,
    /// The step of an agent that failed.
    pub step: Option<Box<str>>,
    /// The `WWW-Authenticate` header of a 401.
    pub challenge: Option<Box<HeaderValue>>,
    /// The notes on the steps that ended before a run failed.
    pub notes: Box<[String]>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let (status, type_name) = code.status_and_type();
        Self {
            code,
            status,
            type_name: type_name.into(),
            message: message.into(),
            step: None,
            challenge: None,
            notes: Box::default(),
        }
    }

    /// Passes on a failure of the cluster or of an outside service, under that one's status.
    pub fn relayed(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, ..Self::new(Code::Relayed, message) }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    pub fn validation(problem: impl fmt::Display) -> Self {
        Self::new(Code::Validation, format!("Validation Failed: 1: {problem};"))
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Code::Internal, message)
    }

    pub fn missing_parameter(name: &str) -> Self {
        Self::invalid(format!("Parameter [{name}] is required"))
    }

    pub fn bad_parameter(name: &str, value: &str, problem: impl fmt::Display) -> Self {
        Self::new(
            Code::BadParameter,
            format!("Invalid value [{}] for parameter [{name}]: {problem}", excerpt(value)),
        )
    }

    /// Starts the message with what was being done when this went wrong.
    pub fn during(mut self, activity: impl fmt::Display) -> Self {
        self.message = format!("{activity}: {}", self.message);
        self
    }

    /// Names the failing step. The steps of nested agents come first, the innermost leading.
    pub fn in_step(mut self, name: &str) -> Self {
        if self.step.as_deref() != Some(name) {
            self.message = format!("{} (in step [{name}])", self.message);
        }
        self.step = Some(name.into());
        self
    }

    /// Adds the notes on the steps that ended before the failure, ahead of any from a nested agent.
    pub fn after_notes(mut self, mut notes: Vec<String>) -> Self {
        notes.extend(self.notes);
        self.notes = notes.into();
        self
    }

    /// Whether masthand, the Security plugin or another plugin refused the caller.
    pub fn is_forbidden(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
    }

    /// Whether the cluster gave no answer at all, as opposed to answering with an error.
    pub fn is_silence(&self) -> bool {
        matches!(self.code, Code::Unreachable | Code::Timeout | Code::ConnectionBroke)
    }
}

/// An error as a capture holds it.
#[derive(Serialize, Deserialize)]
struct StoredError {
    /// A code from another release is read as none.
    #[serde(with = "serde_with::As::<serde_with::DefaultOnError>")]
    code: Option<Code>,
    status: u16,
    message: String,
}

impl From<Error> for StoredError {
    fn from(error: Error) -> Self {
        Self { code: Some(error.code), status: error.status.as_u16(), message: error.message }
    }
}

impl From<StoredError> for Error {
    fn from(stored: StoredError) -> Self {
        let error = Self::new(stored.code.unwrap_or(Code::Relayed), stored.message);
        Self { status: StatusCode::from_u16(stored.status).unwrap_or(error.status), ..error }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns enough of a text to recognise it in a message.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// Returns the known name that `given` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| excerpt(name).replace(['_', '-'], "").to_lowercase();
    let given = fold(given);
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, &fold(name)), name));
    let (similarity, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity >= 0.8).then_some(name)
}
