//! Remedies that change settings. Each notes the values that it replaces.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::action::{Action, ClusterSettingChange, Replaced};
use super::refusals::is_protected;
use super::{Remedy, Risk, Step, owned};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::settings::ClusterSettings;

/// The blocks that also refuse a change of settings, by their numbers.
const SETTINGS_BLOCKS: [(&str, &str); 2] = [("5", "index.blocks.read_only"), ("9", "index.blocks.metadata")];

fn change(
    layer: &'static str,
    name: &str,
    value: Value,
    old: Option<(&'static str, &str)>,
) -> ClusterSettingChange {
    let replaced = old.map(|(origin, value)| Replaced {
        name: name.to_owned(),
        value: value.to_owned(),
        origin: Some(origin),
    });
    ClusterSettingChange { layer, name: name.to_owned(), value, replaced }
}

/// A setting that comes from `opensearch.yml` cannot be removed, so it is overridden with its stock value.
fn removals(settings: &ClusterSettings, name: &str, stock: &str) -> Vec<ClusterSettingChange> {
    let layers = settings.layers_of(name).into_iter();
    let mut changes: Vec<_> =
        layers.map(|(layer, old)| change(layer, name, Value::Null, Some((layer, old)))).collect();
    if let Some(old) = settings.get(name).filter(|old| changes.is_empty() && *old != stock) {
        changes.push(change("persistent", name, stock.into(), Some(("opensearch.yml", old))));
    }
    changes
}

impl Remedy {
    /// Writes each cluster setting in the layer that wins.
    pub fn set<'a>(
        risk: Risk,
        settings: &ClusterSettings,
        values: impl IntoIterator<Item = (&'a str, Value)>,
        why: &str,
    ) -> Self {
        let mut changes = Vec::new();
        for (name, value) in values {
            let winner = settings.layers_of(name).first().copied();
            changes.push(change(winner.map_or("persistent", |(layer, _)| layer), name, value, winner));
        }
        Self::new(risk, Action::ChangeClusterSettings(changes), why)
    }

    /// Removes cluster settings from every layer. Each name is paired with its stock value.
    pub fn reset<'a>(
        risk: Risk,
        settings: &ClusterSettings,
        stock: impl IntoIterator<Item = (&'a str, &'a str)>,
        why: &str,
    ) -> Self {
        let changes = stock.into_iter().flat_map(|(name, stock)| removals(settings, name, stock));
        Self::new(risk, Action::ChangeClusterSettings(changes.collect()), why)
    }

    /// Gives a cluster setting the value that it had in one layer, in place of the `current` one.
    pub fn put_back(layer: &str, name: &str, old: Value, current: &Value, why: &str) -> Option<Self> {
        let layer = ["persistent", "transient"].into_iter().find(|known| *known == layer)?;
        let changes = vec![change(layer, name, old, current.as_str().map(|current| (layer, current)))];
        Some(Self::new(Risk::Reversible, Action::ChangeClusterSettings(changes), why))
    }

    /// Removes a block from one layer at a time, because a blocked cluster takes only one setting in a request.
    pub fn lift_cluster_block(settings: &ClusterSettings, setting: &str) -> Self {
        let step = |change| Step::new(Action::ChangeClusterSettings(vec![change]), "Lifts the block.");
        Self::of_steps(Risk::Reversible, removals(settings, setting, "false").into_iter().map(step).collect())
    }

    /// Changes the settings of indexes. Those that Security protects get a remedy of their own, so that
    /// its refusal does not cost the others theirs.
    pub fn index_settings(
        risk: Risk,
        facts: &ClusterFacts,
        indexes: &BTreeSet<&str>,
        values: Value,
        why: &str,
    ) -> impl Iterator<Item = Self> + use<> {
        let (protected, ordinary): (BTreeSet<&str>, BTreeSet<&str>) =
            indexes.iter().partition(|index| is_protected(&facts.platform, index));
        let remedies = [ordinary, protected].map(|indexes| {
            (!indexes.is_empty())
                .then(|| Self::of_steps(risk, Step::index_settings(facts, &indexes, &values, why)))
        });
        remedies.into_iter().flatten()
    }
}

impl Step {
    /// An index whose block would refuse the change has the block lifted first, and put back afterwards.
    pub fn index_settings(
        facts: &ClusterFacts,
        indexes: &BTreeSet<&str>,
        values: &Value,
        why: &str,
    ) -> Vec<Self> {
        let mut steps = vec![Self::new(on_indexes(facts, indexes, values), why)];
        let mut names = values.as_object().into_iter().flat_map(|values| values.keys());
        if names.any(|name| name.starts_with("index.blocks.")) {
            return steps;
        }
        for (number, block) in SETTINGS_BLOCKS {
            let mut blocked = indexes.clone();
            blocked
                .retain(|index| facts.state.optional().is_some_and(|state| state.has_block(index, number)));
            if !blocked.is_empty() {
                let lift = on_indexes(facts, &blocked, &json!({block: null}));
                steps.insert(0, Self::new(lift, format!("Lifts {block}, which refuses the next step.")));
                let put_back = on_indexes(facts, &blocked, &json!({block: true}));
                steps.push(Self::new(
                    put_back,
                    format!("Puts {block} back. Leave this out if it is to stay lifted."),
                ));
            }
        }
        steps
    }
}

fn on_indexes(facts: &ClusterFacts, indexes: &BTreeSet<&str>, values: &Value) -> Action {
    let values = values.as_object().cloned().unwrap_or_default();
    let mut replaced: BTreeMap<String, Vec<Replaced>> = BTreeMap::new();
    for index in indexes {
        for name in values.keys() {
            if let Some(old) =
                facts.index_settings.optional().and_then(|settings| settings.value(index, name))
            {
                let old = Replaced { name: name.clone(), value: old.to_owned(), origin: None };
                replaced.entry((*index).to_owned()).or_default().push(old);
            }
        }
    }
    Action::ChangeIndexSettings { indexes: owned(indexes), values, replaced }
}
