//! The snapshots that matter: the latest, those that failed, and those that hold a lost index.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join_all, try_join_all};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::fact::Fact;
use super::probe::{Probe, name_lists};
use super::state::{State, require_manager};
use crate::core::error::Result;
use crate::expr::uri;

/// Each snapshot's details are a read from the repository, so in a larger one only some are read.
const SMALL_REPOSITORY: usize = 25;
const LATEST_OF_A_KIND: usize = 3;
const LATEST_FAILED: usize = 5;
const MOST_DETAILS: usize = 60;

#[derive(Serialize, Deserialize)]
pub struct Repository {
    pub name: String,
    pub snapshots: Fact<Vec<Snapshot>>,
    /// None of the snapshots that were read holds these indexes.
    #[serde(default)]
    pub unsaved: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    #[serde(rename = "snapshot")]
    pub name: String,
    pub state: String,
    pub reason: Option<String>,
    pub start_time_in_millis: i64,
    pub end_time_in_millis: i64,
    /// Only the indexes that lack a primary now, or that a failed snapshot missed, are listed.
    pub indices: BTreeSet<String>,
    pub failures: Vec<ShardFailure>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardFailure {
    pub index: String,
    pub reason: String,
}

impl Snapshot {
    pub fn has_failed(&self) -> bool {
        matches!(self.state.as_str(), "FAILED" | "PARTIAL")
    }

    pub fn has_succeeded(&self) -> bool {
        self.state == "SUCCESS"
    }

    /// Whether every shard of the index can be restored from it.
    pub fn holds(&self, index: &str) -> bool {
        let is_whole = self.state == "PARTIAL" && self.failures.iter().all(|failure| failure.index != index);
        (self.has_succeeded() || is_whole) && self.indices.contains(index)
    }

    /// Returns the indexes that a failed snapshot was meant to save, and did not.
    pub fn missed(&self) -> BTreeSet<&str> {
        if self.failures.is_empty() {
            return self.indices.iter().map(String::as_str).collect();
        }
        self.failures.iter().map(|failure| failure.index.as_str()).collect()
    }
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    snapshots: Vec<Snapshot>,
}

pub(super) async fn read(probe: &Probe, state: Option<&State>) -> Result<Vec<Repository>> {
    require_manager(state)?;
    let mut red_indexes = BTreeSet::new();
    if let Some(state) = state {
        let indexes = state.routing_table.indices.keys().map(String::as_str);
        red_indexes.extend(indexes.filter(|index| !state.has_every_primary(index)));
    }
    let names: BTreeMap<String, IgnoredAny> = probe.get("_snapshot").await?;
    let read = |name: String| async {
        let mut snapshots = read_repository(probe, &name, &red_indexes).await;
        let mut unsaved = BTreeSet::new();
        if let Ok(snapshots) = &mut snapshots {
            let indexes = state.into_iter().flat_map(|state| state.routing_table.indices.keys());
            unsaved.extend(indexes.filter(|index| !snapshots.iter().any(|one| one.holds(index))).cloned());
            keep_only_troubled_indexes(snapshots, &red_indexes);
        }
        Repository { name, snapshots: snapshots.into(), unsaved }
    };
    Ok(join_all(names.into_keys().map(read)).await)
}

async fn read_repository(
    probe: &Probe,
    repository: &str,
    red_indexes: &BTreeSet<&str>,
) -> Result<Vec<Snapshot>> {
    let repository = uri::segment(repository).unwrap_or_default();
    let indices = if red_indexes.is_empty() { "" } else { ",snapshots.indices" };
    let target = format!(
        "_snapshot/{repository}/_all?verbose=false&filter_path=snapshots.snapshot,snapshots.state{indices}"
    );
    let Listing { snapshots: all } = probe.get(target).await?;
    let read = |list| probe.get::<Listing>(format!("_snapshot/{repository}/{list}?ignore_unavailable=true"));
    let details = try_join_all(name_lists(worth_reading(&all, red_indexes)).into_iter().map(read)).await?;
    Ok(details.into_iter().flat_map(|listing| listing.snapshots).collect())
}

/// Each snapshot names every index, which would make up most of a capture.
fn keep_only_troubled_indexes(snapshots: &mut [Snapshot], red_indexes: &BTreeSet<&str>) {
    let failed = snapshots.iter().filter(|snapshot| snapshot.has_failed());
    let missed: BTreeSet<String> = failed.flat_map(Snapshot::missed).map(str::to_owned).collect();
    for snapshot in snapshots {
        snapshot.indices.retain(|index| missed.contains(index) || red_indexes.contains(index.as_str()));
    }
}

/// The brief list has no times. It is in order of name, and the names of one kind of snapshot, such
/// as `hourly-`, usually go on with a date.
fn worth_reading<'a>(all: &'a [Snapshot], red_indexes: &BTreeSet<&str>) -> Vec<&'a str> {
    if all.len() <= SMALL_REPOSITORY {
        return all.iter().map(|snapshot| snapshot.name.as_str()).collect();
    }
    let mut newest_first: Vec<_> = all.iter().collect();
    // The length comes first so that `nightly-10` is newer than `nightly-9`.
    newest_first.sort_by_key(|snapshot| std::cmp::Reverse((snapshot.name.len(), &snapshot.name)));
    let latest = |wanted: &dyn Fn(&Snapshot) -> bool, how_many: usize| {
        let mut taken: BTreeMap<&str, usize> = BTreeMap::new();
        let mut names = Vec::new();
        for snapshot in newest_first.iter().copied().filter(|snapshot| wanted(snapshot)) {
            let kind = snapshot.name.split(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
            let count = taken.entry(kind).or_default();
            *count += 1;
            if *count <= how_many {
                names.push(snapshot.name.as_str());
            }
        }
        names
    };
    let mut names = indexmap::IndexSet::new();
    for index in red_indexes {
        names.extend(latest(&|snapshot| snapshot.has_succeeded() && snapshot.holds(index), 1));
    }
    names.extend(latest(&Snapshot::has_failed, LATEST_FAILED));
    names.extend(latest(&|snapshot| !snapshot.has_failed(), LATEST_OF_A_KIND));
    names.into_iter().take(MOST_DETAILS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_repository_is_read_for_the_latest_of_each_kind_and_for_a_lost_index() {
        let snapshot = |name: String| Snapshot { name, state: "SUCCESS".to_owned(), ..Snapshot::default() };
        let mut all: Vec<_> = (1..=30).map(|n| snapshot(format!("hourly-{n}"))).collect();
        all.push(snapshot("before-upgrade".to_owned()));
        all[4].indices.insert("orders".to_owned());
        all[6].state = "FAILED".to_owned();
        assert_eq!(
            worth_reading(&all, &BTreeSet::from(["orders"])),
            ["hourly-5", "hourly-7", "before-upgrade", "hourly-30", "hourly-29", "hourly-28"]
        );
    }
}
