//! What the cluster consisted of when it was last seen, from which changes are told.

mod fields;
mod nodes;

use std::collections::{BTreeMap, BTreeSet};

use fields::{Fields, flatten, shown};
use nodes::Nodes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::core::error::Result;
use crate::core::id::of_content;
use crate::time::Time;
use crate::triage::change::{Action, Change, Kind};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::definitions::{ByName, Definitions, SettingLayers};
use crate::triage::facts::indexes::{Alias, IndexSettings, Names, is_internal};
use crate::triage::facts::mappings::MappingSummary;
use crate::triage::facts::state::State;

/// One edit of a template can touch thousands of fields.
const MOST_FIELDS: usize = 20;
const INDEX_UUID: &str = "index.uuid";
const INDEX_STATE: &str = "state";
const DIGEST: &str = "digest of its fields";
const DEFINED: [Kind; 8] = [
    Kind::ClusterSetting,
    Kind::Index,
    Kind::IndexSetting,
    Kind::Template,
    Kind::IndexTemplate,
    Kind::ComponentTemplate,
    Kind::Pipeline,
    Kind::SearchPipeline,
];

/// The keys are names, or IDs where a `name` is among the fields.
type Things = BTreeMap<String, Fields>;

/// The first look at each kind of thing gives no changes. A kind that cannot be read stays as it was.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub cluster_uuid: Option<String>,
    health: Option<String>,
    /// The manager's name, or an empty one while there is none.
    manager: Option<String>,
    nodes: Nodes,
    things: BTreeMap<Kind, Things>,
}

/// This identifies a change by what changed, and not by when that was seen.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChangeId {
    pub kind: Kind,
    digest: String,
}

impl ChangeId {
    pub fn of(change: &Change) -> Self {
        let Change { kind, subject, action, field, old, new, .. } = change;
        Self { kind: *kind, digest: of_content(&json!([subject, action, field, old, new]).to_string()) }
    }
}

pub struct Comparison {
    now: Time,
    pub changes: Vec<Change>,
    /// The kinds that are known to have no other changes.
    pub compared: BTreeSet<Kind>,
    /// Why the other kinds could not be read.
    pub unseen: Vec<String>,
    /// Whether the inventory is no longer as it was, which it also is after a first look.
    pub is_inventory_changed: bool,
}

impl Comparison {
    /// Leaves out the changes that an earlier watcher `recorded`. Only the first look at a kind can repeat one.
    pub fn skip_repeats(&mut self, recorded: &mut BTreeSet<ChangeId>) {
        self.changes.retain(|change| !recorded.remove(&ChangeId::of(change)));
        recorded.retain(|change| !self.compared.contains(&change.kind));
    }

    fn add(&mut self, kind: Kind, subject: &str, action: Action, [old, new]: [Value; 2], summary: String) {
        let subject = subject.to_owned();
        self.changes.push(Change {
            at: self.now,
            not_before: None,
            kind,
            subject,
            action,
            field: None,
            old,
            new,
            summary,
        });
        self.is_inventory_changed = true;
    }
}

impl Inventory {
    pub fn node_names(&self) -> BTreeMap<String, String> {
        self.nodes.names()
    }

    /// `definitions` is `None` if the cluster's state is the same as when they were last read.
    pub fn compare(&mut self, facts: &ClusterFacts, definitions: Option<&Definitions>) -> Comparison {
        let mut found = Comparison {
            now: Time::at(facts.gathered_at),
            changes: Vec::new(),
            compared: BTreeSet::new(),
            unseen: Vec::new(),
            is_inventory_changed: false,
        };
        let settled = facts.state.optional().filter(|state| state.is_settled());
        if let Some(state) = settled {
            self.compare_identity(state, &mut found);
            self.nodes.compare(state, facts.node_info.optional(), &mut found);
        }
        self.compare_manager_and_health(facts, &mut found);
        let Some(state) = settled else {
            found
                .unseen
                .push("Changes are seen only while the cluster answers and has a manager.".to_owned());
            return found;
        };
        match definitions {
            Some(definitions) => self.compare_definitions(definitions, state, &mut found),
            None => found.compared.extend(DEFINED),
        }
        // Triage itself says why these could not be read.
        if let Some((names, definitions)) = facts.names.complete().zip(facts.aliases.complete()) {
            self.compare_things(Kind::Alias, Ok(aliases(names, definitions)), &mut found);
        }
        if let Some(mappings) = facts.mappings.complete() {
            self.compare_things(
                Kind::Mapping,
                Ok(mappings.indexes.iter().map(|(index, own)| (index.clone(), mapping(own))).collect()),
                &mut found,
            );
        }
        if let Some(monitors) = facts.plugins.alerting.monitors.complete() {
            let things = monitors.iter().map(|(id, monitor)| (id.clone(), flatten(&monitor.definition)));
            self.compare_things(Kind::Monitor, Ok(things.collect()), &mut found);
        }
        if let Some(detectors) = facts.plugins.detection.detectors.complete() {
            let things = detectors.iter().map(|(id, detector)| (id.clone(), flatten(&detector.definition)));
            self.compare_things(Kind::Detector, Ok(things.collect()), &mut found);
        }
        found
    }

