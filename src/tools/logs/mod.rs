//! The parameters and answers of the four log tools. The analyses are in [`crate::logs`].

pub mod analysis;
mod answer;
pub mod distribution;
pub mod metrics;
mod parameters;
pub mod patterns;
