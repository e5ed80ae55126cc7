//! The one error type. It holds what every surface needs: a status, a kind and a message.

use std::borrow::Cow;
use std::fmt;

use http::{HeaderValue, StatusCode};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub status: StatusCode,
    /// OpenSearch's name for this kind of error, such as `index_not_found_exception`.
    pub kind: Cow<'static, str>,
    pub message: String,
    /// The step of an agent that failed.
    pub step: Option<Box<str>>,
    /// The `WWW-Authenticate` header of a 401.
    pub challenge: Option<Box<HeaderValue>>,
}

impl Error {
    pub fn new(status: StatusCode, kind: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { status, kind: kind.into(), message: message.into(), step: None, challenge: None }
    }

    pub fn with_status(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(status, "status_exception", message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "illegal_argument_exception", message)
    }

    pub fn validation(problem: impl fmt::Display) -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "action_request_validation_exception",
            format!("Validation Failed: 1: {problem};"),
        )
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::with_status(StatusCode::NOT_FOUND, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "security_exception", message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "illegal_state_exception", message)
    }

    pub fn bad_parameter(name: &str, value: &str, problem: impl fmt::Display) -> Self {
        Self::invalid(format!("Invalid value [{}] for parameter [{name}]: {problem}", excerpt(value)))
    }

    /// Says what was being done when this went wrong.
    pub fn during(mut self, activity: impl fmt::Display) -> Self {
        self.message = format!("{activity}: {}", self.message);
        self
    }

    /// Names the failing step, after any step of a nested agent.
    pub fn in_step(mut self, name: &str) -> Self {
        if self.step.as_deref() != Some(name) {
            self.message = format!("{} (in step [{name}])", self.message);
        }
        self.step = Some(name.into());
        self
    }

    pub fn is_forbidden(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
    }

    pub fn is_missing_index(&self) -> bool {
        self.kind == "index_not_found_exception"
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Enough of a text to recognise it in a message.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}
