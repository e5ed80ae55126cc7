//! The things that a remedy can do to a cluster, and the request that does each.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::patterns;
use crate::expr::uri;
use crate::triage::facts::indexes::Names;

/// A longer list of indexes is written with wildcards, where the request takes them.
const SHORT_LIST: usize = 400;
/// This is well within the 4 KB that OpenSearch allows a request line.
const LONGEST_LIST: usize = 3000;

pub(super) const OPEN_ALERTS: &str = ".opendistro-alerting-alerts";

pub type Indexes = BTreeSet<String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It holds the URI that shows how a person's own step went.
    Look(String),
    ChangeClusterSettings(Vec<ClusterSettingChange>),
    /// A null value removes a setting. `replaced` has the values that each index has now.
    ChangeIndexSettings {
        indexes: Indexes,
        values: Map<String, Value>,
        replaced: BTreeMap<String, Vec<Replaced>>,
    },
    Open(Indexes),
    Close(Indexes),
    ExpungeDeletes(Indexes),
    DeleteIndexes(Indexes),
    MoveShards(Vec<Move>),
    /// It holds the name of an alias or a data stream.
    RollOver(String),
    SetWriteIndex {
        alias: String,
        index: String,
    },
    PointAlias {
        alias: String,
        add: Indexes,
        remove: Indexes,
    },
    /// `route` is the kind of template, such as `index_template`.
    PutTemplate {
        route: &'static str,
        name: String,
        body: Value,
    },
    /// Without `indexes`, the snapshot takes them all.
    TakeSnapshot {
        repository: String,
        name: String,
        indexes: Option<Indexes>,
    },
    Restore(Restore),
    RestoreFromRemoteStore(Indexes),
    RetryAllocation,
    ForcePrimaries(Vec<Primary>),
    ClearFieldData,
    CloseScrolls,
    ClosePointsInTime,
    ClearVotingExclusions,
    CancelTask {
        node_id: String,
        number: u64,
    },
    AttachPolicy {
        policy: String,
        indexes: Indexes,
    },
    RetryPolicy(Indexes),
    /// It holds the detector's ID.
    StartDetector(String),
    /// `owner_id` is that of a workflow, or else of a monitor.
    AcknowledgeAlerts {
        owner_id: String,
        is_workflow: bool,
        alert_ids: Vec<String>,
    },
    /// This edits Alerting's index, for more alerts than can be named.
    AcknowledgeAllAlerts {
        owner_id: String,
        is_workflow: bool,
    },
    /// It holds the ID of the monitor that left them.
    DeleteAlerts(String),
    /// It holds the index whose k-NN graphs are unloaded.
    UnloadGraphs(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterSettingChange {
    /// This is `persistent` or `transient`.
    pub layer: &'static str,
    pub name: String,
    /// Null removes the setting from the layer.
    pub value: Value,
    pub replaced: Option<Replaced>,
}

/// A setting as it is before a change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replaced {
    pub name: String,
    pub value: String,
    /// For a cluster setting this is a layer, or `opensearch.yml`.
    pub origin: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Restore {
    pub repository: String,
    pub snapshot: String,
    /// These are the names in the snapshot.
    pub indexes: Indexes,
    pub rename: Option<Rename>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rename {
    WithPrefix(&'static str),
    To(String),
}

/// A lost primary, and the node on which it is started from an outdated copy, or else empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Primary {
    pub index: String,
    pub shard: u32,
    pub node_id: String,
    pub has_stale_copy: bool,
}

/// `from` and `to` are the IDs of nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub index: String,
    pub shard: u32,
    pub from: String,
    pub to: String,
}

impl Move {
    pub fn command(&self) -> Value {
        json!({"move": {"index": self.index, "shard": self.shard, "from_node": self.from, "to_node": self.to}})
    }
}

pub struct Request {
    pub method: &'static str,
    pub uri: String,
    pub body: Option<Value>,
    /// How many names did not fit in the URI.
    pub names_left_out: usize,
}

impl Request {
    fn new(method: &'static str, uri: impl Into<String>, body: impl Into<Option<Value>>) -> Self {
        Self { method, uri: uri.into(), body: body.into(), names_left_out: 0 }
    }

    /// Puts as many names as fit between `before` and `after`.
    fn with_names<'a>(
        method: &'static str,
        (before, after): (&str, &str),
        names: impl IntoIterator<Item = &'a String>,
        body: impl Into<Option<Value>>,
    ) -> Option<Self> {
        let segments: Vec<_> = names.into_iter().filter_map(|name| uri::segment(name)).collect();
        let mut length = 0;
        let fitting = segments.iter().take_while(|segment| {
            length += segment.len() + 1;
            length <= LONGEST_LIST
        });
        let (listed, left_out) = segments.split_at(fitting.count());
        // An empty list would aim the request at every index.
        if listed.is_empty() {
            return None;
        }
        let mut uri = format!("{before}/{}{after}", listed.join(","));
        if uri.contains('*') {
            uri += if after.contains('?') { "&expand_wildcards=all" } else { "?expand_wildcards=all" };
        }
        Some(Self { names_left_out: left_out.len(), ..Self::new(method, uri, body) })
    }
}

