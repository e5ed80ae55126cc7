//! The ways in which a stream can depart from what the watcher has seen of it. Times are epoch milliseconds.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Deviation {
    /// This is the name of a stream, unless the kind says otherwise.
    pub subject: String,
    pub since: i64,
    #[serde(flatten)]
    pub kind: Kind,
}

/// Rates are for each second.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Kind {
    /// Clients slow down all the time, so this means something only beside failures.
    FewerStored {
        usual: f64,
        now: f64,
        with_more_failures: bool,
    },
    /// Fewer searches reach it, while about as many more fail.
    FewerSearches {
        usual: f64,
        now: f64,
    },
    /// The subject is a pipeline, and these are the shares of its documents that are stored.
    LowerYield {
        usual: f64,
        now: f64,
    },
    /// Documents are stored, but the newest that the subject shows is this old. It may be an alias.
    Stale {
        lag: i64,
        usual_lag: i64,
    },
    /// These are the shares of its indexes' documents that the subject shows. It may be an alias.
    Hidden {
        usual: f64,
        now: f64,
    },
    /// The subject is an alias that has left these indexes.
    Moved {
        from: Vec<String>,
        documents: u64,
        had_options: bool,
    },
    /// The subject is an index, which was created at this time and took writes.
    Deleted {
        stream: String,
        created: i64,
        documents: u64,
    },
    /// The subject is an index that had only ever grown.
    Emptied {
        documents: u64,
    },
    /// The subject is an index that had only ever grown.
    Overwritten {
        stored: u64,
        gained: u64,
    },
    /// Each pair is a host, and how long it has sent nothing while others did.
    SilentHosts {
        hosts: Vec<(String, i64)>,
        others: usize,
    },
    NewFields {
        prefix: String,
        gained: usize,
        within: i64,
    },
    /// The subject is a repository, and this was the cluster's newest snapshot.
    BackupGone {
        snapshot: String,
        taken: i64,
    },
}
