//! The checks of what plugins do.

pub mod alerts;
pub mod anomalies;
pub mod blind_spots;
pub mod certificates;
pub mod lifecycle;
mod log_lines;
pub mod snapshot_policies;
#[cfg(test)]
mod testing;
pub mod timeline;
pub mod top_queries;
pub mod vectors;

use crate::triage::facts::Fact;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::remedy::{Remedy, Risk};

fn is_off(settings: &Fact<ClusterSettings>, switch: &str) -> bool {
    settings.optional().and_then(|settings| settings.get(switch)) == Some("false")
}

fn switch_on(risk: Risk, settings: &Fact<ClusterSettings>, switch: &str, why: &str) -> Remedy {
    Remedy::set(
        risk,
        settings.optional().unwrap_or(&ClusterSettings::default()),
        [(switch, true.into())],
        why,
    )
}
