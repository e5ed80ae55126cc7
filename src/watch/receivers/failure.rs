//! Why a message did not arrive, and what that says about the other messages.

use std::time::Duration;

use http::StatusCode;

pub struct Failure {
    pub kind: FailureKind,
    /// This never holds the receiver's URL.
    pub reason: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailureKind {
    /// The receiver is down or busy, so no other message would arrive either.
    Unavailable,
    /// The receiver is probably down, but a gateway also answers so when its handler dies of one message.
    ServerError,
    /// The receiver may refuse every message or only this one. A firewall answers 403 to some texts, a
    /// ticket system 404 to the end of an unknown ticket, and a script 500 to a field that it cannot read.
    Refused,
    /// The receiver blames the message's size or content, so it may take a shorter one.
    BadContent,
}

impl FailureKind {
    pub(super) fn of(status: StatusCode) -> Self {
        match status.as_u16() {
            400 | 413 | 422 => Self::BadContent,
            408 | 429 => Self::Unavailable,
            400..=500 => Self::Refused,
            501..=599 => Self::ServerError,
            _ => Self::Unavailable,
        }
    }
}
