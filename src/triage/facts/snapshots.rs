//! The latest snapshots of each repository in which one has failed.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Probe;
use crate::core::error::Result;
use crate::expr::uri;

/// Each snapshot's details are a read from the repository.
const LATEST: usize = 25;
const LATEST_FAILED: usize = 5;

pub struct Repository {
    pub name: String,
    /// Empty if none has failed.
    pub snapshots: Result<Vec<Snapshot>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    #[serde(rename = "snapshot")]
    pub name: String,
    pub state: String,
    pub reason: Option<String>,
    pub start_time_in_millis: i64,
    pub indices: Vec<String>,
    pub failures: Vec<ShardFailure>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ShardFailure {
    pub index: String,
    pub reason: String,
}

impl Snapshot {
    pub fn has_failed(&self) -> bool {
        matches!(self.state.as_str(), "FAILED" | "PARTIAL")
    }
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    snapshots: Vec<Snapshot>,
}

impl Probe {
    pub(super) async fn repositories(&self) -> Result<Vec<Repository>> {
        let names: BTreeMap<String, IgnoredAny> = self.get("_snapshot").await?;
        let read = |name: String| async { Repository { snapshots: self.snapshots(&name).await, name } };
        Ok(join_all(names.into_keys().map(read)).await)
    }

    async fn snapshots(&self, repository: &str) -> Result<Vec<Snapshot>> {
        let repository = uri::segment(repository).unwrap_or_default();
        let brief = format!(
            "_snapshot/{repository}/_all?verbose=false&filter_path=snapshots.snapshot,snapshots.state"
        );
        let Listing { snapshots: all } = self.get(brief).await?;
        if !all.iter().any(Snapshot::has_failed) {
            return Ok(Vec::new());
        }
        // That list has no times. It is in order of name, and names usually end in a date.
        let failed = all.iter().rev().filter(|snapshot| snapshot.has_failed()).take(LATEST_FAILED);
        let wanted: BTreeSet<_> = all
            .iter()
            .rev()
            .take(LATEST)
            .chain(failed)
            .filter_map(|snapshot| uri::segment(&snapshot.name))
            .collect();
        let wanted = Vec::from_iter(wanted).join(",");
        Ok(self
            .get::<Listing>(format!("_snapshot/{repository}/{wanted}?ignore_unavailable=true"))
            .await?
            .snapshots)
    }
}
