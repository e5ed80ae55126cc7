//! The masthand binary against real OpenSearch. One test program, so that all tests share two nodes.

mod agents;
mod alerts;
mod anomalies;
mod blind_spots;
mod dynamic;
mod faults;
mod flow;
mod process;
mod recordings;
mod scenarios;
mod secured;
mod specification;
mod support;
