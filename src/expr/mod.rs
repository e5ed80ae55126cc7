//! The small languages that users write, and the spellings that they read. No I/O.

pub mod glob;
pub mod java;
pub mod json;
pub mod jsonpath;
pub mod lenient;
pub mod number;
pub mod parameters;
pub mod pattern;
pub mod ppl;
pub mod processors;
pub mod projection;
pub mod query;
pub mod template;
pub mod uri;
pub mod yaml;

/// Settings for property tests: quick, and the same cases on every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 512, rng_seed: RngSeed::Fixed(9292), failure_persistence: None, ..Config::default() }
}
