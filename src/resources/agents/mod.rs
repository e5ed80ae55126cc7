//! Registered agents.

pub mod definition;
