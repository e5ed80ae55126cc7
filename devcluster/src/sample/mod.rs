//! An invented incident at an invented web shop, stored as the plugins would store it.
//!
//! Forty minutes before `now`, the disk of `db-2` fills up. Checkout slows down and starts to
//! fail, and card declines rise.

mod alerts;
mod anomalies;
pub mod indexes;
mod logs;

pub use alerts::alert;
pub use anomalies::result;
use anyhow::Result;
use serde_json::{Value, json};

use crate::Api;

pub const MINUTE: i64 = 60_000;

/// Loads the incident into an empty node. `now` is in epoch milliseconds.
pub fn load(node: &Api, now: i64) -> Result<()> {
    indexes::create_all(node)?;
    node.load([alerts::documents(now), anomalies::documents(now), logs::documents(now)].concat())
}

/// The owner of a monitor or detector, who belongs to one team.
fn owner(team: &str) -> Value {
    json!({
        "name": format!("{team}-oncall"),
        "backend_roles": [team],
        "roles": ["own_index"],
        "custom_attribute_names": [],
        "user_requested_tenant": null,
    })
}
