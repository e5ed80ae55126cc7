//! Full disks, with what to move or to delete. An index that may take writes is never offered.

use std::collections::BTreeMap;

use super::disk;
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::time::{DAY, HOUR, WEEK, span};
use crate::triage::case::Case;
use crate::triage::facts::indexes::is_internal;
use crate::triage::facts::sample::{Disk, NodeStats, Sample, ShardStats};
use crate::triage::facts::series::{Role, period_in_name};
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::facts::snapshots::newest_holding;
use crate::triage::remedy::{Action, Move, Outcome, Precondition, Remedy, Risk, owned};
use crate::triage::report::ReportBuilder;
use crate::triage::words::count;

const MOST_INDEXES: usize = 20;
/// A disk that is freed only just below the watermark would be past it again within the hour.
const MARGIN: f64 = 0.02;

struct OldIndex<'a> {
    name: &'a str,
    began: i64,
    /// These are its copies on the full disks, each after its node's ID.
    copies: Vec<(&'a str, &'a ShardStats)>,
    /// This is the snapshot that holds it, after its repository.
    snapshot: Option<(&'a str, &'a str)>,
}

/// The keys are the IDs of the nodes that are past the low watermark, and the values how much they have to shed.
type Excess<'a> = BTreeMap<&'a str, u64>;

impl OldIndex<'_> {
    fn bytes(&self) -> u64 {
        self.copies.iter().map(|(_, copy)| copy.bytes).fold(0, u64::saturating_add)
    }

    fn described(&self, now: i64) -> String {
        let backup = self.snapshot.map_or("in NO snapshot".to_owned(), |(repository, name)| {
            format!("in the snapshot {name} of {repository}")
        });
        format!(
            "{} ({}, {} old, {backup})",
            self.name,
            byte_size(self.bytes()),
            span(now.saturating_sub(self.began))
        )
    }
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    report.sample(case.facts)?;
    if let Some(mut finding) = disk::full_disks(case.facts)? {
        finding.prefer(remedies(case));
        report.add(disk::ROOT, finding);
    }
    Ok(())
}

fn remedies(case: &Case) -> Vec<Remedy> {
    let Some((sample, settings)) = case.facts.sample.optional().zip(case.facts.settings.optional()) else {
        return Vec::new();
    };
    let mut excess = Excess::new();
    for (id, node) in &sample.nodes {
        if let Some(disk) = node.disk
            && let Some(room) = disk::room_before_low_watermark(disk, settings).filter(|room| *room < 0.0)
        {
            excess.insert(id, (disk.total as f64 * MARGIN - room) as u64);
        }
    }
    let old = old_indexes(case, sample, &excess);
    let mut remedies = Vec::from_iter(moving(case, sample, settings, &old, excess.clone()));
    let backed_up =
        deleting(case, sample, old.iter().filter(|index| index.snapshot.is_some()), excess.clone());
    let is_enough = backed_up.as_ref().is_some_and(|remedy| remedy.outcome == Outcome::FindingIsGone);
    remedies.extend(backed_up);
    if !is_enough && old.iter().any(|index| index.snapshot.is_none()) {
        remedies.extend(deleting(case, sample, old.iter(), excess));
    }
    remedies
}

