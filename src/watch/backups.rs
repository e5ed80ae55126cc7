//! Verifies the newest backup on a schedule, if the settings ask for that. Triage makes a failure a finding.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::options::WatchOptions;
use crate::cluster::Session;
use crate::core::error::{Error, Result};
use crate::core::owner::Owner;
use crate::repair::{Approval, Job, Repairs, Status, Ticket};
use crate::resources::{Caller, HistoryAccess, Role};
use crate::runtime::{Engine, Looking};
use crate::time::now_in_millis;
use crate::triage::facts::runs::BackupCheck;

const PERSON: &str = "the watcher";
/// A check that could not be made is tried again this soon.
const RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Never returns. `session` may write.
pub async fn keep_verifying(engine: &Engine, session: Session, reloads: watch::Receiver<Arc<WatchOptions>>) {
    let caller = Caller::new(session, Owner::Operator, Role::Admin, HistoryAccess::Everywhere);
    loop {
        let options = reloads.borrow().clone();
        if let Some(every) = options.verify_backup_every {
            let verify = async {
                let repairs = engine.repairs(&caller, &caller.cluster, Looking::usual(&caller.cluster)?);
                verify_if_due(&Repairs { person: PERSON.to_owned(), ..repairs }, every).await
            };
            // Such a failure is the cluster's or the store's, and has a finding of its own.
            if let Err(error) = Box::pin(verify).await {
                tracing::warn!(cluster = caller.cluster.cluster_name(), %error, "cannot verify the backup");
            }
        }
        tokio::time::sleep(options.interval).await;
    }
}

async fn verify_if_due(repairs: &Repairs<'_>, every: Duration) -> Result<()> {
    if repairs.is_busy().await? {
        return Ok(());
    }
    repairs.tidy_up(|run| run.by == PERSON).await?;
    let last = repairs.last_backup_check().await?;
    let now = now_in_millis();
    let is_recent = |check: BackupCheck| {
        let pause = if check.obstacle.is_none() { every } else { every.min(RETRY_AFTER) };
        (0..pause.as_millis() as i64).contains(&(now - check.at))
    };
    if last.is_some_and(is_recent) {
        return Ok(());
    }
    let job = Job::VerifyBackup { repository: None, snapshot: None, indexes: Vec::new(), all: false };
    let verify = async {
        let plan = repairs.plan(&job).await?;
        let approval = Approval { ticket: Ticket::new(PERSON, &plan), accepts_loss_of: Default::default() };
        Ok::<_, Error>(
            repairs.finish(repairs.begin(&plan.job, &approval).await?, std::future::pending()).await,
        )
    };
    match verify.await {
        Ok(run) if run.status == Status::Succeeded => Ok(()),
        Ok(run) => repairs.note_untried_backup_check(now, &run.message).await,
        Err(error) if repairs.is_busy().await? => Err(error),
        Err(error) => repairs.note_untried_backup_check(now, &error.message).await,
    }
}