/// Shortens a long list to patterns that match exactly those indexes, if all of the cluster's names are known.
fn abbreviated(indexes: &Indexes, names: Option<&Names>) -> Vec<String> {
    match names {
        Some(names) if indexes.iter().map(String::len).sum::<usize>() > SHORT_LIST => {
            let others = names.all().filter(|name| !indexes.contains(*name)).collect();
            patterns::cover(&indexes.iter().map(String::as_str).collect(), &others)
        }
        _ => indexes.iter().cloned().collect(),
    }
}

/// Splits a list into as few as fit in a request line each.
fn batches(indexes: &Indexes) -> Vec<Indexes> {
    let mut batches: Vec<Indexes> = Vec::new();
    let mut length = LONGEST_LIST;
    for index in indexes {
        let own = uri::segment(index).map_or(0, |segment| segment.len()) + 1;
        if length + own > LONGEST_LIST {
            batches.push(Indexes::new());
            length = 0;
        }
        length += own;
        if let Some(batch) = batches.last_mut() {
            batch.insert(index.clone());
        }
    }
    batches
}

impl Action {
    /// Returns actions that do the same, each of which can name all of its indexes in one request.
    pub fn in_batches(&self) -> Vec<Self> {
        let mut whole = self.clone();
        let Some(indexes) = whole.indexes_in_uri() else { return vec![whole] };
        let with = |batch| {
            let mut part = self.clone();
            if let Some(indexes) = part.indexes_in_uri() {
                *indexes = batch;
            }
            part
        };
        batches(indexes).into_iter().map(with).collect()
    }

    fn indexes_in_uri(&mut self) -> Option<&mut Indexes> {
        match self {
            Self::ChangeIndexSettings { indexes, .. }
            | Self::AttachPolicy { indexes, .. }
            | Self::Open(indexes)
            | Self::Close(indexes)
            | Self::ExpungeDeletes(indexes)
            | Self::DeleteIndexes(indexes)
            | Self::RetryPolicy(indexes) => Some(indexes),
            _ => None,
        }
    }

    /// Returns the indexes whose documents it can touch.
    pub fn indexes(&self) -> Indexes {
        match self {
            Self::Restore(restore) => restore.targets(),
            Self::RestoreFromRemoteStore(indexes) => indexes.clone(),
            Self::ForcePrimaries(primaries) => {
                primaries.iter().map(|primary| primary.index.clone()).collect()
            }
            Self::DeleteAlerts(_) => [OPEN_ALERTS.to_owned()].into(),
            _ => self.clone().indexes_in_uri().map(std::mem::take).unwrap_or_default(),
        }
    }

