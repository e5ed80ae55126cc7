//! `MonitorSummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::alerts::{by_state, every_alert};
use super::filters::{known, narrowing};
use super::{listed, those_that_are};
use crate::cluster::alerts::AlertGroup;
use crate::cluster::monitors::Monitor;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::tools::{Context, Output, Statement, Statements, Topic, Typed};
use crate::triage::facts::plugins::alerting::is_firing;
use crate::triage::words::{count, shortened};

/// Lists the alerting monitors, and says which are enabled, disabled or failing.
#[derive(Deserialize, JsonSchema)]
pub struct MonitorSummary {
    /// A monitor's name, for its index, schedule and triggers, or all.
    monitor: Option<String>,
}

impl Typed for MonitorSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let query = every_alert();
        let (monitors, alerts) =
            tokio::try_join!(context.cluster.monitors(), context.cluster.alert_groups(&query))?;
        let mut notes = monitors.notes;
        notes.append(alerts.notes);

        let mut summary = Statements::default();
        let names = Vec::from_iter(monitors.items.iter().map(|monitor| monitor.name.as_str()));
        let wanted = narrowing(self.monitor.as_deref())
            .and_then(|wanted| known("monitor", wanted, &names, &mut summary.dropped));
        let named =
            Vec::from_iter(monitors.items.iter().filter(|monitor| Some(monitor.name.as_str()) == wanted));
        if named.len() > 1 {
            summary.remarks.push(format!("{} have this name.", count(named.len(), "monitor")));
        }
        summary.all = match wanted {
            Some(_) => named.iter().flat_map(|monitor| of_one(monitor, &alerts.items)).collect(),
            None => of_all(&monitors.items, &alerts.items),
        };
        Ok(Output::new(summary, notes))
    }
}

fn of_all(monitors: &[Monitor], alerts: &[AlertGroup]) -> Vec<Statement> {
    let names = |is_wanted: &dyn Fn(&Monitor) -> bool| {
        Vec::from_iter(
            monitors.iter().filter(|monitor| is_wanted(monitor)).map(|monitor| monitor.name.clone()),
        )
    };
    let failing = monitors
        .iter()
        .filter_map(|monitor| Some(format!("{} ({})", monitor.name, failure(monitor, alerts)?)));
    let quiet = names(&|monitor| alerts.iter().all(|group| group.monitor_id != monitor.id));
    let all = format!("Found {}: {}.", count(monitors.len(), "monitor"), listed(names(&|_| true)));
    let sources =
        monitors.iter().map(|monitor| format!("{} watches {}", monitor.name, monitor.indices.join(" and ")));
    let disabled = those_that_are("monitor", "disabled", &names(&|monitor| !monitor.enabled));
    let statements = [
        Statement::new(all).about([Topic::Count, Topic::Which, Topic::Any, Topic::Name, Topic::Total]),
        disabled.clone().asked_by([Topic::Disabled, Topic::State]).sequel(),
        those_that_are("monitor", "failing", &Vec::from_iter(failing))
            .asked_by([Topic::Failure, Topic::Problem, Topic::Health])
            .about([Topic::Why, Topic::State, Topic::Message])
            .sequel(),
        those_that_are("monitor", "enabled", &names(&|monitor| monitor.enabled))
            .asked_by([Topic::Enabled, Topic::Active]),
        disabled.asked_by([Topic::All]).asked_by([Topic::Enabled, Topic::Active]).sequel(),
        those_that_are("monitor", "without any alert", &quiet)
            .asked_by([Topic::Negation])
            .asked_by([Topic::Alert, Topic::Fired]),
        Statement::new(format!("Of the monitors, {}.", listed(sources)))
            .asked_by([Topic::Source, Topic::Index])
            .about([Topic::Which]),
    ];
    statements.map(|statement| statement.of(Topic::Monitor)).into()
}

fn of_one(monitor: &Monitor, alerts: &[AlertGroup]) -> Vec<Statement> {
    let says = |words: String| {
        Statement::new(format!("The monitor {} {words}.", monitor.name)).about([Topic::Monitor, Topic::Which])
    };
    let mut state = if monitor.enabled { "is enabled" } else { "is disabled" }.to_owned();
    state.extend(failure(monitor, alerts).map(|error| format!(", and is failing: {error}")));
    let own = Vec::from_iter(alerts.iter().filter(|group| group.monitor_id == monitor.id));
    let triggers = monitor.triggers.iter().map(|trigger| {
        let trigger = json!(trigger);
        format!("{} (severity {})", to_text(&trigger["name"]), to_text(&trigger["severity"]))
    });
    let period = &monitor.schedule["period"];
    let schedule = match (period["interval"].as_u64(), period["unit"].as_str()) {
        (Some(interval), Some(unit)) => {
            format!("every {}", count(interval as usize, unit.to_lowercase().trim_end_matches('s')))
        }
        _ => format!("as {}", monitor.schedule),
    };
    vec![
        says(state)
            .about([Topic::Enabled, Topic::Disabled, Topic::State, Topic::Health, Topic::Active])
            .about([Topic::Failure, Topic::Problem, Topic::Why, Topic::Message, Topic::Any]),
        says(format!("has these alerts: {}", by_state(&own))).asked_by([Topic::Alert]).sequel(),
        says(format!("watches {}", listed(&monitor.indices))).asked_by([Topic::Source, Topic::Index]),
        says(format!("is scheduled {schedule}")).asked_by([Topic::Schedule]).about([Topic::Enabled]),
        says(format!("has these triggers: {}", listed(triggers))).asked_by([Topic::Trigger, Topic::Severity]),
    ]
}

/// Returns the monitor's error, if it has an alert that says that it could not run or notify.
fn failure(monitor: &Monitor, groups: &[AlertGroup]) -> Option<String> {
    let group = groups.iter().find(|group| group.monitor_id == monitor.id && group.state == "ERROR")?;
    if is_firing(group) {
        return Some("it fired, and failed to notify anyone".to_owned());
    }
    let error = group.newest.iter().find_map(|alert| alert.error.as_deref());
    Some(error.map_or("its alert gives no reason".to_owned(), shortened))
}
