//! Agents, models, memories and tasks, as typed records with owners. Nothing here runs them.

pub mod agents;
mod caller;
pub mod memories;
pub mod models;

pub use caller::{Caller, Role};
