//! Finds out what changed in an index of logs: its lines' patterns, its fields' values and its traces.
//! It needs no SQL plugin, and knows nothing of parameters or of how answers are shown.

mod changes;
pub mod comparison;
pub mod distribution;
mod emptiness;
mod fields;
mod filter;
pub mod metrics;
mod mining;
pub mod patterns;
mod query_fields;
mod ranges;
mod rows;
mod sample;
pub mod shifts;
mod source;
mod strata;
pub mod traces;

pub use changes::{ChangeQuestion, PatternCount, changes, usual_baseline};
pub use fields::{ANALYSED_TYPES, CountableField, DATE_TYPES, Fields, ValueType};
pub use filter::Filter;
pub use mining::DEFAULT_THRESHOLD;
pub use query_fields::{Comparison, query_fields};
pub use ranges::{Periods, Ranges};
pub use rows::{RowQuery, RowRanges};
pub use source::Source;
