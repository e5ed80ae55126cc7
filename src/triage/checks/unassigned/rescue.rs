//! The ways to get a lost primary back, from the safest to the last resort.

use std::collections::{BTreeMap, BTreeSet};

use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::allocation::Group;
use crate::triage::facts::snapshots::{Snapshot, newest_holding};
use crate::triage::remedy::{
    Action, Indexes, Outcome, Precondition, Primary, Remedy, Rename, Restore, Risk, Step, is_protected, owned,
};
use crate::triage::words::some_of;

/// One request gives up at most this many shards. Giving up more should take more than one look.
const MOST_COMMANDS: usize = 20;
/// One fix closes and restores at most this many indexes, so that both requests can name them all.
const MOST_RESTORED: usize = 10;
const MOST_SNAPSHOTS: usize = 4;

/// What can be done for lost primaries, and what the operator should know before doing it.
#[derive(Default)]
pub struct Rescue {
    pub remedies: Vec<Remedy>,
    pub evidence: Vec<String>,
}

pub fn of_lost_primaries(case: &Case, groups: &[&Group]) -> Rescue {
    let mut rescue = from_backups(case, groups);
    rescue.remedies.extend(give_up(case, groups));
    rescue
}

/// The shard tool keeps what is undamaged, so it comes before any start from nothing.
pub fn of_corrupt_primaries(case: &Case, groups: &[&Group]) -> Rescue {
    let mut rescue = from_backups(case, groups);
    if let Some(shard) = groups.iter().flat_map(|group| &group.shards).next() {
        let why = format!(
            "Stop the node that has the files, and run bin/opensearch-shard remove-corrupted-data --index {} --shard-id {} on it. \
            That cuts out the damaged part, and prints the allocate_stale_primary request to send once the node is back. This shows the node.",
            shard.index, shard.number
        );
        rescue.remedies.push(Remedy::new(
            Risk::MayLoseData,
            Action::Look("/_shard_stores?status=red&expand_wildcards=all".to_owned()),
            why,
        ));
    }
    rescue
}

fn from_backups(case: &Case, groups: &[&Group]) -> Rescue {
    let mut rescue = Rescue::default();
    let mut remote = BTreeSet::new();
    let mut by_snapshot: BTreeMap<(&str, &str, i64), BTreeSet<&str>> = BTreeMap::new();
    let mut without_backup = BTreeSet::new();
    let settings = case.facts.index_settings.optional();
    let indexes: BTreeSet<_> =
        groups.iter().flat_map(|group| &group.shards).map(|shard| shard.index.as_str()).collect();
    for index in indexes {
        if settings
            .is_some_and(|settings| settings.value(index, "index.remote_store.enabled") == Some("true"))
        {
            remote.insert(index);
        } else if let Some((repository, snapshot)) = newest_snapshot(case, index) {
            by_snapshot
                .entry((repository, &snapshot.name, snapshot.start_time_in_millis))
                .or_default()
                .insert(index);
        } else {
            without_backup.insert(index);
        }
    }
    if !remote.is_empty() {
        let is_async = |index: &&str| {
            let durability = settings.and_then(|settings| settings.value(index, "index.translog.durability"));
            durability.is_some_and(|durability| durability.eq_ignore_ascii_case("async"))
        };
        let (risk, why) = if remote.iter().any(is_async) {
            (
                Risk::MayLoseData,
                "Restores the lost shards from the remote store. With index.translog.durability=async, it may lack the last writes.",
            )
        } else {
            (
                Risk::Irreversible,
                "Restores the lost shards from the remote store, up to the last acknowledged write.",
            )
        };
        let restore = Remedy::new(risk, Action::RestoreFromRemoteStore(owned(remote)), why);
        rescue.remedies.push(restore.only_if(Precondition::NoCopyWillReturn));
    }
    if by_snapshot.len() > MOST_SNAPSHOTS {
        rescue.evidence.push(
            "Other snapshots hold more of these indexes. Run triage again after these restores.".to_owned(),
        );
    }
    for ((repository, snapshot, started), indexes) in by_snapshot.into_iter().take(MOST_SNAPSHOTS) {
        let age = span(case.now.saturating_sub(started));
        rescue.evidence.push(format!(
            "The newest snapshot that holds {} is {snapshot} in {repository}, from {age} ago.",
            some_of(&indexes)
        ));
        let why = format!(
            "Restores from the snapshot {snapshot}, taken {age} ago. Every shard goes back to that time, so later writes have to be sent again."
        );
        let request = RestoreOf { repository, snapshot, indexes, name_in_snapshot: None };
        rescue.remedies.push(request.under_new_names(&age));
        // Nothing can tell what a lost shard took after the snapshot, and a restore in place gives that up for good.
        rescue
            .remedies
            .push(request.in_place(case, Risk::MayLoseData, why).only_if(Precondition::NoCopyWillReturn));
    }
    if !without_backup.is_empty() {
        let repositories = case.facts.repositories.optional();
        let all_read = repositories
            .is_some_and(|all| all.iter().all(|repository| !repository.snapshots.may_hide_results()));
        rescue.evidence.push(if all_read {
            format!("No snapshot was found that holds {}.", some_of(without_backup))
        } else {
            format!(
                "Not every snapshot could be read. Look for one that holds {} before giving up its shards.",
                some_of(without_backup)
            )
        });
    }
    rescue
}

