//! The limits that bound the work one request can cause. Each part is given them by its caller.

use std::time::Duration;

use bytesize::ByteSize;

/// The JSON parser's own bound on nesting, which protects the stack. A setting can only lower it.
pub const DEEPEST: usize = 128;

/// The HTTP client cannot send a longer URL than this.
pub const LONGEST_URL: usize = 65_000;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub request_size: usize,
    pub depth: usize,
    pub steps: usize,
    pub template_size: usize,
    pub reply_size: usize,
    /// The most bytes that the requests to a server may hold at once.
    pub memory: usize,
    /// The most bytes of one tool's output, or of a conversation's history, that a model receives.
    pub model_budget: usize,
    pub runs: u32,
    pub run_time: Duration,
    /// How long a client may take to send its headers or its body, or to read more of a reply.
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
            memory: 1 << 30,
            model_budget: 16 << 10,
            runs: 256,
            run_time: Duration::from_secs(120),
            client_time: Duration::from_secs(30),
        }
    }
}

/// Writes a number of bytes for a message.
pub fn size(bytes: usize) -> String {
    if bytes.is_multiple_of(1 << 20) {
        format!("{} MB", bytes >> 20)
    } else {
        ByteSize(bytes as u64).to_string()
    }
}
