//! The watched cluster: a pooled client that acts as the caller, and ways of reading alerts and
//! anomalies that never mistake "could not see" for "none".

mod account;
pub mod alerts;
pub mod anomalies;
mod clause;
mod client;
pub mod counts;
pub mod detectors;
mod facts;
mod identity;
pub mod monitors;
mod pass_through;
mod reply;
mod routes;
pub mod search;
mod session;
pub mod stored;
pub mod vitals;
mod watched;

pub use account::{Aws, Credentials};
pub use client::{Clusters, Options};
pub use identity::Identity;
pub use reply::Reply;
pub use routes::writes;
pub use session::{Body, Request, Session};
