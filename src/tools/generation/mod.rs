//! The tools that have a model write a query or a draft. What it writes is checked, and it gets one chance to mend it.

pub mod alert;
pub mod detector;
pub(super) mod drafting;
pub mod ppl;
pub mod query;
mod scopes;
mod target;
