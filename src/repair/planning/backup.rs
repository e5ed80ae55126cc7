//! The plan that proves a snapshot by restoring some of it. Nothing short of that reads its data files.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::refusal;
use crate::cluster::Request;
use crate::core::error::{Error, Result, excerpt};
use crate::core::id::of_content;
use crate::expr::java::byte_size;
use crate::expr::{glob, uri};
use crate::repair::Repairs;
use crate::repair::ledger::Ledger;
use crate::repair::plan::{Act, Job, Plan, Step};
use crate::repair::target::{Call, Target, segment};
use crate::time::{Time, span};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::indexes::{SCRATCH_PREFIX, is_internal};
use crate::triage::facts::layout::Layout;
use crate::triage::facts::snapshots::Snapshot;
use crate::triage::remedy::{Risk, is_protected};
use crate::triage::room_for_shards;
use crate::triage::words::some_of;

const SMALLEST: usize = 3;
/// To give the sizes, the cluster reads a file of each shard from the repository.
const READING_EVERY_SHARD: Duration = Duration::from_secs(600);

pub struct Choice<'a> {
    pub repository: &'a Option<String>,
    pub snapshot: &'a Option<String>,
    pub indexes: &'a [String],
    pub all: bool,
}

/// An index as a snapshot holds it.
struct Saved<'a> {
    name: &'a str,
    bytes: u64,
    /// An empty shard has one file, which the repository does not even keep apart, so it proves nothing.
    has_data_files: bool,
}

impl Choice<'_> {
    fn snapshot<'f>(&self, facts: &'f ClusterFacts) -> Result<(&'f str, &'f Snapshot)> {
        let is_wanted =
            |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted.trim() == name);
        let mut candidates = Vec::new();
        for repository in
            facts.repositories.required()?.iter().filter(|own| is_wanted(self.repository, &own.name))
        {
            let all = repository
                .snapshots
                .required()
                .map_err(|error| error.during(format!("Repository [{}]", repository.name)))?;
            let usable = all.iter().filter(|own| {
                (own.has_succeeded() || own.state == "PARTIAL") && is_wanted(self.snapshot, &own.name)
            });
            candidates.extend(usable.map(|snapshot| (repository.name.as_str(), snapshot)));
        }
        let newest = candidates.into_iter().max_by_key(|(_, snapshot)| snapshot.start_time_in_millis);
        newest.ok_or_else(|| refusal("There is no such snapshot to verify among the newest that have finished. masthand triage says more."))
    }

    /// `suspect` is the index on which the last check failed.
    fn indexes<'s>(&self, mut saved: Vec<Saved<'s>>, suspect: Option<&str>) -> Result<Vec<Saved<'s>>> {
        saved.sort_by_key(|index| {
            (
                Some(index.name) != suspect,
                !index.has_data_files,
                is_internal(index.name),
                index.bytes,
                index.name,
            )
        });
        let patterns = Vec::from_iter(self.indexes.iter().map(|pattern| pattern.trim()));
        if let Some(missing) =
            patterns.iter().find(|pattern| !saved.iter().any(|index| glob::matches(pattern, index.name)))
        {
            return Err(Error::not_found(format!(
                "The snapshot does not hold all shards of [{}].",
                excerpt(missing)
            )));
        }
        if !patterns.is_empty() {
            saved.retain(|index| patterns.iter().any(|pattern| glob::matches(pattern, index.name)));
        } else if !self.all {
            saved.truncate(SMALLEST);
        }
        if saved.is_empty() { Err(refusal("The snapshot holds no index.")) } else { Ok(saved) }
    }
}

/// Returns the indexes that can be restored from a snapshot, and adds a note on the others.
fn saved_in<'a>(
    snapshot: &'a Snapshot,
    sizes: &'a Value,
    facts: &ClusterFacts,
    notes: &mut Vec<String>,
) -> Vec<Saved<'a>> {
    let missed = BTreeSet::from_iter(snapshot.failures.iter().map(|failure| failure.index.as_str()));
    if !missed.is_empty() {
        notes.push(format!("The snapshot is partial, and lacks shards of {}.", some_of(&missed)));
    }
    let mut saved = Vec::new();
    for (name, own) in sizes.as_object().into_iter().flatten() {
        if is_protected(&facts.platform, name)
            || name.starts_with(SCRATCH_PREFIX)
            || missed.contains(name.as_str())
        {
            continue;
        }
        let (total, shards) = (&own["stats"]["total"], &own["shards_stats"]["total"]);
        let bytes = total["size_in_bytes"].as_u64().unwrap_or(0);
        saved.push(Saved { name, bytes, has_data_files: total["file_count"].as_u64() > shards.as_u64() });
    }
    saved
}

