//! The steps that judge a restored copy, and the record of how a check of a backup went.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Execution, USUAL_PATIENCE};
use crate::cluster::Request;
use crate::core::error::{Code, Error, Result};
use crate::repair::Repairs;
use crate::repair::ledger;
use crate::repair::plan::{Act, Job, Step};
use crate::repair::target::segment;
use crate::time::now_in_millis;
use crate::triage::facts::layout::Layout;
use crate::triage::facts::runs::{BackupCheck, BrokenBackup, Runs};
use crate::triage::facts::state::CopyState;
use crate::triage::stage;
use crate::triage::words::{count, first_of, shortened};

/// How many documents an index's primaries hold, and how many operations each has seen.
struct Contents {
    documents: u64,
    last_operations: BTreeMap<String, i64>,
}

/// Only this code says that the snapshot itself is at fault.
const BROKEN: Code = Code::ShardLost;

impl Execution<'_> {
    pub(super) async fn compare_copy(&mut self, index: &str, copy: &str) -> Result<String> {
        self.await_restore(index, copy).await?;
        let restored = self.contents(copy).await?;
        // A search also opens the segments that the restore only copied.
        let search =
            self.repairs.session.fetch::<Value>(Request::get(format!("{}/_count", segment(copy)?))).await?;
        if search["_shards"]["failed"] != 0 {
            return Err(Error::new(
                BROKEN,
                format!(
                    "The restored copy of {index} cannot be searched: {}",
                    shortened(&search["_shards"].to_string())
                ),
            ));
        }
        let documents = count(restored.documents as usize, "document");
        // A snapshot records no count, so the live index is the measure, as long as nothing has been written to it since.
        match self.contents(index).await {
            Ok(live) if live.last_operations != restored.last_operations => {
                Ok(format!("{index} ({documents}; it has changed since, and has {})", live.documents))
            }
            Ok(live) if live.documents == restored.documents => {
                Ok(format!("{index} ({documents}, as many as it has)"))
            }
            Ok(live) => Err(Error::new(
                BROKEN,
                format!(
                    "The restored copy of {index} has {documents}, and the index {}, although nothing was written since.",
                    live.documents
                ),
            )),
            Err(error) if error.code == Code::IndexMissing => {
                Ok(format!("{index} ({documents}; it no longer exists)"))
            }
            Err(error) => Ok(format!("{index} ({documents}; not compared: {})", shortened(&error.message))),
        }
    }

    async fn contents(&self, index: &str) -> Result<Contents> {
        let wanted = ["routing.primary", "docs.count", "seq_no.max_seq_no"]
            .map(|field| format!("indices.*.shards.*.{field}"))
            .join(",");
        let reply: Value = self
            .repairs
            .session
            .fetch(Request::get(format!("{}/_stats/docs?level=shards&filter_path={wanted}", segment(index)?)))
            .await?;
        let mut contents = Contents { documents: 0, last_operations: BTreeMap::new() };
        for (number, copies) in reply["indices"][index]["shards"].as_object().into_iter().flatten() {
            if let Some(primary) =
                copies.as_array().into_iter().flatten().find(|copy| copy["routing"]["primary"] == true)
            {
                contents.documents =
                    contents.documents.saturating_add(primary["docs"]["count"].as_u64().unwrap_or(0));
                contents
                    .last_operations
                    .insert(number.clone(), primary["seq_no"]["max_seq_no"].as_i64().unwrap_or(-1));
            }
        }
        Ok(contents)
    }

    async fn await_restore(&mut self, index: &str, copy: &str) -> Result<()> {
        let mut wait = self.wait(USUAL_PATIENCE);
        loop {
            let Layout { facts, .. } = Box::pin(Layout::read(self.repairs.session)).await;
            let routing = facts.state.optional().and_then(|state| state.routing_table.indices.get(copy));
            let shards = Vec::from_iter(
                routing
                    .into_iter()
                    .flat_map(|routing| routing.shards.values().flatten())
                    .filter(|shard| shard.primary),
            );
            if !shards.is_empty() && shards.iter().all(|shard| shard.is_serving()) {
                return Ok(());
            }
            let unassigned = shards
                .iter()
                .filter(|shard| shard.state == CopyState::Unassigned)
                .filter_map(|shard| shard.unassigned_info.as_ref());
            // The cluster tries a few times, and says no only when it has given up.
            if let Some(info) = unassigned.clone().find(|info| info.allocation_status == "deciders_no") {
                return Err(
                    match info
                        .details
                        .rsplit("nested: ")
                        .next()
                        .filter(|_| info.reason == "ALLOCATION_FAILED")
                    {
                        Some(cause) => {
                            Error::new(BROKEN, format!("{index} cannot be restored: {}", shortened(cause)))
                        }
                        None => Error::new(
                            Code::Failed,
                            format!("No node may take the copy of {index}. masthand triage may say why."),
                        ),
                    },
                );
            }
            let awaited = format!(
                "{} of the copy of {index} yet to be restored.",
                count(shards.iter().filter(|shard| !shard.is_serving()).count(), "shard")
            );
            self.go_on(&mut wait, Some(stage(&facts, |name, _| name == copy)), awaited).await?;
        }
    }

    /// Makes a snapshot that failed the step at this position a finding. It does nothing in any other kind of run.
    pub(super) async fn note_failed_check(&self, position: usize, error: &Error) {
        let Job::VerifyBackup { repository: Some(repository), snapshot: Some(snapshot), .. } =
            &self.run.plan.job
        else {
            return;
        };
        let steps = &self.run.plan.steps[position..];
        let is_unreadable = matches!(steps[0].act, Act::Request(_))
            && matches!(error.status.as_u16(), 404 | 500)
            && error.code == Code::Relayed;
        if error.code != BROKEN && !is_unreadable {
            return;
        }
        let (at, index) = (now_in_millis(), compared(steps).next().cloned());
        let broken = BrokenBackup { at, snapshot: snapshot.clone(), index, reason: error.message.clone() };
        let note = |runs: &mut Runs| {
            runs.backup_check = Some(BackupCheck { at, obstacle: None });
            runs.broken_backups.insert(repository.clone(), broken.clone());
        };
        if let Err(error) = ledger::note(&*self.repairs.store, &self.run.plan.cluster_uuid, note).await {
            tracing::warn!(%error, "cannot record that the backup is broken");
        }
    }

    /// `findings` say what each index was found to hold.
    pub(super) async fn note_passed_check(&self, findings: Vec<String>) -> Result<String> {
        let plan = &self.run.plan;
        let (Job::VerifyBackup { repository: Some(repository), indexes: named, .. }, false) =
            (&plan.job, findings.is_empty())
        else {
            return Err(Error::new(
                Code::Failed,
                "The snapshot could be read this time, and nothing was restored. Run it again.",
            ));
        };
        let note = |runs: &mut Runs| {
            runs.backup_check = Some(BackupCheck { at: now_in_millis(), obstacle: None });
            // Unless a person names others, the index that failed is tried first if the snapshot still holds it.
            let has_passed = |broken: &BrokenBackup| {
                named.is_empty() || compared(&plan.steps).any(|index| broken.index.as_ref() == Some(index))
            };
            runs.broken_backups.retain(|name, broken| name != repository || !has_passed(broken));
        };
        ledger::note(&*self.repairs.store, &plan.cluster_uuid, note).await?;
        Ok(format!("It restores: {}. {}", first_of(10, findings), plan.notes.join(" ")).trim_end().to_owned())
    }
}

/// Returns the indexes whose copies these steps judge.
fn compared(steps: &[Step]) -> impl Iterator<Item = &String> {
    steps.iter().filter_map(|step| match &step.act {
        Act::CompareCopy { index, .. } => Some(index),
        _ => None,
    })
}

impl Repairs<'_> {
    pub async fn last_backup_check(&self) -> Result<Option<BackupCheck>> {
        Ok(ledger::Ledger::read(self.history).await?.runs_on(&self.cluster_uuid().await?).backup_check)
    }

    /// Makes it a finding that a check which nobody was watching could not be made, unless one has had an answer `since`.
    pub async fn note_untried_backup_check(&self, since: i64, obstacle: &str) -> Result<()> {
        let note = |runs: &mut Runs| {
            if runs.backup_check.as_ref().is_none_or(|check| !(since..=now_in_millis()).contains(&check.at)) {
                runs.backup_check =
                    Some(BackupCheck { at: now_in_millis(), obstacle: Some(obstacle.to_owned()) });
            }
        };
        ledger::note(&*self.store, &self.cluster_uuid().await?, note).await
    }
}
