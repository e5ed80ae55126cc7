//! `AlertSummaryTool`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{Recent, known, narrowing};
use super::{extremes, listed, with_counts};
use crate::cluster::alerts::{AlertGroup, AlertQuery, NEWEST_FIRST};
use crate::cluster::search::{MAX_WINDOW, Page};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::Time;
use crate::tools::{Context, Output, Statement, Statements, Topic, Typed};
use crate::triage::facts::plugins::alerting::{is_firing, source_of};
use crate::triage::words::{count, noun_for, shortened};

const STATES: [&str; 5] = ["active", "acknowledged", "completed", "error", "deleted"];
const SEVERITIES: [&str; 5] = ["1", "2", "3", "4", "5"];

/// Counts alerts by state, severity and monitor.
#[derive(Deserialize, JsonSchema)]
pub struct AlertSummary {
    /// all, or any of active, acknowledged, completed, error and deleted, with commas between them.
    state: Option<String>,
    /// all, or any of 1 to 5, with commas between them.
    severity: Option<String>,
    /// A monitor's name, or all.
    monitor: Option<String>,
    /// Only if the question names a time span: its length. Otherwise all.
    period: Option<String>,
}

/// An empty list lets everything through.
struct Filter<'a> {
    states: Vec<&'a str>,
    severities: Vec<&'a str>,
    monitor: Option<&'a str>,
}

impl Typed for AlertSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut summary = Statements::default();
        let recent = Recent::read(self.period.as_deref(), &mut summary.dropped);
        let query = AlertQuery { from: recent.start, ..every_alert() };
        let (alerts, monitors) =
            tokio::join!(context.cluster.alert_groups(&query), context.cluster.monitors());
        let (groups, mut notes) = alerts.map(|found| (found.items, found.notes))?;
        let monitors = match monitors {
            Ok(found) => {
                notes.append(found.notes);
                found.items
            }
            Err(error) => {
                notes.gap(Gap::MissingDetails(error.message));
                Vec::new()
            }
        };
        let (mut of_all_time, mut older) = (groups.clone(), Vec::new());
        if let Some(start) = recent.start {
            let (everything, before) = (every_alert(), AlertQuery { until: Some(start - 1), ..query });
            let (everything, before) = tokio::try_join!(
                context.cluster.alert_groups(&everything),
                context.cluster.alert_groups(&before)
            )?;
            (of_all_time, older) = (everything.items, before.items);
            notes.append(everything.notes);
            notes.append(before.notes);
        }

        let configured = monitors.iter().map(|monitor| monitor.name.as_str());
        let names = Vec::from_iter(of_all_time.iter().map(source_of).chain(configured));
        let filter = Filter {
            states: all_known("state", self.state.as_deref(), &STATES, &mut summary.dropped),
            severities: all_known("severity", self.severity.as_deref(), &SEVERITIES, &mut summary.dropped),
            monitor: narrowing(self.monitor.as_deref())
                .and_then(|wanted| known("monitor", wanted, &names, &mut summary.dropped)),
        };
        let started = without(&groups, &older);
        let wanted = filter.select(&started);
        let period =
            if recent.start.is_some() { format!(" that started{}", recent.words) } else { String::new() };
        let things = |number| filter.described(number) + &period;

        let found = total(&wanted);
        let headline = Statement::new(format!("Found {found} {}.", things(found)));
        summary.add(headline.of(Topic::Alert).about([Topic::Count, Topic::Any, Topic::Total]));
        if found > 0 {
            summary.all.extend(breakdowns(&wanted, &filter, &things(2)));
            summary.all.extend(examples(&wanted, &things(1), recent.start.is_none()));
        }

        let still_open = total(&filter.select(&older));
        if still_open > 0 {
            summary
                .remarks
                .push(format!("{} had started earlier, and were open too.", count(still_open, "alert")));
        }
        if found == 0 {
            summary.remarks.extend(beyond_the_filter(&of_all_time, filter.monitor));
        }
        if filter.states == ["active"] {
            let in_any_state = Filter { states: Vec::new(), ..filter };
            summary.remarks.extend(open_but_not_active(&in_any_state.select(&groups)));
        }
        Ok(Output::new(summary, notes))
    }
}

