//! The agents: their list, a form for each, and a card for each step of a run.

mod form;
mod list;
mod steps;

pub use form::{run, show};
pub use list::list;
