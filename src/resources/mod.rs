//! Agents, models, memories and tasks, as typed records with owners. Nothing here runs them.

pub mod agents;
mod caller;
pub mod containers;
pub mod context_templates;
mod history_access;
pub mod imported;
pub mod mcp_tools;
pub mod memories;
pub mod models;
pub mod retention;
pub mod settings;
pub mod tasks;
mod typed;

pub use caller::{Caller, Role};
pub use history_access::HistoryAccess;