impl Filter<'_> {
    fn select<'g>(&self, groups: &'g [AlertGroup]) -> Vec<&'g AlertGroup> {
        let allows = |wanted: &[&str], actual: &str| {
            wanted.is_empty() || wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(actual))
        };
        let is_wanted = |group: &&AlertGroup| {
            allows(&self.states, &group.state)
                && allows(&self.severities, &group.severity)
                && self.monitor.is_none_or(|monitor| monitor == source_of(group))
        };
        groups.iter().filter(is_wanted).collect()
    }

    /// Returns words such as `active alerts of severity 1`, in the form that goes with a number.
    fn described(&self, number: usize) -> String {
        let mut words = noun_for(number, "alert");
        if !self.states.is_empty() {
            words = format!("{} {words}", self.states.join(" or "));
        }
        if !self.severities.is_empty() {
            words += &format!(" of severity {}", self.severities.join(" or "));
        }
        words.extend(self.monitor.map(|monitor| format!(" from the monitor {monitor}")));
        words
    }
}

/// Reads a list. If any of its items is unknown, the whole filter is dropped.
fn all_known<'a>(
    kind: &str,
    list: Option<&str>,
    names: &[&'a str],
    dropped: &mut Vec<String>,
) -> Vec<&'a str> {
    let wanted = narrowing(list).into_iter().flat_map(|list| list.split(','));
    let found: Option<_> = wanted.map(|wanted| known(kind, wanted.trim(), names, dropped)).collect();
    found.unwrap_or_default()
}

/// Takes the `older` alerts out of the groups' counts.
fn without(groups: &[AlertGroup], older: &[AlertGroup]) -> Vec<AlertGroup> {
    let key = |group: &AlertGroup| [source_of(group), &group.severity, &group.state].map(str::to_owned);
    let mut to_remove = BTreeMap::new();
    for group in older {
        *to_remove.entry(key(group)).or_insert(0) += group.count;
    }
    let mut rest = groups.to_vec();
    for group in &mut rest {
        if let Some(number) = to_remove.get_mut(&key(group)) {
            let removed = group.count.min(*number);
            group.count -= removed;
            *number -= removed;
        }
    }
    rest.retain(|group| group.count > 0);
    rest
}

fn breakdowns(groups: &[&AlertGroup], filter: &Filter, things: &str) -> Vec<Statement> {
    let mut statements = Vec::new();
    if filter.states.len() != 1 {
        let by_state = Statement::new(format!("The {things}, by state: {}.", by_state(groups)));
        statements.push(by_state.asked_by([Topic::State]).asked_by([Topic::Each, Topic::Which]).sequel());
    }
    let severities = counted_by(groups, |group| &group.severity);
    let levels = listed(severities.iter().map(|(level, alerts)| format!("severity {level} ({alerts})")));
    let by_severity = Statement::new(format!("The {things} have {levels}."));
    statements.push(by_severity.asked_by([Topic::Severity]).about([Topic::Most, Topic::Least]));

    if filter.monitor.is_none() {
        let monitors = counted_by(groups, source_of);
        let sources = format!("{}: {}", count(monitors.len(), "monitor"), with_counts(&monitors));
        let by_monitor = Statement::new(format!("The {things} come from {sources}."));
        statements.push(by_monitor.asked_by([Topic::Monitor, Topic::Which, Topic::Each]).of(Topic::Monitor));
        let extremes = extremes("monitor", things, &monitors, true);
        statements.extend(extremes.into_iter().map(|statement| statement.of(Topic::Monitor)));
    }
    let triggers = with_counts(&counted_by(groups, |group| &group.trigger_name));
    statements
        .push(Statement::new(format!("The {things}, by trigger: {triggers}.")).asked_by([Topic::Trigger]));
    let asked = [Topic::Count, Topic::Each, Topic::Which];
    statements.into_iter().map(|statement| statement.about(asked)).collect()
}