/// Returns the retired indexes on the full disks, the oldest first.
fn old_indexes<'a>(case: &Case<'a>, sample: &'a Sample, excess: &Excess) -> Vec<OldIndex<'a>> {
    let facts = case.facts;
    // Without the aliases, an index that takes writes could pass for a retired one.
    let (Some(settings), Some(names), Some(_), Ok(window)) =
        (facts.index_settings.complete(), facts.names.complete(), facts.aliases.complete(), facts.window())
    else {
        return Vec::new();
    };
    let work = window.work_by_index();
    let mut last_writes: BTreeMap<&str, i64> = BTreeMap::new();
    let mut copies: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (id, node) in &sample.nodes {
        for shard in &node.shards {
            let last_write = last_writes.entry(&shard.index).or_default();
            *last_write = shard.last_write.unwrap_or(0).max(*last_write);
            if excess.contains_key(id.as_str()) {
                copies.entry(&shard.index).or_default().push((id.as_str(), shard));
            }
        }
    }
    // An index stopped taking writes at the earliest when the next of its series was made.
    let mut succeeded_at = BTreeMap::new();
    for pair in case.catalog.series.iter().flat_map(|series| series.members.windows(2)) {
        succeeded_at.insert(pair[0], settings.created(pair[1]).unwrap_or(0));
    }
    let mut old = Vec::new();
    for (name, copies) in copies {
        let is_newest = case.catalog.series.iter().any(|series| series.newest == name);
        let is_idle = work.get(name).is_some_and(|work| work.indexed == 0 && work.deleted == 0);
        // Names such as `tenant-0001` and `tenant-0002` only look like a series.
        let is_still_written =
            last_writes.get(name).zip(succeeded_at.get(name)).is_some_and(|(written, succeeded)| {
                written.saturating_sub(*succeeded) > HOUR && case.now.saturating_sub(*written) < WEEK
            });
        let has_its_own_alias = names.aliases.iter().any(|alias| alias.indices == [name]);
        if case.catalog.role(name) != Role::Retired
            || !succeeded_at.contains_key(name)
            || is_still_written
            || has_its_own_alias
            || is_newest
            || !is_idle
            || is_internal(name)
        {
            continue;
        }
        let created = settings.created(name).unwrap_or(0);
        let complete_since = last_writes
            .get(name)
            .filter(|time| **time > 0)
            .or(succeeded_at.get(name))
            .map_or(created, |time| created.max(*time));
        let holding =
            facts.repositories.optional().and_then(|all| newest_holding(all, name, complete_since..));
        let is_broken = |repository: &str| {
            facts.runs.optional().is_some_and(|runs| runs.broken_backups.contains_key(repository))
        };
        let holding = holding.filter(|(repository, _)| !is_broken(repository));
        let began =
            period_in_name(name).map_or(created, |(start, end)| if end < created { start } else { created });
        old.push(OldIndex {
            name,
            began,
            copies,
            snapshot: holding.map(|(repository, snapshot)| (repository, snapshot.name.as_str())),
        });
    }
    old.sort_by_key(|index| (index.began, index.name));
    old
}

fn shed(excess: &mut Excess, node: &str, bytes: u64) {
    if let Some(left) = excess.get_mut(node) {
        *left = left.saturating_sub(bytes);
    }
    excess.retain(|_, left| *left > 0);
}

fn outcome(excess: &Excess) -> Outcome {
    let left = excess.values().copied().fold(0, u64::saturating_add);
    if left == 0 {
        Outcome::FindingIsGone
    } else {
        Outcome::PartRemains(format!("the other {}", byte_size(left)))
    }
}

fn deleting<'a>(
    case: &Case,
    sample: &Sample,
    old: impl Iterator<Item = &'a OldIndex<'a>>,
    mut excess: Excess,
) -> Option<Remedy> {
    let full = Vec::from_iter(excess.keys().copied());
    let mut chosen = Vec::new();
    for index in old {
        if chosen.len() < MOST_INDEXES && index.copies.iter().any(|(node, _)| excess.contains_key(node)) {
            index.copies.iter().for_each(|(node, copy)| shed(&mut excess, node, copy.bytes));
            chosen.push(index);
        }
    }
    let why = format!(
        "Deletes {}, the oldest first: {}",
        count(chosen.len(), "index"),
        account(case, sample, &chosen, &full)?
    );
    let action = Action::DeleteIndexes(owned(chosen.iter().map(|index| index.name)));
    let remedy = Remedy::new(Risk::MayLoseData, action, why).ending_with(outcome(&excess));
    let only_copies = owned(chosen.iter().filter(|index| index.snapshot.is_none()).map(|index| index.name));
    Some(if only_copies.is_empty() { remedy } else { remedy.only_if(Precondition::NotNeeded(only_copies)) })
}