    /// With `names`, a long list of indexes is written with wildcards. Returns `None` if a name cannot be written in a URI.
    pub fn request(&self, names: Option<&Names>) -> Option<Request> {
        let on_indexes = |method, indexes, route, body: Option<Value>| {
            Request::with_names(method, ("", route), &abbreviated(indexes, names), body)
        };
        Some(match self {
            Self::Look(uri) => Request::new("GET", uri, None),
            Self::ChangeClusterSettings(changes) => {
                let mut body = json!({});
                for change in changes {
                    body[change.layer][&change.name] = change.value.clone();
                }
                Request::new("PUT", "/_cluster/settings", body)
            }
            Self::ChangeIndexSettings { indexes, values, .. } => {
                on_indexes("PUT", indexes, "/_settings", Some(json!(values)))?
            }
            Self::Open(indexes) => on_indexes("POST", indexes, "/_open", None)?,
            Self::Close(indexes) => {
                Request::with_names("POST", ("", "/_close?wait_for_active_shards=0"), indexes, None)?
            }
            Self::ExpungeDeletes(indexes) => {
                on_indexes("POST", indexes, "/_forcemerge?only_expunge_deletes=true", None)?
            }
            Self::DeleteIndexes(indexes) => Request::with_names("DELETE", ("", ""), indexes, None)?,
            Self::MoveShards(moves) => {
                let commands = Vec::from_iter(moves.iter().map(Move::command));
                Request::new(
                    "POST",
                    "/_cluster/reroute?filter_path=acknowledged",
                    json!({"commands": commands}),
                )
            }
            Self::RollOver(name) => Request::new("POST", format!("/{}/_rollover", uri::segment(name)?), None),
            Self::SetWriteIndex { alias, index } => {
                let add = json!({"index": index, "alias": alias, "is_write_index": true});
                Request::new("POST", "/_aliases", json!({"actions": [{"add": add}]}))
            }
            Self::PointAlias { alias, add, remove } => {
                let changes =
                    [("remove", remove), ("add", add)].into_iter().filter(|(_, indexes)| !indexes.is_empty());
                let actions = Vec::from_iter(
                    changes.map(|(verb, indexes)| json!({verb: {"indices": indexes, "alias": alias}})),
                );
                Request::new("POST", "/_aliases", json!({"actions": actions}))
            }
            Self::PutTemplate { route, name, body } => {
                Request::new("PUT", format!("/_{route}/{}", uri::segment(name)?), body.clone())
            }
            Self::TakeSnapshot { repository, name, indexes } => {
                let uri = format!("/_snapshot/{}/{}", uri::segment(repository)?, uri::segment(name)?);
                Request::new("PUT", uri, indexes.as_ref().map(|indexes| json!({"indices": indexes})))
            }
            Self::Restore(restore) => restore.request()?,
            Self::RestoreFromRemoteStore(indexes) => {
                Request::new("POST", "/_remotestore/_restore", json!({"indices": indexes}))
            }
            Self::RetryAllocation => {
                Request::new("POST", "/_cluster/reroute?retry_failed=true&filter_path=acknowledged", None)
            }
            Self::ForcePrimaries(primaries) => {
                let commands = Vec::from_iter(primaries.iter().map(Primary::command));
                Request::new(
                    "POST",
                    "/_cluster/reroute?filter_path=acknowledged",
                    json!({"commands": commands}),
                )
            }
            Self::ClearFieldData => Request::new("POST", "/_cache/clear?fielddata=true", None),
            Self::CloseScrolls => Request::new("DELETE", "/_search/scroll/_all", None),
            Self::ClosePointsInTime => Request::new("DELETE", "/_search/point_in_time/_all", None),
            Self::ClearVotingExclusions => {
                Request::new("DELETE", "/_cluster/voting_config_exclusions?wait_for_removal=false", None)
            }
            Self::CancelTask { node_id, number } => {
                Request::new("POST", format!("/_tasks/{}:{number}/_cancel", uri::segment(node_id)?), None)
            }
            Self::AttachPolicy { policy, indexes } => Request::with_names(
                "POST",
                ("/_plugins/_ism/add", ""),
                indexes,
                json!({"policy_id": policy}),
            )?,
            Self::RetryPolicy(indexes) => {
                Request::with_names("POST", ("/_plugins/_ism/retry", ""), indexes, None)?
            }
            Self::StartDetector(id) => Request::new(
                "POST",
                format!("/_plugins/_anomaly_detection/detectors/{}/_start", uri::segment(id)?),
                None,
            ),
            Self::AcknowledgeAlerts { owner_id, is_workflow, alert_ids } => {
                let owners = if *is_workflow { "workflows" } else { "monitors" };
                let uri =
                    format!("/_plugins/_alerting/{owners}/{}/_acknowledge/alerts", uri::segment(owner_id)?);
                Request::new("POST", uri, json!({"alerts": alert_ids}))
            }
            Self::AcknowledgeAllAlerts { owner_id, is_workflow } => {
                let (workflow, monitor) =
                    if *is_workflow { (Some(owner_id), "") } else { (None, owner_id.as_str()) };
                let mut filter =
                    vec![json!({"term": {"monitor_id": monitor}}), json!({"term": {"state": "ACTIVE"}})];
                filter.extend(workflow.map(|id| json!({"term": {"workflow_id": id}})));
                let script = "ctx._source.state = 'ACKNOWLEDGED'; ctx._source.acknowledged_time = System.currentTimeMillis()";
                let uri = format!("/{OPEN_ALERTS}/_update_by_query?refresh=true&conflicts=proceed");
                Request::new("POST", uri, json!({"query": {"bool": {"filter": filter}}, "script": script}))
            }
            Self::DeleteAlerts(monitor_id) => {
                let uri = format!("/{OPEN_ALERTS}/_delete_by_query?refresh=true&conflicts=proceed");
                Request::new("POST", uri, json!({"query": {"term": {"monitor_id": monitor_id}}}))
            }
            Self::UnloadGraphs(index) => {
                Request::new("POST", format!("/_plugins/_knn/clear_cache/{}", uri::segment(index)?), None)
            }
        })
    }

