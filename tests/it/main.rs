//! The masthand binary against real OpenSearch. One test program, so that all tests share two nodes.

mod accounts;
mod agents;
mod alerts;
mod anomalies;
mod blind_spots;
mod dynamic;
mod faults;
mod flow;
mod limits;
mod nesting;
mod operations;
mod operator_tools;
mod ownership;
mod pass_through;
mod process;
mod python;
mod recorded_security;
mod recordings;
mod replicas;
mod scenarios;
mod secured;
mod specification;
mod storage;
mod stored_search;
mod support;
mod tasks;
