//! Agents that answer operators' questions about an OpenSearch cluster.
//!
//! masthand is used through its command line and its HTTP API. This library exists so that another
//! program can embed that command line: see [`run`].

mod agent;
mod cli;
mod cluster;
mod error;
mod expr;
mod fields;
mod limits;
mod listing;
mod llm;
mod metrics;
mod secret;
mod server;
mod sigv4;
mod store;
mod tools;
mod triage;

pub use cli::run;
