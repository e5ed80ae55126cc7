//! Agents, models, memories and tasks, as typed records with owners. Nothing here runs them.

pub mod agents;
mod caller;
pub mod mcp_tools;
pub mod memories;
pub mod models;
mod typed;

pub use caller::{Caller, Role};
