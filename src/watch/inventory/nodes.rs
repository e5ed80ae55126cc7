//! The nodes that are in the cluster, and those that were, whose names the cluster forgets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Comparison;
use crate::time::{DAY, Time};
use crate::triage::change::{Action, Kind};
use crate::triage::facts::node_info::NodeInfo;
use crate::triage::facts::state::State;

const REMEMBERED_FOR: i64 = 30 * DAY;

/// The keys are the nodes' IDs.
#[derive(Default, Serialize, Deserialize)]
pub struct Nodes(BTreeMap<String, Node>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Node {
    name: String,
    ephemeral_id: Option<String>,
    version: Option<String>,
    left: Option<Time>,
}

impl Nodes {
    pub fn names(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(id, node)| (id.clone(), node.name.clone())).collect()
    }

    pub fn compare(
        &mut self,
        state: &State,
        infos: Option<&BTreeMap<String, NodeInfo>>,
        found: &mut Comparison,
    ) {
        let is_first_look = self.0.is_empty();
        let now = found.now;
        for (id, node) in &mut self.0 {
            if node.left.is_none() && !state.nodes.contains_key(id) {
                node.left = Some(now);
                let summary = format!("The node {} left.", node.name);
                found.add(Kind::Node, &node.name, Action::Left, [node.described(id), Value::Null], summary);
            }
        }
        self.0.retain(|_, node| node.left.is_none_or(|left| now.millis() - left.millis() < REMEMBERED_FOR));

        for (id, member) in &state.nodes {
            let old = self.0.get(id);
            let version = infos.and_then(|infos| Some(infos.get(id)?.version.clone()));
            let new = Node {
                name: member.name.clone(),
                ephemeral_id: member.ephemeral_id.clone(),
                version: version.or_else(|| old?.version.clone()),
                left: None,
            };
            found.is_inventory_changed |= old != Some(&new);
            if !is_first_look {
                new.tell_changes(id, old, found);
            }
            self.0.insert(id.clone(), new);
        }
        found.compared.insert(Kind::Node);
    }
}

impl Node {
    fn described(&self, id: &str) -> Value {
        json!({"id": id, "name": self.name, "version": self.version})
    }

    fn tell_changes(&self, id: &str, old: Option<&Self>, found: &mut Comparison) {
        let name = &self.name;
        let mut add = |action, values, summary| found.add(Kind::Node, name, action, values, summary);
        if old.is_none_or(|old| old.left.is_some()) {
            add(Action::Joined, [Value::Null, self.described(id)], format!("The node {name} joined."));
        }
        let Some(old) = old else { return };
        if old.ephemeral_id != self.ephemeral_id {
            let values = [json!(old.ephemeral_id), json!(self.ephemeral_id)];
            add(Action::Restarted, values, format!("The node {name} restarted."));
        }
        if let Some((from, to)) =
            old.version.as_ref().zip(self.version.as_ref()).filter(|(from, to)| from != to)
        {
            add(
                Action::Upgraded,
                [json!(from), json!(to)],
                format!("The node {name} went from version {from} to {to}."),
            );
        }
        if old.name != *name {
            add(
                Action::Changed,
                [json!(old.name), json!(name)],
                format!("The node {} is now called {name}.", old.name),
            );
        }
    }
}
