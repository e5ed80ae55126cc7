//! `AlertSummaryTool`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{Recent, meant, narrowing};
use super::{Summary, first_line, listed, ranking};
use crate::cluster::alerts::{AlertGroup, AlertQuery, NEWEST_FIRST};
use crate::cluster::search::{MAX_WINDOW, Page};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::tools::{Context, Output, Typed};
use crate::triage::facts::plugins::alerting::{is_firing, source_of};
use crate::triage::words::count;

const STATES: [&str; 5] = ["active", "acknowledged", "completed", "error", "deleted"];
const SEVERITIES: [&str; 5] = ["1", "2", "3", "4", "5"];

/// Counts alerts by state, severity and monitor.
#[derive(Deserialize, JsonSchema)]
pub struct AlertSummary {
    /// Only alerts in this state.
    #[schemars(extend("enum" = ["all", "active", "acknowledged", "completed", "error"]))]
    state: Option<String>,
    /// Only alerts of this severity.
    #[schemars(extend("enum" = ["all", "1", "2", "3", "4", "5"]))]
    severity: Option<String>,
    /// A monitor's name, or all.
    monitor: Option<String>,
    /// Only if the question names a time span: its length. Otherwise all.
    period: Option<String>,
}

impl Typed for AlertSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut remarks = Vec::new();
        let recent = Recent::read(self.period.as_deref(), &mut remarks);
        let query = AlertQuery { from: recent.start, ..every_alert() };
        let (alerts, monitors) =
            tokio::join!(context.cluster.alert_groups(&query), context.cluster.monitors());
        let (groups, mut notes) = alerts.map(|found| (found.items, found.notes))?;
        let monitors = monitors.map_err(|error| notes.gap(Gap::MissingDetails(error.message))).ok();
        let monitors = monitors.map(|found| {
            notes.append(found.notes);
            found.items
        });

        let names = groups
            .iter()
            .map(source_of)
            .chain(monitors.iter().flatten().map(|monitor| monitor.name.as_str()));
        let mut filter = |what: &str, value: &Option<String>, known: Vec<&str>| {
            let wanted = narrowing(value.as_deref())?;
            let found = meant(wanted, known).map(str::to_owned);
            if found.is_none() {
                remarks
                    .push(format!("No single {what} is known as [{wanted}], so this covers every {what}."));
            }
            found
        };
        let state = filter("state", &self.state, STATES.into());
        let severity = filter("severity", &self.severity, SEVERITIES.into());
        let monitor = filter("monitor", &self.monitor, names.collect());
        let is_wanted_at_any_severity = |group: &&AlertGroup| {
            state.as_ref().is_none_or(|state| state.eq_ignore_ascii_case(&group.state))
                && monitor.as_ref().is_none_or(|monitor| monitor == source_of(group))
        };
        let is_wanted = |group: &&AlertGroup| {
            is_wanted_at_any_severity(group)
                && severity.as_ref().is_none_or(|severity| *severity == group.severity)
        };
        let wanted: Vec<_> = groups.iter().filter(is_wanted).collect();

        let noun = state.as_ref().map_or("alert".to_owned(), |state| format!("{state} alert"));
        let mut filters = String::new();
        filters.extend(severity.as_ref().map(|severity| format!(" of severity {severity}")));
        filters.extend(monitor.as_ref().map(|monitor| format!(" from the monitor {monitor}")));
        let mut older = 0;
        if let Some(start) = recent.start {
            let before =
                context.cluster.alert_groups(&AlertQuery { until: Some(start - 1), ..query }).await?;
            older = total(&Vec::from_iter(before.items.iter().filter(is_wanted)));
            notes.append(before.notes);
        }
        let alerts = count(total(&wanted).saturating_sub(older), &noun);
        let headline = if older > 0 {
            format!("{alerts}{filters} started{}, and {older} older ones were open too.", recent.words)
        } else {
            format!("Found {alerts}{filters}{}.", recent.words)
        };
        // A filter that the model made up must not make it look as if there were none.
        if wanted.is_empty() {
            let at_any_severity = total(&Vec::from_iter(groups.iter().filter(is_wanted_at_any_severity)));
            // Only a period narrows the search itself, so without one the groups are already all of them.
            let mut of_all_time = None;
            if recent.start.is_some() {
                let found = context.cluster.alert_groups(&every_alert()).await?;
                notes.append(found.notes);
                of_all_time = Some(found.items);
            }
            let all = Vec::from_iter(of_all_time.as_ref().unwrap_or(&groups));
            if at_any_severity > 0 {
                remarks.push(format!("Counting every severity, found {}.", count(at_any_severity, &noun)));
            } else if !all.is_empty() {
                let alerts = count(total(&all), "alert");
                remarks.push(format!("Without a filter there are {alerts}: {}.", by_state(&all)));
            }
        }
        if state.as_deref() == Some("active") {
            let is_unannounced = |group: &&AlertGroup| group.state == "ERROR" && is_firing(group);
            let unannounced = total(&Vec::from_iter(groups.iter().filter(is_unannounced)));
            let sentence =
                format!("Besides, {} fired and failed to notify anyone.", count(unannounced, "alert"));
            remarks.extend((unannounced > 0).then_some(sentence));
        }
        let mut lines = vec![first_line(headline, remarks)];
        if !wanted.is_empty() {
            let these = if older > 0 { "the new and the older ones" } else { "these" };
            lines.extend(state.is_none().then(|| format!("Of {these}, {}.", by_state(&wanted))));
            lines.extend(severity.is_none().then(|| format!("By severity: {}.", by_severity(&wanted))));
            lines.extend(by_monitor(&wanted).filter(|_| monitor.is_none()));
        }
        Ok(Output::new(Summary(lines), notes))
    }
}

pub(super) fn every_alert() -> AlertQuery {
    AlertQuery::new(NEWEST_FIRST, Page { from: 0, size: MAX_WINDOW })
}

pub(super) fn total(groups: &[&AlertGroup]) -> usize {
    groups.iter().map(|group| group.count as usize).sum()
}

fn counted_by<'a>(groups: &[&'a AlertGroup], key: impl Fn(&'a AlertGroup) -> &'a str) -> Vec<(&'a str, u64)> {
    let mut counts = BTreeMap::new();
    for group in groups {
        *counts.entry(key(group)).or_default() += group.count;
    }
    counts.into_iter().collect()
}

fn by_state(groups: &[&AlertGroup]) -> String {
    let mut counts = counted_by(groups, |group| &group.state);
    // Whether any is active is the usual question, so a count of none is worth saying.
    if counts.iter().all(|(state, _)| *state != "ACTIVE") {
        counts.push(("ACTIVE", 0));
    }
    counts.sort_by_key(|(state, _)| *state != "ACTIVE");
    listed(counts.iter().map(|(state, alerts)| format!("{alerts} are {}", state.to_lowercase())))
}

fn by_severity(groups: &[&AlertGroup]) -> String {
    listed(
        counted_by(groups, |group| &group.severity)
            .iter()
            .map(|(level, alerts)| format!("severity {level} has {alerts}")),
    )
}

/// Returns no line if there are no alerts.
fn by_monitor(groups: &[&AlertGroup]) -> Option<String> {
    let mut counts = counted_by(groups, source_of);
    counts.sort_by_key(|(_, alerts)| Reverse(*alerts));
    ranking("monitor", "alerts", counts)
}
