//! One round of the drill as data, so that it can be saved, made smaller and replayed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub nodes: usize,
    /// The clients work under the watcher for this long before anything is changed.
    pub warm_up_seconds: u64,
    pub streams: Vec<Stream>,
    pub noise: Vec<Noise>,
    pub changes: Vec<Change>,
}

/// What one team writes and reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stream {
    pub name: String,
    /// Its templates and pipelines are named by this, so that naming one does not name the stream.
    pub number: usize,
    pub layout: Layout,
    pub pipeline: Pipeline,
    pub shards: usize,
    pub replicas: usize,
    pub hosts: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Plain,
    /// Clients write to `NAME-v1`, and read through the alias `NAME`.
    ReadAlias,
    /// Clients write and read through one rollover alias.
    RolloverAlias,
    /// Clients write to the rollover alias `NAME-write`, and read through `NAME`, which the template adds.
    TwoAliases,
    DataStream,
    Daily,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pipeline {
    None,
    Default,
    Final,
    /// The default pipeline calls another.
    Nested,
    /// It drops the documents of level `debug`, as its clients have agreed.
    Sampling,
    /// One processor always fails, and that is ignored.
    Ignoring,
}

/// Requests that get a 4xx or find nothing, and that harm nobody.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Noise {
    Conflicts,
    Deletes,
    DeletesOfNothing,
    UpdatesOfNothing,
    MgetMisses,
    StraySearches,
    /// A load into an index that has no refreshes and no readers.
    BulkLoad,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub about: String,
    /// This is the name of the stream that it is aimed at, unless it is aimed at the whole cluster.
    pub stream: Option<String>,
    /// A page names the change if it has one of these.
    pub names: Vec<String>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// `{live}` stands for the index that takes the stream's writes, and `{old}` for the one before it.
    Send {
        method: String,
        uri: String,
        body: Value,
    },
    RollOver,
    /// So many of the stream's hosts begin to behave like this.
    Shippers {
        hosts: usize,
        behaviour: Behaviour,
    },
    /// The stream's reader adds these members to its searches.
    Reader(Value),
    /// Removes the repository's files whose paths have this text.
    RemoveBackupFiles(String),
    /// Cuts the live index's files with this extension in half, while the index is closed.
    Truncate(String),
    FreezeNode,
    /// Lets a frozen node go on, once the cluster has dropped it.
    ThawNode,
    KillNode,
    /// Restarts each node in turn, as OpenSearch's manual says to.
    RollingRestart,
    /// Waits until every shard is where it should be.
    Settle,
    /// Restarts the last node with these roles.
    SetRoles(Vec<String>),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Behaviour {
    #[default]
    Usual,
    /// It adds these fields to each document, in place of any that it has.
    Sends(Value),
    Stops,
    NewFields,
    /// Its clock is off by so many seconds.
    Skewed(i64),
    SameId,
    /// It adds this to the URI of its requests.
    Query(String),
    Faster,
}

impl Step {
    pub fn send(method: &str, uri: impl Into<String>, body: Value) -> Self {
        Self::Send { method: method.to_owned(), uri: uri.into(), body }
    }
}

impl Case {
    /// Whether the nodes are of no use to another round afterwards.
    pub fn spoils_nodes(&self) -> bool {
        let mut steps = self.changes.iter().flat_map(|change| &change.steps);
        steps.any(|step| matches!(step, Step::KillNode | Step::SetRoles(_)))
    }

    /// Returns the cases that have one thing less than this one.
    pub fn smaller_ones(&self) -> Vec<Self> {
        let mut smaller = Vec::new();
        let mut add = |edit: &dyn Fn(&mut Self)| {
            let mut case = self.clone();
            edit(&mut case);
            smaller.push(case);
        };
        for position in 0..self.changes.len() {
            add(&|case| drop(case.changes.remove(position)));
        }
        for position in 0..self.noise.len() {
            add(&|case| _ = case.noise.remove(position));
        }
        for (position, stream) in self.streams.iter().enumerate() {
            if self.changes.iter().all(|change| change.stream.as_ref() != Some(&stream.name)) {
                add(&|case| drop(case.streams.remove(position)));
            }
            if stream.shards > 1 {
                add(&|case| case.streams[position].shards = 1);
            }
        }
        smaller
    }
}
