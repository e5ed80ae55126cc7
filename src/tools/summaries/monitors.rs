//! `MonitorSummaryTool`.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;

use super::alerts::{every_alert, total};
use super::{Summary, bulleted, listed};
use crate::cluster::alerts::AlertGroup;
use crate::cluster::monitors::Monitor;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::tools::{Context, Output, Typed};
use crate::triage::facts::plugins::alerting::is_firing;
use crate::triage::words::{count, shortened};

/// Lists the alerting monitors, and says which are enabled, disabled or failing.
#[derive(Deserialize, JsonSchema)]
pub struct MonitorSummary {}

impl Typed for MonitorSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let query = every_alert();
        let (monitors, alerts) =
            tokio::try_join!(context.cluster.monitors(), context.cluster.alert_groups(&query))?;
        let mut notes = monitors.notes;
        notes.append(alerts.notes);

        let (enabled, disabled): (Vec<_>, Vec<_>) =
            monitors.items.iter().partition(|monitor| monitor.enabled);
        let mut headline = format!("Found {}", count(monitors.items.len(), "monitor"));
        if disabled.is_empty() {
            headline += ". None is disabled.";
        } else {
            headline += &format!(". Disabled: {}.", listed(disabled.iter().map(|monitor| &monitor.name)));
        }
        let failing: Vec<_> = enabled.iter().filter_map(|monitor| failure(monitor, &alerts.items)).collect();
        if !failing.is_empty() {
            headline += &format!(" Failing: {}.", listed(failing));
        }

        let mut lines = vec![headline];
        lines.push(format!("Enabled: {}.", listed(enabled.iter().map(|monitor| &monitor.name))));
        let mut by_alerts = Vec::from_iter(
            monitors.items.iter().map(|monitor| (monitor, alert_counts(monitor, &alerts.items))),
        );
        by_alerts.retain(|(_, (all, _))| *all > 0);
        by_alerts.sort_by_key(|(_, counts)| Reverse(*counts));
        let highest = by_alerts.first().map(|(_, (all, _))| all);
        lines.extend(bulleted(by_alerts.iter().map(|(monitor, (all, active))| {
            let most = if Some(all) == highest { ", the most" } else { "" };
            format!("{} has {}, and {all} in all{most}.", monitor.name, count(*active, "active alert"))
        })));
        Ok(Output::new(Summary(lines), notes))
    }
}

/// Returns the monitor's name with its error, if it has an alert that says that it could not run or notify.
fn failure(monitor: &Monitor, groups: &[AlertGroup]) -> Option<String> {
    let mut errors = groups.iter().filter(|group| group.monitor_id == monitor.id && group.state == "ERROR");
    let (group, error) = errors.find_map(|group| Some((group, group.newest.first()?.error.as_ref()?)))?;
    if is_firing(group) {
        return Some(format!("{} (it fired, and failed to notify anyone)", monitor.name));
    }
    Some(format!("{} ({})", monitor.name, shortened(error)))
}

/// Returns how many alerts the monitor has in all, and how many of them are active.
fn alert_counts(monitor: &Monitor, groups: &[AlertGroup]) -> (usize, usize) {
    let own = Vec::from_iter(groups.iter().filter(|group| group.monitor_id == monitor.id));
    let active = Vec::from_iter(own.iter().copied().filter(|group| group.state == "ACTIVE"));
    (total(&own), total(&active))
}