impl Repairs<'_> {
    pub(super) async fn plan_backup_check(&self, choice: Choice<'_>, cluster_uuid: &str) -> Result<Plan> {
        let Layout { facts, .. } = Layout::read(self.session).await.with_repositories(self.session).await;
        let (repository, snapshot) = choice.snapshot(&facts)?;
        let job = Job::VerifyBackup {
            repository: Some(repository.to_owned()),
            snapshot: Some(snapshot.name.clone()),
            indexes: choice.indexes.to_vec(),
            all: choice.all,
        };
        let age = span(Time::now().millis() - snapshot.start_time_in_millis);
        let title = format!("Verify the snapshot {} in {repository}, from {age} ago", snapshot.name);
        let mut plan = Plan::new(job, title, Risk::Reversible, Vec::new());

        let route = format!(
            "/_snapshot/{}/{}",
            segment(repository)?,
            uri::segment(&snapshot.name).unwrap_or_default()
        );
        let status = Call::new(
            "GET",
            format!(
                "{route}/_status?filter_path=snapshots.indices.*.stats.total,snapshots.indices.*.shards_stats.total"
            ),
            None,
        );
        let sizes = match self
            .session
            .fetch::<Value>(Request { wait: READING_EVERY_SHARD, ..status.request()? })
            .await
        {
            Err(error) if matches!(error.status.as_u16(), 404 | 500) => {
                plan.steps.push(Step::new(
                    Act::Request(status),
                    "Reads what the snapshot holds, which has just failed.",
                ));
                return Ok(plan);
            }
            reply => reply?["snapshots"][0]["indices"].clone(),
        };
        let saved = saved_in(snapshot, &sizes, &facts, &mut plan.notes);
        if choice.all && !snapshot.failures.is_empty() {
            return Err(refusal(format!("{} Name the indexes to verify.", plan.notes.join(" "))));
        }
        let broken =
            Ledger::read(self.history).await?.runs_on(cluster_uuid).broken_backups.remove(repository);
        let settings = facts.settings.required()?;
        let nodes = facts.sample.required()?.nodes.values().filter(|node| node.holds_shards());
        let room: u64 = nodes.filter_map(|node| node.disk).map(|disk| room_for_shards(disk, settings)).sum();
        for Saved { name, bytes, .. } in
            choice.indexes(saved, broken.and_then(|broken| broken.index).as_deref())?
        {
            if bytes > room {
                return Err(refusal(format!(
                    "A copy of {name} takes {}, and the nodes have room for {} below the low watermark.",
                    byte_size(bytes),
                    byte_size(room)
                )));
            }
            plan.steps.extend(self.steps_for_one_index(&route, name, bytes).await?);
        }
        Ok(plan)
    }

    async fn steps_for_one_index(&self, route: &str, index: &str, bytes: u64) -> Result<[Step; 3]> {
        let copy = format!("{SCRATCH_PREFIX}{}", &of_content(&format!("{route} {index}"))[..10]);
        let body = json!({
            "indices": index,
            "rename_pattern": ".+",
            "rename_replacement": copy,
            "include_aliases": false,
            "include_global_state": false,
            "index_settings": {"index.number_of_replicas": 0, "index.auto_expand_replicas": false, "index.hidden": true},
            // These would keep the copy from being placed, counted or deleted, or would have a policy act on it.
            "ignore_index_settings": [
                "index.routing.allocation.require.*", "index.routing.allocation.include.*", "index.routing.allocation.exclude.*",
                "index.routing.allocation.enable", "index.blocks.*", "index.search.default_pipeline", "index.plugins.*", "index.opendistro.*",
            ],
        });
        let (call, target) =
            (Call::new("POST", format!("{route}/_restore"), body), Target::Scratch { index: copy.clone() });
        let why = format!(
            "Restores {index} ({}) as {copy}. The cluster is yellow meanwhile, and red for a moment if that fails.",
            byte_size(bytes)
        );
        let restore = self
            .step_that_changes(call, target, Some([(copy.clone(), "present".into())].into()), why)
            .await?;
        let Some(mut change) =
            restore.change.clone().filter(|change| change.before.values().all(Value::is_null))
        else {
            return Err(refusal(format!(
                "The index {copy} exists, so another check is under way, or has left it behind."
            )));
        };
        change.is_temporary = true;
        Ok([
            restore.changing(change),
            Step::new(
                Act::CompareCopy { index: index.to_owned(), copy: copy.clone() },
                format!("Waits for the copy, and compares its count with that of {index}."),
            ),
            Step::new(Act::PutBack, format!("Deletes {copy}.")),
        ])
    }
}
