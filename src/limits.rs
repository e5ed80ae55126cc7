//! The limits that bound the work one request can cause. They are set once, at start.

use std::sync::OnceLock;
use std::time::Duration;

use bytesize::ByteSize;

/// The JSON parser's own bound, which protects the stack. The setting can only lower it.
pub const DEEPEST: usize = 128;

#[derive(Debug, Clone)]
pub struct Limits {
    pub request_size: usize,
    pub depth: usize,
    pub steps: usize,
    pub template_size: usize,
    pub reply_size: usize,
    /// Of one tool's output, or a history, on its way to a model.
    pub model_budget: usize,
    pub runs: u32,
    pub run_time: Duration,
    /// For a client to send its headers, or its next piece of a body.
    pub client_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_size: 10 << 20,
            depth: DEEPEST,
            steps: 100,
            template_size: 10 << 20,
            reply_size: 100 << 20,
            model_budget: 16 << 10,
            runs: 256,
            run_time: Duration::from_secs(120),
            client_time: Duration::from_secs(30),
        }
    }
}

static LIMITS: OnceLock<Limits> = OnceLock::new();

pub fn set(limits: Limits) {
    let _ = LIMITS.set(limits);
}

pub fn get() -> &'static Limits {
    LIMITS.get_or_init(Limits::default)
}

/// A size for a message.
pub fn size(bytes: usize) -> String {
    if bytes.is_multiple_of(1 << 20) {
        format!("{} MB", bytes >> 20)
    } else {
        ByteSize(bytes as u64).to_string()
    }
}