    /// Another cluster at the same address is one change, and not thousands.
    fn compare_identity(&mut self, state: &State, found: &mut Comparison) {
        found.compared.insert(Kind::Cluster);
        if self.cluster_uuid == state.cluster_uuid {
            return;
        }
        if let Some((old, new)) = self.cluster_uuid.as_ref().zip(state.cluster_uuid.as_ref()) {
            let summary = "Another cluster answers at this address.".to_owned();
            found.add(Kind::Cluster, "cluster_uuid", Action::Changed, [json!(old), json!(new)], summary);
        }
        *self = Self { cluster_uuid: state.cluster_uuid.clone(), ..Self::default() };
        found.is_inventory_changed = true;
    }

    fn compare_manager_and_health(&mut self, facts: &ClusterFacts, found: &mut Comparison) {
        if let Some(state) = facts.state.optional() {
            let id = state.cluster_manager_node.as_deref().filter(|_| state.has_manager());
            let new = id.map_or("", |id| state.node_name(id));
            if let Some(old) = self.manager.replace(new.to_owned()).filter(|old| old != new) {
                let (subject, summary) = match (old.as_str(), new) {
                    (old, "") => (old, format!("The cluster has no manager. It was {old}.")),
                    ("", new) => (new, format!("{new} became the cluster manager.")),
                    (old, new) => (new, format!("{new} became the cluster manager, in place of {old}.")),
                };
                let values =
                    [old.as_str(), new].map(|name| json!(Some(name).filter(|name| !name.is_empty())));
                found.add(Kind::ClusterManager, subject, Action::Changed, values, summary);
            }
            found.compared.insert(Kind::ClusterManager);
        }
        if let Some(health) = facts.health.optional() {
            let new = &health.status;
            if let Some(old) = self.health.replace(new.clone()).filter(|old| old != new) {
                let summary = format!("The cluster went from {old} to {new}.");
                found.add(
                    Kind::Health,
                    &health.cluster_name,
                    Action::Changed,
                    [json!(old), json!(new)],
                    summary,
                );
            }
            found.compared.insert(Kind::Health);
        }
    }

    fn compare_definitions(&mut self, definitions: &Definitions, state: &State, found: &mut Comparison) {
        let settings = definitions.cluster_settings.as_ref().map(cluster_settings);
        self.compare_things(Kind::ClusterSetting, settings.map_err(Clone::clone), found);
        let indexes = definitions.index_settings.as_ref().map(|settings| indexes(settings, state));
        self.compare_things(Kind::Index, indexes.map_err(Clone::clone), found);
        if found.compared.contains(&Kind::Index) {
            found.compared.insert(Kind::IndexSetting);
        }
        for (kind, read) in [
            (Kind::Template, &definitions.templates),
            (Kind::IndexTemplate, &definitions.index_templates),
            (Kind::ComponentTemplate, &definitions.component_templates),
            (Kind::Pipeline, &definitions.pipelines),
            (Kind::SearchPipeline, &definitions.search_pipelines),
        ] {
            let flattened =
                |all: &ByName| all.iter().map(|(name, body)| (name.clone(), flatten(body))).collect();
            self.compare_things(kind, read.as_ref().map(flattened).map_err(Clone::clone), found);
        }
    }

    fn compare_things(&mut self, kind: Kind, read: Result<Things>, found: &mut Comparison) {
        let new = match read {
            Ok(things) => things,
            Err(error) => {
                return found.unseen.push(format!("Changes to any {} are not seen: {error}", kind.noun()));
            }
        };
        found.compared.insert(kind);
        match self.things.get(&kind) {
            None => found.is_inventory_changed = true,
            Some(old) => {
                for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                    compare_one(kind, key, old.get(key), new.get(key), found);
                }
            }
        }
        self.things.insert(kind, new);
    }
}

