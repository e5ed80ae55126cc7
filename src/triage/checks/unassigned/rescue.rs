//! The ways to get a lost primary back, from the safest to the last resort.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::expr::uri;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::allocation::Group;
use crate::triage::facts::snapshots::Snapshot;
use crate::triage::fix::{Fix, refusals};
use crate::triage::words::{count, some_of};

/// One request gives up at most this many shards. Giving up more should take more than one look.
const MOST_COMMANDS: usize = 20;
/// One fix closes and restores at most this many indexes, so that both requests can name them all.
const MOST_RESTORED: usize = 10;
const MOST_SNAPSHOTS: usize = 4;

/// What can be done for lost primaries, and what the operator should know before doing it.
#[derive(Default)]
pub struct Rescue {
    pub fixes: Vec<Fix>,
    pub evidence: Vec<String>,
}

pub fn of_lost_primaries(case: &Case, groups: &[&Group]) -> Rescue {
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
        let why = "If no copy comes back: restores the lost shards from the remote store, up to the last acknowledged write.";
        rescue.fixes.push(Fix::new("POST", "/_remotestore/_restore", Some(json!({"indices": remote})), why));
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
        let (newer, unchanged): (BTreeSet<_>, BTreeSet<_>) =
            indexes.into_iter().partition(|index| may_hold_later_writes(case, index, started));
        let restore = |indexes| Restore { repository, snapshot, indexes, name_in_snapshot: None };
        if !unchanged.is_empty() {
            rescue.fixes.extend(restore(unchanged).steps(case, "If no copy comes back:", &why));
        }
        if !newer.is_empty() {
            rescue
                .evidence
                .push(format!("The shards that are left of {} may hold later writes.", some_of(&newer)));
            let request = restore(newer);
            rescue.fixes.extend(request.under_new_names(&age));
            let in_place = request.steps(case, "If no copy comes back:", &why);
            rescue.fixes.extend(in_place.into_iter().map(Fix::losing_data));
        }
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
    rescue.fixes.extend(give_up(case, groups));
    rescue
}

/// Whether a restore in place could overwrite documents that have survived.
fn may_hold_later_writes(case: &Case, index: &str, snapshot_time: i64) -> bool {
    let Some(sample) = case.facts.sample.optional() else { return true };
    let mut surviving = sample.primaries().filter(|shard| shard.index == index && shard.documents > 0);
    surviving.any(|shard| shard.last_write.is_none_or(|written| written > snapshot_time))
}

/// A restore that failed cannot be retried. The index has to be closed and restored again.
pub fn of_failed_restores(case: &Case, groups: &[&Group]) -> Vec<Fix> {
    let mut restores: Vec<Restore> = Vec::new();
    for group in groups {
        let Some(source) = &group.restored_from else { continue };
        for index in group.shards.iter().map(|shard| shard.index.as_str()) {
            let name_in_snapshot = Some(source.index.as_str()).filter(|name| *name != index);
            let is_alike = |other: &&mut Restore| {
                (other.repository, other.snapshot) == (&source.repository, &source.snapshot)
                    && (other.indexes.contains(index)
                        || other.name_in_snapshot.or(name_in_snapshot).is_none())
            };
            match restores.iter_mut().find(is_alike) {
                Some(restore) => _ = restore.indexes.insert(index),
                None => restores.push(Restore {
                    repository: &source.repository,
                    snapshot: &source.snapshot,
                    indexes: BTreeSet::from([index]),
                    name_in_snapshot,
                }),
            }
        }
    }
    let steps = |restore: Restore| {
        let why = format!(
            "Restores it again from {}. If that snapshot is damaged, use an earlier one.",
            restore.snapshot
        );
        restore.steps(case, "Once the cause of the failure is gone:", &why)
    };
    restores.into_iter().take(MOST_SNAPSHOTS).flat_map(steps).collect()
}

fn newest_snapshot<'a>(case: &'a Case, index: &str) -> Option<(&'a str, &'a Snapshot)> {
    // A snapshot from before the index was created holds another index of the same name.
    let created =
        case.facts.index_settings.optional().and_then(|settings| settings.created(index)).unwrap_or(0);
    let mut candidates = Vec::new();
    for repository in case.facts.repositories.optional()? {
        let snapshots = repository.snapshots.optional().into_iter().flatten();
        let usable = snapshots.filter(|snapshot| {
            snapshot.holds(index) && snapshot.end_time_in_millis.saturating_add(1000) >= created
        });
        candidates.extend(usable.map(|snapshot| (repository.name.as_str(), snapshot)));
    }
    candidates.into_iter().max_by_key(|(_, snapshot)| snapshot.start_time_in_millis)
}

struct Restore<'a> {
    repository: &'a str,
    snapshot: &'a str,
    indexes: BTreeSet<&'a str>,
    /// This is set if the one index was renamed when it was first restored.
    name_in_snapshot: Option<&'a str>,
}