/// Only indexes without rules of their own are moved, and only between nodes that are alike.
fn moving(
    case: &Case,
    sample: &Sample,
    settings: &ClusterSettings,
    old: &[OldIndex],
    mut excess: Excess,
) -> Option<Remedy> {
    let full = Vec::from_iter(excess.keys().copied());
    let others =
        sample.nodes.iter().filter(|(id, node)| node.holds_shards() && !excess.contains_key(id.as_str()));
    let spare = |disk: Disk| {
        disk::room_for_shards(disk, settings).saturating_sub((disk.total as f64 * MARGIN) as u64)
    };
    let mut room: BTreeMap<&str, u64> =
        others.filter_map(|(id, node)| Some((id.as_str(), spare(node.disk?)))).collect();
    let (mut moves, mut chosen) = (Vec::<Move>::new(), Vec::new());
    for index in old {
        let own_rules = case.facts.index_settings.optional().and_then(|all| all.of(index.name));
        if chosen.len() == MOST_INDEXES
            || own_rules.is_some_and(|own| own.under("index.routing.allocation.").next().is_some())
        {
            continue;
        }
        let moves_before = moves.len();
        for (from, copy) in &index.copies {
            let may_take = |id: &str| {
                let has_a_copy = |node: &NodeStats| {
                    node.shards.iter().any(|own| own.index == copy.index && own.shard == copy.shard)
                };
                let gets_a_copy = moves
                    .iter()
                    .any(|one| one.to == id && one.index == copy.index && one.shard == copy.shard);
                let pair = sample.nodes.get(id).zip(sample.nodes.get(*from));
                !gets_a_copy
                    && pair.is_some_and(|(to, from)| {
                        (&to.roles, &to.attributes) == (&from.roles, &from.attributes) && !has_a_copy(to)
                    })
            };
            let roomiest = room
                .iter_mut()
                .filter(|(id, room)| **room > copy.bytes && may_take(id))
                .max_by_key(|(_, room)| **room);
            if let Some((to, room)) = roomiest.filter(|_| excess.contains_key(from)) {
                *room -= copy.bytes;
                shed(&mut excess, from, copy.bytes);
                moves.push(Move {
                    index: copy.index.clone(),
                    shard: copy.shard,
                    from: (*from).to_owned(),
                    to: (*to).to_owned(),
                });
            }
        }
        chosen.extend((moves.len() > moves_before).then_some(index));
    }
    let why = format!(
        "Moves {} to nodes that have room, the oldest first: {}",
        count(moves.len(), "shard"),
        account(case, sample, &chosen, &full)?
    );
    Some(Remedy::new(Risk::Irreversible, Action::MoveShards(moves), why).ending_with(outcome(&excess)))
}

/// Lists the indexes, and says what it is worth to be rid of them. Returns `None` if there are none.
fn account(case: &Case, sample: &Sample, chosen: &[&OldIndex], full: &[&str]) -> Option<String> {
    let freed = chosen.iter().map(|index| index.bytes()).reduce(u64::saturating_add)?;
    let listed = Vec::from_iter(chosen.iter().map(|index| index.described(case.now))).join("; ");
    let time = match daily_growth(case, sample, full) {
        Some(growth) => format!(
            "which buys about {:.1} days at {} a day",
            freed as f64 / growth as f64,
            byte_size(growth)
        ),
        None => "and how many days that buys is not known, because no growth has been seen".to_owned(),
    };
    Some(format!("{listed}. That frees up to {}, {time}.", byte_size(freed)))
}

/// Without the watcher's trend, this is what the indexes of the last week have brought.
fn daily_growth(case: &Case, sample: &Sample, full: &[&str]) -> Option<u64> {
    let nodes = Vec::from_iter(full.iter().filter_map(|id| sample.nodes.get(*id)));
    let trend = |name: &String| {
        Some(case.facts.watched.optional()?.disk_trends.get(name)?.daily_growth.max(0).unsigned_abs())
    };
    if let Some(growth) =
        nodes.iter().map(|node| trend(&node.name)).sum::<Option<u64>>().filter(|growth| *growth > 0)
    {
        return Some(growth);
    }
    let settings = case.facts.index_settings.optional()?;
    let age = |shard: &ShardStats| {
        settings
            .created(&shard.index)
            .map(|created| case.now.saturating_sub(created))
            .filter(|age| *age <= WEEK)
    };
    let young = Vec::from_iter(
        nodes.iter().flat_map(|node| &node.shards).filter_map(|shard| Some((age(shard)?, shard.bytes))),
    );
    let days = young.iter().map(|(age, _)| *age).max()?.max(DAY) as f64 / DAY as f64;
    Some((young.iter().map(|(_, bytes)| *bytes as f64).sum::<f64>() / days) as u64)
        .filter(|growth| *growth > 0)
}
