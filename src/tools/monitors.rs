//! `SearchMonitorsTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, listing};
use super::paging::{self, Count, Order};
use super::{Context, Output, Typed};
use crate::cluster::monitors::Monitor;
use crate::cluster::name_words::{did_you_mean, meant};
use crate::core::effect::Effect;
use crate::core::error::{Result, excerpt};
use crate::core::gap::Notes;
use crate::expr::glob;
use crate::expr::java::nullable;
use crate::time::Time;

/// Lists the cluster's alerting monitors.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchMonitors {
    /// Only the monitor with this ID.
    monitor_id: Option<String>,
    /// Only monitors with exactly this name.
    monitor_name: Option<String>,
    /// Only monitors whose name fits this pattern, with `*` and `?`.
    monitor_name_pattern: Option<String>,
    /// Only enabled, or only disabled, monitors.
    enabled: Option<bool>,
    /// Only monitors with, or without, triggers.
    has_triggers: Option<bool>,
    /// Only monitors configured with one of these index names or patterns.
    indices: Option<Vec<String>>,
    /// Default `monitor.name.keyword`. The prefix `monitor.` may be left out.
    sort_string: Option<Field>,
    /// Default `asc`.
    sort_order: Option<Order>,
    /// How many monitors to list. Default 20.
    size: Option<Count>,
    /// How many monitors to skip. Default 0.
    start_index: Option<Count>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Field {
    #[serde(rename = "monitor.name.keyword", alias = "name.keyword")]
    Name,
    #[serde(rename = "monitor.last_update_time", alias = "last_update_time")]
    Updated,
    #[serde(rename = "monitor.enabled_time", alias = "enabled_time")]
    EnabledTime,
    #[serde(rename = "monitor.enabled", alias = "enabled")]
    Enabled,
    #[serde(rename = "monitor.monitor_type", alias = "monitor_type")]
    Kind,
}

impl SearchMonitors {
    fn selects(&self, monitor: &Monitor) -> bool {
        self.monitor_id.as_ref().is_none_or(|id| *id == monitor.id)
            && self.monitor_name.as_ref().is_none_or(|name| *name == monitor.name)
            && self.monitor_name_pattern.as_ref().is_none_or(|pattern| glob::matches(pattern, &monitor.name))
            && self.enabled.is_none_or(|enabled| enabled == monitor.enabled)
            && self.has_triggers.is_none_or(|wanted| wanted != monitor.triggers.is_empty())
            && glob::any_match(self.indices.as_deref().unwrap_or_default(), &monitor.indices)
    }
}

impl Typed for SearchMonitors {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        glob::require_short(self.monitor_name_pattern.iter().chain(self.indices.iter().flatten()))?;
        let page = paging::page(self.start_index, self.size)?;
        let mut found = context.cluster.monitors().await?;
        let names = Vec::from_iter(found.items.iter().map(|monitor| monitor.name.as_str()));
        found.notes.append(hints_on_names(
            "monitor",
            self.monitor_name.as_deref(),
            self.monitor_name_pattern.as_deref(),
            &names,
        ));
        let mut monitors: Vec<_> = found.items.into_iter().filter(|monitor| self.selects(monitor)).collect();
        monitors.sort_by(|a, b| a.id.cmp(&b.id));
        let order = self.sort_order.unwrap_or(Order::Asc);
        match self.sort_string.unwrap_or(Field::Name) {
            Field::Name => order.sort(&mut monitors, |monitor| Some(monitor.name.clone())),
            Field::Updated => order.sort(&mut monitors, |monitor| monitor.last_update_time),
            Field::EnabledTime => order.sort(&mut monitors, |monitor| monitor.enabled_time),
            Field::Enabled => order.sort(&mut monitors, |monitor| Some(monitor.enabled)),
            Field::Kind => order.sort(&mut monitors, |monitor| monitor.kind.clone()),
        }
        Ok(Output::new(Monitors { total: monitors.len() as u64, monitors: page.of(monitors) }, found.notes))
    }
}

/// Returns hints if a filter by name or by pattern fits none of the `names`. Both compare whole names, letter case included.
pub(super) fn hints_on_names(noun: &str, name: Option<&str>, pattern: Option<&str>, names: &[&str]) -> Notes {
    let name = name.filter(|name| !names.contains(name));
    let pattern = pattern.filter(|pattern| !names.iter().any(|name| glob::matches(pattern, name)));
    let mut notes = Notes::default();
    for typed in name.into_iter().chain(pattern) {
        if let Some(question) = did_you_mean(noun, &meant(typed, names)) {
            notes.hint(format!("No {noun}'s whole name is [{}]. {question}", excerpt(typed)));
        }
    }
    notes
}

struct Monitors {
    total: u64,
    monitors: Vec<Monitor>,
}

impl Answer for Monitors {
    fn gist(&self) -> Option<String> {
        Some(format!("monitors: {}. It did not look for alerts.", self.total))
    }

    fn text(&self) -> Content {
        let printed = self.monitors.iter().map(|monitor| {
            let Monitor { id, name, enabled, .. } = monitor;
            let [since, updated] = [monitor.enabled_time, monitor.last_update_time].map(|time| nullable(time.map(Time::millis)));
            let kind = nullable(monitor.kind.as_ref());
            format!("{{id={id},name={name},type={kind},enabled={enabled},enabledTime={since},lastUpdateTime={updated}}}")
        });
        Content::Text(format!("Monitors=[{}]TotalMonitors={}", printed.collect::<String>(), self.total))
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.total, "monitors", &self.monitors, notes)
    }
}
