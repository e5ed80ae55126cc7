//! The watched cluster: a pooled client that acts as the caller, and ways of reading alerts and
//! anomalies that never mistake "could not see" for "none".

mod account;
pub mod alerts;
pub mod anomalies;
mod cache;
mod clause;
mod client;
pub mod counts;
pub mod coverage;
pub mod detectors;
mod endpoint;
pub mod failure;
mod first_page;
pub mod hosting;
mod identity;
mod index_faults;
mod index_search;
mod index_state;
pub mod lookup;
pub mod ml_commons;
pub mod monitors;
pub mod name_words;
mod page_ends;
mod pass_through;
pub mod plugin;
mod plugin_indexes;
pub mod ppl;
pub mod remotes;
mod reply;
mod request;
pub mod rights;
pub mod routes;
pub mod search;
mod session;
mod slices;
pub mod stored;
pub mod system_indexes;
mod team_view;
pub mod workflows;

pub use account::{AwsAccount, AwsKeySource, Credentials};
pub use client::{Clusters, Options};
pub use identity::Identity;
pub use reply::Reply;
pub use request::{Body, Request};
pub use session::Session;
