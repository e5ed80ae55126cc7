//! The settings that keep shards off nodes, and how to lift them.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use super::cause::Cause;
use crate::triage::facts::{ClusterFacts, Verdict};
use crate::triage::fix::Fix;
use crate::triage::{Finding, ReportBuilder, Severity};

const ENABLE: &str = "cluster.routing.allocation.enable";
const AWARENESS: &str = "cluster.routing.allocation.awareness.";
const SWITCHED_OFF: &str = "allocation is switched off";

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub title: &'static str,
    /// Names and values, all of the cluster or all of an index. At least one.
    settings: Vec<(String, String)>,
    /// What removing them resets them to.
    stock: &'static str,
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> = self.settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        write!(
            formatter,
            "The setting {} keeps shards off nodes that could hold them.",
            settings.join(" with ")
        )
    }
}

impl Rule {
    fn new<'a>(
        title: &'static str,
        stock: &'static str,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<Self> {
        let settings: Vec<_> =
            settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        (!settings.is_empty()).then_some(Self { title, settings, stock })
    }

    /// Deciders name their setting in brackets: `[name=value]`, `[name]`, or for filters `[prefix]`.
    pub fn behind(verdict: &Verdict, index: &str, vitals: &ClusterFacts) -> Option<Self> {
        let bracketed = verdict.explanation.split('[').filter_map(|part| Some(part.split_once(']')?.0));
        let named = bracketed.into_iter().find(|text| {
            ["index.routing.allocation.", "cluster.routing.allocation."]
                .iter()
                .any(|start| text.starts_with(start))
        });
        let assignment = named.and_then(|text| text.split_once('='));
        let cluster = vitals.settings.as_ref().ok();
        match verdict.decider.as_str() {
            "enable" => Self::new(SWITCHED_OFF, "all", assignment),
            "shards_limit" => Self::new("a limit of shards per node", "-1", assignment),
            "same_shard" => Self::new("one copy for each host", "false", named.map(|name| (name, "true"))),
            "filter" => {
                let prefix = format!("{}.", named?.trim_end_matches('.'));
                match prefix.starts_with("index.") {
                    true => Self::new(
                        "an allocation filter",
                        "",
                        vitals.index_settings.as_ref().ok()?.of(index)?.under(&prefix),
                    ),
                    false => Self::new("an allocation filter", "", cluster?.under(&prefix)),
                }
            }
            "awareness" => {
                let all = cluster?.under(AWARENESS);
                let (forced, attributes): (Vec<_>, Vec<_>) = all
                    .into_iter()
                    .filter(|(name, _)| !name.ends_with(".balance"))
                    .partition(|(name, _)| name.contains(".force."));
                // A node that lacks the attribute is refused whether or not values are forced.
                match forced.is_empty() || assignment.is_some() {
                    true => Self::new("allocation awareness", "", attributes),
                    false => Self::new("forced allocation awareness", "", forced),
                }
            }
            _ => None,
        }
    }

    /// With a limit of zero, throttled shards wait for ever.
    pub fn against_recoveries(vitals: &ClusterFacts) -> Option<Self> {
        let limits = vitals.settings.as_ref().ok()?.under("cluster.routing.allocation.node_");
        let zero = limits.into_iter().filter(|(name, value)| name.ends_with("recoveries") && *value == "0");
        // The limits for each direction follow the general one, unless they are set themselves.
        let (set, inherited): (Vec<_>, Vec<_>) = zero
            .partition(|(name, _)| vitals.settings.as_ref().is_ok_and(|all| !all.layers_of(name).is_empty()));
        Self::new("recoveries are limited to none", "2", if set.is_empty() { inherited } else { set })
    }

    pub fn lifted(&self, vitals: &ClusterFacts, indexes: &BTreeSet<&str>) -> Option<Fix> {
        let why = "Removes the setting. Check first that whoever set it, for a restart or a move, is done.";
        let names = self.settings.iter().map(|(name, _)| name.as_str());
        match self.settings.iter().any(|(name, _)| name.starts_with("index.")) {
            true => Some(Fix::index_settings(
                vitals,
                indexes,
                names.map(|name| (name, Value::Null)).collect(),
                why,
            )),
            false => {
                Some(Fix::reset(vitals.settings.as_ref().ok()?, names.map(|name| (name, self.stock)), why))
            }
        }
    }
}

/// Left on after a restart, this does no harm until the next index or the next lost node.
pub fn switched_off(vitals: &ClusterFacts, sheet: &mut ReportBuilder) {
    let value =
        vitals.settings.as_ref().ok().and_then(|settings| settings.get(ENABLE)).map(str::to_ascii_lowercase);
    let Some(rule) = Rule::new(
        SWITCHED_OFF,
        "all",
        value.as_deref().filter(|value| *value != "all").map(|value| (ENABLE, value)),
    ) else {
        return;
    };
    let finding = Finding::new(
        Severity::Warning,
        "Allocation is switched off, so new or lost shards will stay unassigned",
        rule.to_string(),
    );
    let finding = finding.fixed_by(rule.lifted(vitals, &BTreeSet::new()));
    sheet.add(Cause::Rule(rule).root(), finding);
}
