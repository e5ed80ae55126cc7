//! The masthand binary against real OpenSearch. One test program, so that all tests share two nodes.

mod agents;
mod alerts;
mod anomalies;
mod blind_spots;
mod dynamic;
mod faults;
mod flow;
mod nesting;
mod operator_tools;
mod ownership;
mod pass_through;
mod process;
mod python_client;
mod recordings;
mod scenarios;
mod secured;
mod specification;
mod stored_search;
mod support;
mod tasks;