fn compare_one(kind: Kind, key: &str, old: Option<&Fields>, new: Option<&Fields>, found: &mut Comparison) {
    let named = new.or(old).filter(|_| matches!(kind, Kind::Monitor | Kind::Detector));
    let subject = named.and_then(|fields| fields.get("name")?.as_str()).unwrap_or(key);
    let none = Fields::new();
    let (old, new) = match (old, new) {
        // A mapping comes and goes with its index, which is a change already.
        (None, _) | (_, None) if kind == Kind::Mapping => return found.is_inventory_changed = true,
        // A setting is there whether or not it is set.
        _ if kind == Kind::ClusterSetting => (old.unwrap_or(&none), new.unwrap_or(&none)),
        (Some(old), Some(new)) if old.get(INDEX_UUID) == new.get(INDEX_UUID) => (old, new),
        _ => {
            let whole = |fields: &Fields| json!(BTreeMap::from_iter(fields.iter().take(MOST_FIELDS)));
            let sentence = |verb| format!("The {} {subject} was {verb}.", kind.noun());
            if let Some(old) = old {
                found.add(kind, subject, Action::Deleted, [whole(old), Value::Null], sentence("deleted"));
            }
            if let Some(new) = new {
                found.add(kind, subject, Action::Created, [Value::Null, whole(new)], sentence("created"));
            }
            return;
        }
    };
    if old == new {
        return;
    }
    let mut differing = Vec::from_iter(BTreeSet::from_iter(old.keys().chain(new.keys())));
    differing.retain(|field| old.get(*field) != new.get(*field));
    // The time of an edit and a mapping's digest are worth a line only where nothing else shows the edit.
    if differing.len() > 1 {
        differing.retain(|field| !["last_update_time", DIGEST].contains(&field.as_str()));
    }
    for field in differing.iter().take(MOST_FIELDS) {
        let values = [old, new].map(|fields| fields.get(*field).cloned().unwrap_or_default());
        let [from, to] = values.each_ref().map(shown);
        let summary = match kind {
            Kind::ClusterSetting => format!("The {field} setting {subject} went from {from} to {to}."),
            _ => format!("The {} {subject}: {field} went from {from} to {to}.", kind.noun()),
        };
        let kind = if kind == Kind::Index && *field != INDEX_STATE { Kind::IndexSetting } else { kind };
        found.add(kind, subject, Action::Changed, values, summary);
        if let Some(change) = found.changes.last_mut() {
            change.field = Some((*field).clone());
        }
    }
    if let Some(more) = differing.len().checked_sub(MOST_FIELDS).filter(|more| *more > 0) {
        let summary = format!("The {} {subject}: {more} more of its fields changed.", kind.noun());
        found.add(kind, subject, Action::Changed, Default::default(), summary);
    }
}

/// Each setting has its layers as its fields.
fn cluster_settings(layers: &SettingLayers) -> Things {
    let mut things = Things::new();
    for (layer, settings) in [("persistent", &layers.persistent), ("transient", &layers.transient)] {
        for (name, value) in settings {
            things.entry(name.clone()).or_default().insert(layer.to_owned(), fields::kept(name, value));
        }
    }
    things
}

fn indexes(settings: &IndexSettings, state: &State) -> Things {
    let mut things = Things::new();
    for (index, own) in settings.iter() {
        let mut fields = flatten(&json!(own.0));
        fields.retain(|name, _| {
            !matches!(name.as_str(), "index.provided_name" | "index.verified_before_close")
        });
        fields.insert(INDEX_STATE.to_owned(), json!(if state.is_closed(index) { "closed" } else { "open" }));
        things.insert(index.to_owned(), fields);
    }
    things
}

/// Each alias has its indexes as its fields.
fn aliases(names: &Names, definitions: &BTreeMap<String, Alias>) -> Things {
    let mut things = Things::new();
    for alias in &names.aliases {
        let definition = definitions.get(&alias.name);
        for index in alias.indices.iter().filter(|index| !is_internal(index)) {
            let is_written = definition.is_some_and(|own| own.write_index.as_ref() == Some(index));
            let mut role = if is_written { "write index" } else { "member" }.to_owned();
            if let Some(options) = definition.and_then(|own| own.options.get(index)) {
                role += &format!(" with {options}");
            }
            things.entry(alias.name.clone()).or_default().insert(index.clone(), role.into());
        }
    }
    things
}

fn mapping(summary: &MappingSummary) -> Fields {
    let mut fields = flatten(&json!(summary.parameters));
    fields.insert("number of fields".to_owned(), summary.fields.into());
    fields.insert(DIGEST.to_owned(), summary.digest.get(..8).into());
    fields
}