impl Restore<'_> {
    fn under_new_names(&self, age: &str) -> Option<Fix> {
        let (repository, snapshot) = uri::segment(self.repository).zip(uri::segment(self.snapshot))?;
        let indexes: Vec<_> = self.indexes.iter().copied().take(MOST_RESTORED).collect();
        let mut body = restore_body(&indexes.join(","));
        body["rename_pattern"] = "(.+)".into();
        body["rename_replacement"] = "restored-$1".into();
        let why = format!(
            "If no copy comes back: restores the snapshot {}, taken {age} ago, as restored-INDEX, and overwrites nothing. \
            Once the lost shards are started empty, a _reindex with op_type=create fills them from it.",
            self.snapshot
        );
        Some(Fix::new("POST", format!("/_snapshot/{repository}/{snapshot}/_restore"), Some(body), why))
    }

    fn steps(self, case: &Case, when: &str, why: &str) -> Vec<Fix> {
        let Some((repository, snapshot)) = uri::segment(self.repository).zip(uri::segment(self.snapshot))
        else {
            return Vec::new();
        };
        // An index that Security protects would get the request refused for all the others.
        let (ordinary, protected): (Vec<&str>, Vec<&str>) =
            self.indexes.iter().partition(|index| !refusals::is_protected(&case.facts.platform, index));
        let indexes: BTreeSet<_> =
            if ordinary.is_empty() { protected } else { ordinary }.into_iter().take(MOST_RESTORED).collect();
        let mut why = why.to_owned();
        if indexes.len() < self.indexes.len() {
            why += &format!(
                " Run triage again for {}.",
                count(self.indexes.len() - indexes.len(), "more index")
            );
        }
        let mut body = restore_body(&Vec::from_iter(indexes.iter().copied()).join(","));
        if let Some(name) = self.name_in_snapshot {
            body["rename_pattern"] = ".+".into();
            body["rename_replacement"] =
                body["indices"].as_str().unwrap_or_default().replace('$', r"\$").into();
            body["indices"] = name.into();
        }
        let mut steps = Vec::new();
        for series in &case.catalog.series {
            if series.newest.starts_with(".ds-")
                && indexes.contains(series.newest)
                && let Some(stream) = uri::segment(&series.name)
            {
                let why = format!(
                    "{when} gives the data stream {} a new write index, because that one cannot be closed.",
                    series.name
                );
                steps.push(Fix::new("POST", format!("/{stream}/_rollover"), None, why));
            }
        }
        let close =
            format!("{when} closes {}, because a restore replaces only a closed index.", some_of(&indexes));
        steps.push(Fix::on_indexes(
            case.facts,
            "POST",
            &indexes,
            "_close?wait_for_active_shards=0",
            None,
            &close,
        ));
        steps.push(Fix::new("POST", format!("/_snapshot/{repository}/{snapshot}/_restore"), Some(body), why));
        Fix::steps(steps)
    }
}

fn restore_body(indexes: &str) -> Value {
    json!({
        "indices": indexes,
        "include_global_state": false,
        // The index keeps the aliases that it has now, since those in the snapshot may be out of date.
        "include_aliases": false,
        // The snapshot may pin the index to the very node that is gone.
        "ignore_index_settings": ["index.routing.allocation.require._*", "index.routing.allocation.include._*"],
    })
}

/// Starts lost primaries from an outdated copy, or else empty. It is not offered unless it is known
/// which have such a copy.
fn give_up(case: &Case, groups: &[&Group]) -> Option<Fix> {
    let stale_copies = case.facts.allocation.optional()?.stale_copies.optional()?;
    let mut commands: Vec<Value> = Vec::new();
    for group in groups {
        let nodes = group.explanation()?.node_allocation_decisions.iter().map(|node| &node.node_id);
        for (shard, any_node) in group.shards.iter().zip(nodes.cycle()) {
            let (command, node) = match stale_copies.iter().find(|copy| copy.shard == *shard) {
                Some(copy) => ("allocate_stale_primary", &copy.node_id),
                None => ("allocate_empty_primary", any_node),
            };
            commands.push(json!({command: {"index": shard.index, "shard": shard.number, "node": node, "accept_data_loss": true}}));
        }
    }
    if commands.is_empty() {
        return None;
    }
    let rest = if commands.len() > MOST_COMMANDS { " Run triage again for the other shards." } else { "" };
    commands.truncate(MOST_COMMANDS);
    let why = format!(
        "The last resort: a stale primary lacks the latest writes, and an empty one lacks every document.{rest}"
    );
    let body = json!({"commands": commands});
    Some(Fix::new("POST", "/_cluster/reroute?filter_path=acknowledged", Some(body), why).losing_data())
}
