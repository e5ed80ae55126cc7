//! The conversation that a run belongs to: finding it, reading its history, and adding to it.

pub mod chat;
pub mod lookup;
pub mod turn;