/// Within a period, a group's first start may be that of an older alert, so it `is_of_all_time` or unused.
fn examples(groups: &[&AlertGroup], thing: &str, is_of_all_time: bool) -> Vec<Statement> {
    let started = |which: &str, group: &AlertGroup, start: i64| {
        let (time, monitor) = (Time::at(start).to_the_second(), source_of(group));
        Statement::new(format!("The {which} {thing} is from {monitor}, and started at {time} UTC."))
            .about([Topic::Which, Topic::Monitor, Topic::When])
            .of(Topic::Alert)
    };
    let mut statements = Vec::new();
    let newest = groups.iter().filter_map(|group| Some((group, group.newest.first()?.start?)));
    if let Some((group, start)) = newest.max_by_key(|(_, start)| *start) {
        statements.push(started("newest", group, start).asked_by([Topic::Newest, Topic::When]));
    }
    let oldest = groups.iter().filter_map(|group| Some((group, group.first_start?)));
    if let Some((group, start)) = oldest.min_by_key(|(_, start)| *start).filter(|_| is_of_all_time) {
        statements.push(started("oldest", group, start).asked_by([Topic::Oldest]));
    }

    let alerts =
        || groups.iter().flat_map(|group| group.newest.iter().map(|alert| (source_of(group), alert)));
    let errors: IndexSet<_> = alerts()
        .filter_map(|(monitor, alert)| {
            Some(format!("{monitor} has the error: {}", shortened(alert.error.as_ref()?)))
        })
        .collect();
    if !errors.is_empty() {
        let errors = Statement::new(format!("The alert of {}.", listed(errors))).of(Topic::Alert);
        let asked = [Topic::Why, Topic::Problem, Topic::Message];
        statements.push(errors.asked_by(asked).about([Topic::Failure, Topic::Which]));
    }
    let keys: IndexSet<_> = alerts().flat_map(|(_, alert)| &alert.bucket_keys).collect();
    if !keys.is_empty() {
        let keys = Statement::new(format!("The newest of these alerts are about {}.", listed(keys)));
        statements.push(keys.asked_by([Topic::Node]).about([Topic::Which]));
    }
    statements
}

/// A filter that was made up, or that is too narrow, must not make it look as if there were none.
fn beyond_the_filter(groups: &[AlertGroup], monitor: Option<&str>) -> Option<String> {
    let own = Filter { states: Vec::new(), severities: Vec::new(), monitor }.select(groups);
    if monitor.is_some() && !own.is_empty() {
        return Some(format!(
            "In all, that monitor has {}: {}.",
            count(total(&own), "alert"),
            by_state(&own)
        ));
    }
    let all = Vec::from_iter(groups);
    let alerts = count(total(&all), "alert");
    (!all.is_empty()).then(|| format!("Without a filter there are {alerts}: {}.", by_state(&all)))
}

/// Whoever asks for active alerts wants to know of these too, because their conditions still hold.
fn open_but_not_active(groups: &[&AlertGroup]) -> Vec<String> {
    let (mut acknowledged, mut unannounced) = (0, 0);
    for group in groups {
        if group.state == "ACKNOWLEDGED" {
            acknowledged += group.count as usize;
        } else if group.state == "ERROR" && is_firing(group) {
            unannounced += group.count as usize;
        }
    }
    let kinds =
        [(acknowledged, "acknowledged and still open"), (unannounced, "fired and failed to notify anyone")];
    let present = kinds.into_iter().filter(|(number, _)| *number > 0);
    present.map(|(number, how)| format!("Not counted: {}, {how}.", count(number, "alert"))).collect()
}

pub fn every_alert() -> AlertQuery {
    AlertQuery::new(NEWEST_FIRST, Page { from: 0, size: MAX_WINDOW })
}

fn total(groups: &[&AlertGroup]) -> usize {
    groups.iter().map(|group| group.count as usize).sum()
}

/// Returns the largest count first.
fn counted_by<'a>(groups: &[&'a AlertGroup], key: impl Fn(&'a AlertGroup) -> &'a str) -> Vec<(&'a str, u64)> {
    let mut counts = BTreeMap::new();
    for group in groups {
        *counts.entry(key(group)).or_default() += group.count;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, alerts)| Reverse(*alerts));
    counts
}

pub(super) fn by_state(groups: &[&AlertGroup]) -> String {
    let mut counts = counted_by(groups, |group| &group.state);
    // Whether any is active is the usual question, so a count of none is worth saying.
    if counts.iter().all(|(state, _)| *state != "ACTIVE") {
        counts.push(("ACTIVE", 0));
    }
    counts.sort_by_key(|(state, _)| *state != "ACTIVE");
    listed(counts.iter().map(|(state, alerts)| format!("{alerts} {}", state.to_lowercase())))
}
