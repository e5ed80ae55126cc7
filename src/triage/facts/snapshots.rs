//! The snapshots that matter: the latest, those that failed, and those that hold a lost index.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use futures_util::future::{join_all, try_join_all};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fact::Fact;
use super::probe::{Probe, name_lists};
use super::state::{State, require_manager};
use crate::core::error::Result;
use crate::core::id::of_content;
use crate::expr::json::to_text;
use crate::expr::uri;

/// Each snapshot's details are a read from the repository, so in a larger one only some are read.
const SMALL_REPOSITORY: usize = 25;
const LATEST_OF_A_KIND: usize = 3;
const LATEST_FAILED: usize = 5;
const MOST_DETAILS: usize = 60;
/// This many of the newest snapshots keep the names of all their indexes, since any may be lost next.
const NEWEST_IN_FULL: usize = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Repository {
    pub name: String,
    pub snapshots: Fact<Vec<Snapshot>>,
    /// None of the snapshots that were read holds these indexes.
    #[serde(default)]
    pub unsaved: BTreeSet<String>,
    /// This is set if it lists snapshots whose files are missing.
    #[serde(default)]
    pub damage: Option<String>,
    #[serde(default)]
    pub is_read_only: bool,
    /// A finished snapshot never changes, so the details hold for as long as the brief list has this digest.
    #[serde(skip)]
    pub listing: String,
    /// Some snapshot that was read holds each of these indexes.
    #[serde(skip)]
    pub saved: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    #[serde(rename = "snapshot")]
    pub name: String,
    #[serde(skip_serializing)]
    pub uuid: String,
    pub state: String,
    pub reason: Option<String>,
    pub start_time_in_millis: i64,
    pub end_time_in_millis: i64,
    /// An older snapshot lists only the indexes that lack a primary now, or that a failed snapshot missed.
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

/// Returns the newest snapshot that holds an index and that began in this time, after its repository's name.
pub fn newest_holding<'a>(
    repositories: &'a [Repository],
    index: &str,
    began: impl RangeBounds<i64>,
) -> Option<(&'a str, &'a Snapshot)> {
    let mut candidates = Vec::new();
    for repository in repositories.iter().filter(|repository| repository.damage.is_none()) {
        let snapshots = repository.snapshots.optional().into_iter().flatten();
        let usable = snapshots
            .filter(|snapshot| snapshot.holds(index) && began.contains(&snapshot.start_time_in_millis));
        candidates.extend(usable.map(|snapshot| (repository.name.as_str(), snapshot)));
    }
    candidates.into_iter().max_by_key(|(_, snapshot)| snapshot.start_time_in_millis)
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    snapshots: Vec<Snapshot>,
}

/// `known` are the repositories as the last sample had them.
pub(super) async fn read(
    probe: &Probe,
    state: Option<&State>,
    mut known: Vec<Repository>,
) -> Result<Vec<Repository>> {
    require_manager(state)?;
    let mut red_indexes = BTreeSet::new();
    if let Some(state) = state {
        let indexes = state.routing_table.indices.keys().map(String::as_str);
        red_indexes.extend(indexes.filter(|index| !state.has_every_primary(index)));
    }
    let definitions: BTreeMap<String, Value> = probe.get("_snapshot").await?;
    let mut reads = Vec::new();
    for name in definitions.keys() {
        let known = known.extract_if(.., |repository| repository.name == *name).next();
        reads.push(read_repository(probe, name, &red_indexes, known));
    }
    let mut repositories = Vec::new();
    for ((name, definition), read) in definitions.iter().zip(join_all(reads).await) {
        let mut repository = read
            .unwrap_or_else(|error| Repository { snapshots: Fact::Failed(error), ..Repository::default() });
        if repository.snapshots.error().is_none() {
            let indexes = state.into_iter().flat_map(|state| state.routing_table.indices.keys());
            repository.unsaved =
                indexes.filter(|index| !repository.saved.contains(*index)).cloned().collect();
        }
        let is_read_only = to_text(&definition["settings"]["readonly"]) == "true";
        repositories.push(Repository { name: name.clone(), is_read_only, ..repository });
    }
    Ok(repositories)
}

async fn read_repository(
    probe: &Probe,
    name: &str,
    red_indexes: &BTreeSet<&str>,
    known: Option<Repository>,
) -> Result<Repository> {
    let repository = uri::segment(name).unwrap_or_default();
    let indices = if red_indexes.is_empty() { "" } else { ",snapshots.indices" };
    let target = format!(
        "_snapshot/{repository}/_all?verbose=false&filter_path=snapshots.snapshot,snapshots.uuid,snapshots.state{indices}"
    );
    let Listing { snapshots: all } = probe.get_large(target).await?;
    let listed = Vec::from_iter(all.iter().map(|one| (&one.name, &one.uuid, &one.state)));
    let listing = of_content(&format!("{:?}", (listed, red_indexes)));
    if let Some(known) = known.filter(|known| known.listing == listing && known.damage.is_none())
        && missing_files(probe, &repository, known.snapshots.optional().map_or(&[], Vec::as_slice))
            .await
            .is_none()
    {
        return Ok(known);
    }

    let read =
        |list| probe.get_large::<Listing>(format!("_snapshot/{repository}/{list}?ignore_unavailable=true"));
    let details = try_join_all(name_lists(worth_reading(&all, red_indexes)).into_iter().map(read)).await?;
    let mut snapshots = Vec::from_iter(details.into_iter().flat_map(|listing| listing.snapshots));
    // The list comes from the cluster manager's memory, and outlasts the files.
    let damage = match all.iter().rfind(|one| one.has_succeeded()).filter(|_| snapshots.is_empty()) {
        Some(one) => Some(format!(
            "It lists the snapshot {}, but the files of none of its snapshots are there.",
            one.name
        )),
        None => missing_files(probe, &repository, &snapshots).await,
    };
    let mut saved = BTreeSet::new();
    for snapshot in &snapshots {
        saved.extend(snapshot.indices.iter().filter(|index| snapshot.holds(index)));
    }
    let saved = saved.into_iter().cloned().collect();
    keep_only_troubled_indexes(&mut snapshots, red_indexes);
    Ok(Repository { snapshots: Fact::whole(snapshots), damage, listing, saved, ..Repository::default() })
}

/// Has the cluster read the files that describe one index of the newest snapshot. Only a restore would read the data itself.
async fn missing_files(probe: &Probe, repository: &str, snapshots: &[Snapshot]) -> Option<String> {
    let snapshot =
        snapshots.iter().filter(|one| one.has_succeeded()).max_by_key(|one| one.start_time_in_millis)?;
    let (name, index) = (uri::segment(&snapshot.name)?, uri::segment(snapshot.indices.first()?)?);
    let target = format!("_snapshot/{repository}/{name}/{index}/_status?filter_path=snapshots.state");
    let error = probe.get::<IgnoredAny>(target).await.err()?;
    (error.status == http::StatusCode::NOT_FOUND && error.message.contains(&snapshot.name))
        .then(|| format!("Files of its newest snapshot, {}, are missing.", snapshot.name))
}

/// Each snapshot names every index, which would make up most of a capture.
fn keep_only_troubled_indexes(snapshots: &mut [Snapshot], red_indexes: &BTreeSet<&str>) {
    let failed = snapshots.iter().filter(|snapshot| snapshot.has_failed());
    let missed: BTreeSet<String> = failed.flat_map(Snapshot::missed).map(str::to_owned).collect();
    snapshots.sort_by_key(|snapshot| snapshot.start_time_in_millis);
    for snapshot in snapshots.iter_mut().rev().skip(NEWEST_IN_FULL) {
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
