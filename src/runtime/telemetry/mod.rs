//! What the server counts about its own runs.

pub mod metrics;
pub mod stats;