    /// Returns the settings that it overwrites or removes, each once.
    pub(super) fn replaced(&self) -> BTreeSet<&Replaced> {
        match self {
            Self::ChangeClusterSettings(changes) => {
                changes.iter().flat_map(|change| &change.replaced).collect()
            }
            Self::ChangeIndexSettings { replaced, .. } => replaced.values().flatten().collect(),
            _ => BTreeSet::new(),
        }
    }
}

impl Restore {
    /// Returns the names that the indexes get.
    pub fn targets(&self) -> Indexes {
        let renamed = |index: &String| match &self.rename {
            None => index.clone(),
            Some(Rename::WithPrefix(prefix)) => format!("{prefix}{index}"),
            Some(Rename::To(name)) => name.clone(),
        };
        self.indexes.iter().map(renamed).collect()
    }

    fn request(&self) -> Option<Request> {
        let mut body = json!({
            "indices": Vec::from_iter(self.indexes.iter().map(String::as_str)).join(","),
            "include_global_state": false,
            // The index keeps the aliases that it has now, since those in the snapshot may be out of date.
            "include_aliases": false,
            // The snapshot may pin the index to the very node that is gone.
            "ignore_index_settings": ["index.routing.allocation.require._*", "index.routing.allocation.include._*"],
        });
        if let Some(rename) = &self.rename {
            let (pattern, replacement) = match rename {
                Rename::WithPrefix(prefix) => ("(.+)", format!("{prefix}$1")),
                Rename::To(name) => (".+", name.replace('$', r"\$")),
            };
            body["rename_pattern"] = pattern.into();
            body["rename_replacement"] = replacement.into();
        }
        let (repository, snapshot) = (uri::segment(&self.repository)?, uri::segment(&self.snapshot)?);
        Some(Request::new("POST", format!("/_snapshot/{repository}/{snapshot}/_restore"), body))
    }
}

impl Primary {
    fn command(&self) -> Value {
        let command = if self.has_stale_copy { "allocate_stale_primary" } else { "allocate_empty_primary" };
        json!({command: {"index": self.index, "shard": self.shard, "node": self.node_id, "accept_data_loss": true}})
    }
}
