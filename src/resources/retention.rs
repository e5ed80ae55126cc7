//! Deletes tasks and memories once they are older than `--retention`.

use std::time::Duration;

use jiff::Timestamp;

use super::memories::Memories;
use super::tasks::Tasks;

/// Never returns. Several replicas may do this at once, because deleting twice does no harm.
pub async fn enforce(retention: Duration, tasks: &Tasks, memories: &Memories) {
    let pause = (retention / 10).clamp(Duration::from_secs(1), Duration::from_secs(3600));
    loop {
        let cutoff = Timestamp::now().checked_sub(retention).unwrap_or(Timestamp::MIN);
        for (what, outcome) in
            [("tasks", tasks.expire(cutoff).await), ("memories", memories.expire(cutoff).await)]
        {
            match outcome {
                Ok(0) => {}
                Ok(count) => tracing::info!(count, "deleted {what} that were older than --retention"),
                Err(error) => tracing::warn!(%error, "cannot delete old {what} now, and will try again"),
            }
        }
        tokio::time::sleep(pause).await;
    }
}
