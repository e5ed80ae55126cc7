//! Agents as they are defined: built from files or records, checked, listed, offered and imported.

pub mod agent;
pub mod assistant;
pub mod catalog;
pub mod files;
pub mod import;
pub mod mcp_catalog;
pub mod registration;
pub mod unknown_names;
