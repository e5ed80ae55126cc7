//! One call of one tool: its parameters, its conditions, the gate that it passes, and the shaping of its output.

pub mod conditions;
pub mod criterion;
pub mod gate;
pub mod host;
pub mod repairs;
pub mod runner;
pub mod scope;
pub mod shaping;
pub mod sharing;
pub mod step;
pub mod triage;
