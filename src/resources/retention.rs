//! Deletes tasks and memories once they are older than `--retention`, or than their container keeps them.

use std::time::Duration;

use jiff::Timestamp;

use super::containers::Containers;
use super::memories::Memories;
use super::tasks::Tasks;

const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// Never returns. Several replicas may do this at once, because deleting twice does no harm.
pub async fn enforce(
    retention: Option<Duration>,
    tasks: &Tasks,
    memories: &Memories,
    containers: &Containers,
) {
    let pause =
        retention.map_or(LONGEST_PAUSE, |kept| (kept / 10).clamp(Duration::from_secs(1), LONGEST_PAUSE));
    if let Some(kept) = retention {
        containers.schedule.kept.get_or_init(|| kept);
    }
    loop {
        let cutoff = retention.map(|kept| Timestamp::now().checked_sub(kept).unwrap_or(Timestamp::MIN));
        let mut outcomes = Vec::new();
        if let Some(cutoff) = cutoff {
            outcomes.push(("tasks", tasks.expire(cutoff).await));
            outcomes.push(("memories", memories.expire(cutoff).await));
        }
        outcomes.push(("memories in containers", containers.expire().await));
        for (what, outcome) in outcomes {
            match outcome {
                Ok(0) => {}
                Ok(count) => tracing::info!(count, "deleted {what} that were past their retention"),
                Err(error) => tracing::warn!(%error, "cannot delete old {what} now, and will try again"),
            }
        }
        tokio::select! {
            () = tokio::time::sleep(pause) => {}
            () = containers.schedule.requested.notified() => {}
        }
    }
}
