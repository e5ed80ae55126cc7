//! The settings that keep shards off nodes, and how to lift them.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::triage::checks::routine;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::allocation::Verdict;
use crate::triage::facts::settings::{ALLOCATION_SWITCH, ClusterSettings};
use crate::triage::remedy::{Precondition, Remedy, Risk};

const AWARENESS: &str = "cluster.routing.allocation.awareness.";
const SWITCHED_OFF: &str = "allocation is switched off";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Rule {
    pub title: &'static str,
    /// There is at least one name and value, and they are all of the cluster or all of an index.
    settings: Vec<(String, String)>,
    /// The value that each has when it is not set.
    stock: &'static str,
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "The setting {} keeps shards off nodes that could hold them.", self.assignments())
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

    pub fn assignments(&self) -> String {
        Vec::from_iter(self.settings.iter().map(|(name, value)| format!("{name}={value}"))).join(" with ")
    }

    pub fn root(&self) -> String {
        format!("allocation rule {}", self.assignments())
    }

    /// Returns the switch that operators turn off for a rolling restart, if it is off.
    pub fn switched_off(settings: &ClusterSettings) -> Option<Self> {
        Self::new(SWITCHED_OFF, "all", [(ALLOCATION_SWITCH, settings.allocation_switch()?.as_str())])
    }

    pub fn is_restart_switch(&self) -> bool {
        self.settings.iter().any(|(name, _)| name == ALLOCATION_SWITCH)
    }

    /// Whether it keeps an index on one node, as a shrink requires.
    pub fn pins_to_a_node(&self) -> bool {
        self.settings.iter().all(|(name, _)| name.starts_with(routine::PINNED))
    }

    /// Deciders name their setting in brackets: `[name=value]`, `[name]`, or for filters `[prefix]`.
    pub fn behind(verdict: &Verdict, index: &str, facts: &ClusterFacts) -> Option<Self> {
        let mut bracketed = verdict.explanation.split('[').filter_map(|part| Some(part.split_once(']')?.0));
        let named = bracketed.find(|text| {
            text.starts_with("index.routing.allocation.") || text.starts_with("cluster.routing.allocation.")
        });
        let assignment = named.and_then(|text| text.split_once('='));
        match verdict.decider.as_str() {
            "enable" => Self::new(SWITCHED_OFF, "all", assignment),
            "shards_limit" => Self::new("a limit of shards per node", "-1", assignment),
            "same_shard" => Self::new("one copy for each host", "false", named.map(|name| (name, "true"))),
            "filter" => {
                let prefix = format!("{}.", named?.trim_end_matches('.'));
                if prefix.starts_with("index.") {
                    Self::new(
                        "an allocation filter",
                        "",
                        facts.index_settings.optional()?.of(index)?.under(&prefix),
                    )
                } else {
                    Self::new("an allocation filter", "", facts.settings.optional()?.under(&prefix))
                }
            }
            "awareness" => {
                let all = facts.settings.optional()?.under(AWARENESS).into_iter();
                let (forced, attributes): (Vec<_>, Vec<_>) = all
                    .filter(|(name, _)| !name.ends_with(".balance"))
                    .partition(|(name, _)| name.contains(".force."));
                // A node that lacks the attribute is refused whether or not values are forced.
                if forced.is_empty() || assignment.is_some() {
                    Self::new("allocation awareness", "", attributes)
                } else {
                    Self::new("forced allocation awareness", "", forced)
                }
            }
            _ => None,
        }
    }

    /// With a limit of zero, throttled shards wait for ever.
    pub fn against_recoveries(facts: &ClusterFacts) -> Option<Self> {
        let settings = facts.settings.optional()?;
        let limits = settings.under("cluster.routing.allocation.node_").into_iter();
        let zero = limits.filter(|(name, value)| name.ends_with("recoveries") && *value == "0");
        // The limits for each direction follow the general one, unless they are set themselves.
        let (set, inherited): (Vec<_>, Vec<_>) = zero.partition(|(name, _)| settings.is_set(name));
        Self::new("recoveries are limited to none", "2", if set.is_empty() { inherited } else { set })
    }

    /// Returns the remedies that remove the settings.
    pub fn lifted(
        &self,
        facts: &ClusterFacts,
        indexes: &BTreeSet<&str>,
        precondition: Precondition,
    ) -> Vec<Remedy> {
        let why = "Removes the setting.";
        let names = self.settings.iter().map(|(name, _)| name.as_str());
        let mut remedies = Vec::new();
        if self.settings.iter().any(|(name, _)| name.starts_with("index.")) {
            remedies.extend(Remedy::index_settings(
                Risk::Reversible,
                facts,
                indexes,
                names.map(|name| (name, Value::Null)).collect(),
                why,
            ));
        } else if let Some(settings) = facts.settings.optional() {
            remedies.push(Remedy::reset(
                Risk::Reversible,
                settings,
                names.map(|name| (name, self.stock)),
                why,
            ));
        }
        remedies.into_iter().map(|remedy| remedy.only_if(precondition.clone())).collect()
    }
}
