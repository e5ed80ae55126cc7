//! What masthand's own runs have left on a cluster, or found out about it. Times are epoch milliseconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Runs {
    /// This says what each run has set for its own sake and not put back, by the run's ID.
    pub left_behind: BTreeMap<String, Vec<String>>,
    pub backup_check: Option<BackupCheck>,
    /// The keys are the repositories' names.
    pub broken_backups: BTreeMap<String, BrokenBackup>,
}

/// The last attempt to verify a backup.
#[derive(Clone, Serialize, Deserialize)]
pub struct BackupCheck {
    pub at: i64,
    /// This is set if something other than the snapshot was in the way, such as a lack of room or of rights.
    pub obstacle: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BrokenBackup {
    pub at: i64,
    pub snapshot: String,
    /// This is `None` if the snapshot could not even say what it holds.
    pub index: Option<String>,
    pub reason: String,
}
