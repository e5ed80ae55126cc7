//! Changing the nodes that a path selects.

use std::collections::HashSet;
use std::str::FromStr;

use serde_json::Value;

use super::syntax::{self, Segment};
use super::{Ending, JsonPath};
use crate::expr::json::address;

impl JsonPath {
    /// Nodes are told apart by address, which holds as long as their container is not changed.
    fn targets(&self, root: &Value) -> HashSet<usize> {
        let nodes = self.nodes(root).unwrap_or_default().into_iter();
        match &self.ending {
            Ending::Nodes => nodes.map(address).collect(),
            Ending::Members(names) => {
                nodes.flat_map(|node| names.iter().filter_map(|name| node.get(name))).map(address).collect()
            }
            Ending::Function(_) | Ending::Aggregate(_) => HashSet::new(),
        }
    }

    /// Calls `change` on each outermost match, until it fails.
    pub fn edit<E>(
        &self,
        root: &mut Value,
        mut change: impl FnMut(&mut Value) -> Result<(), E>,
    ) -> Result<(), E> {
        let targets = self.targets(root);
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            match node {
                _ if targets.contains(&address(node)) => change(node)?,
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values_mut()),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn remove(&self, root: &mut Value) {
        let targets = self.targets(root);
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            let kept = |child: &Value| !targets.contains(&address(child));
            match node {
                Value::Array(items) => {
                    let mut verdicts = items.iter().map(kept).collect::<Vec<_>>().into_iter();
                    items.retain(|_| verdicts.next().unwrap_or(true));
                    pending.extend(items);
                }
                Value::Object(members) => {
                    let mut verdicts = members.values().map(kept).collect::<Vec<_>>().into_iter();
                    members.retain(|_, _| verdicts.next().unwrap_or(true));
                    pending.extend(members.values_mut());
                }
                _ => {}
            }
        }
    }
}

/// A path to write to, whose last name need not exist yet.
#[derive(Debug)]
pub struct Destination {
    path: JsonPath,
    member: Option<String>,
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut segments, Ending::Nodes) = syntax::parse(text)? else {
            return Err("expected a path to one field".to_owned());
        };
        let member = match segments.last() {
            Some(Segment::Definite(selector)) => {
                serde_json::from_str::<[String; 1]>(selector).ok().map(|[name]| name)
            }
            _ => None,
        };
        segments.pop_if(|_| member.is_some());
        Ok(Self { path: JsonPath::compile(&segments, Ending::Nodes)?, member })
    }
}

impl Destination {
    /// `value` is called once for each place that is set.
    pub fn set<E>(&self, root: &mut Value, mut value: impl FnMut() -> Result<Value, E>) -> Result<(), E> {
        self.path.edit(root, |node| {
            match (&self.member, node) {
                (Some(name), Value::Object(members)) => drop(members.insert(name.clone(), value()?)),
                (Some(_), _) => {}
                (None, node) => *node = value()?,
            }
            Ok(())
        })
    }
}
