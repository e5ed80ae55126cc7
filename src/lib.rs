//! Agents that answer operators' questions about an OpenSearch cluster.
//!
//! masthand is used through its command line and its HTTP API. This library exists so that another
//! program can embed that command line: see [`run`].

// To prove that the watcher's task is `Send`, the compiler follows it through a runbook down to an MCP call.
#![recursion_limit = "256"]

mod api;
mod cli;
mod cluster;
mod config;
mod connectors;
mod core;
mod expr;
mod history;
mod llm;
mod logs;
mod repair;
mod resources;
mod runtime;
mod store;
mod time;
mod tools;
mod transport;
mod triage;
mod views;
mod watch;

pub use cli::run;
