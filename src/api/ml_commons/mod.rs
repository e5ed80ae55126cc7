//! ML Commons' routes, and the shapes of its requests, replies and errors.

pub mod agents;
pub mod envelope;
pub mod execute;
pub mod memory;
pub mod models;
pub mod presentation;
pub mod settings;
pub mod stats;
pub mod stream;
pub mod tasks;
pub mod tools;