/// A restore that failed cannot be retried. The index has to be closed and restored again.
pub fn of_failed_restores(case: &Case, groups: &[&Group]) -> Vec<Remedy> {
    let mut restores: Vec<RestoreOf> = Vec::new();
    for group in groups {
        let Some(source) = &group.restored_from else { continue };
        for index in group.shards.iter().map(|shard| shard.index.as_str()) {
            let name_in_snapshot = Some(source.index.as_str()).filter(|name| *name != index);
            let is_alike = |other: &&mut RestoreOf| {
                (other.repository, other.snapshot) == (&source.repository, &source.snapshot)
                    && (other.indexes.contains(index)
                        || other.name_in_snapshot.or(name_in_snapshot).is_none())
            };
            match restores.iter_mut().find(is_alike) {
                Some(restore) => _ = restore.indexes.insert(index),
                None => restores.push(RestoreOf {
                    repository: &source.repository,
                    snapshot: &source.snapshot,
                    indexes: BTreeSet::from([index]),
                    name_in_snapshot,
                }),
            }
        }
    }
    let remedy = |restore: RestoreOf| {
        let why = format!(
            "Restores it again from {}. If that snapshot is damaged, use an earlier one.",
            restore.snapshot
        );
        // The shards that were restored may have taken writes since.
        let has_nothing =
            |index: &&str| case.facts.state.optional().is_some_and(|state| state.has_no_primary(index));
        let risk =
            if restore.indexes.iter().all(has_nothing) { Risk::Irreversible } else { Risk::MayLoseData };
        restore.in_place(case, risk, why).only_if(Precondition::CauseIsGone)
    };
    restores.into_iter().take(MOST_SNAPSHOTS).map(remedy).collect()
}

fn newest_snapshot<'a>(case: &'a Case, index: &str) -> Option<(&'a str, &'a Snapshot)> {
    // A snapshot from before the index was created holds another index of the same name.
    let created =
        case.facts.index_settings.optional().and_then(|settings| settings.created(index)).unwrap_or(0);
    newest_holding(case.facts.repositories.optional()?, index, created.saturating_sub(1000)..)
}

struct RestoreOf<'a> {
    repository: &'a str,
    snapshot: &'a str,
    indexes: BTreeSet<&'a str>,
    /// This is set if the one index was renamed when it was first restored.
    name_in_snapshot: Option<&'a str>,
}

impl RestoreOf<'_> {
    fn action(&self, indexes: Indexes, rename: Option<Rename>) -> Action {
        Action::Restore(Restore {
            repository: self.repository.to_owned(),
            snapshot: self.snapshot.to_owned(),
            indexes,
            rename,
        })
    }

    fn under_new_names(&self, age: &str) -> Remedy {
        let why = format!(
            "Restores the snapshot {}, taken {age} ago, as restored-INDEX, and overwrites nothing. \
            Once the lost shards are started empty, a _reindex with op_type=create fills them from it.",
            self.snapshot
        );
        let action = self
            .action(owned(self.indexes.iter().take(MOST_RESTORED)), Some(Rename::WithPrefix("restored-")));
        Remedy::new(Risk::Reversible, action, why).ending_with(Outcome::FindingRemains)
    }

    fn in_place(&self, case: &Case, risk: Risk, why: String) -> Remedy {
        // An index that Security protects would get the request refused for all the others.
        let (protected, ordinary): (Vec<&str>, Vec<&str>) =
            self.indexes.iter().partition(|index| is_protected(&case.facts.platform, index));
        let indexes =
            owned(if ordinary.is_empty() { protected } else { ordinary }.into_iter().take(MOST_RESTORED));
        let outcome = Outcome::leaving(self.indexes.len() - indexes.len(), "more index");
        let mut steps = Vec::new();
        for series in &case.catalog.series {
            if series.newest.starts_with(".ds-") && indexes.contains(series.newest) {
                let why = format!(
                    "Gives the data stream {} a new write index, because that one cannot be closed.",
                    series.name
                );
                steps.push(Step::new(Action::RollOver(series.name.clone()), why));
            }
        }
        let close = format!("Closes {}, because a restore replaces only a closed index.", some_of(&indexes));
        steps.push(Step::new(Action::Close(indexes.clone()), close));
        let restore = match self.name_in_snapshot.zip(indexes.first()) {
            Some((original, current)) => self.action(owned([original]), Some(Rename::To(current.clone()))),
            None => self.action(indexes, None),
        };
        steps.push(Step::new(restore, why));
        Remedy::of_steps(risk, steps).ending_with(outcome)
    }
}

/// Starts lost primaries from an outdated copy, or else empty. It is not offered unless it is known
/// which have such a copy.
fn give_up(case: &Case, groups: &[&Group]) -> Option<Remedy> {
    let stale_copies = case.facts.allocation.optional()?.stale_copies.complete()?;
    let mut primaries = Vec::new();
    for group in groups {
        let nodes = group.explanation()?.node_allocation_decisions.iter().map(|node| &node.node_id);
        for (shard, any_node) in group.shards.iter().zip(nodes.cycle()) {
            let stale_copy = stale_copies.iter().find(|copy| copy.shard == *shard);
            primaries.push(Primary {
                index: shard.index.clone(),
                shard: shard.number,
                node_id: stale_copy.map_or(any_node, |copy| &copy.node_id).clone(),
                has_stale_copy: stale_copy.is_some(),
            });
        }
    }
    if primaries.is_empty() {
        return None;
    }
    let outcome = Outcome::leaving(primaries.len().saturating_sub(MOST_COMMANDS), "more shard");
    primaries.truncate(MOST_COMMANDS);
    let why =
        "The last resort: a stale primary lacks the latest writes, and an empty one lacks every document.";
    let remedy = Remedy::new(Risk::MayLoseData, Action::ForcePrimaries(primaries), why);
    Some(remedy.only_if(Precondition::NoCopyWillReturn).ending_with(outcome))
}
