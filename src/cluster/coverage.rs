//! How much of the data a search covered, by its reply's own account.

use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::failure;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;

#[derive(Deserialize)]
pub struct Shards {
    pub total: u32,
    pub successful: u32,
    #[serde(default)]
    pub failed: u32,
    #[serde(default)]
    failures: Vec<Value>,
}

/// The clusters that a cross-cluster search was meant to reach.
#[derive(Deserialize)]
pub struct RemoteClusters {
    total: u32,
    successful: u32,
}

impl Shards {
    /// A lost shard is counted as neither successful nor failed, so `failed` cannot be relied on.
    pub fn require_all(&self, timed_out: bool) -> Result<()> {
        if timed_out {
            let message = "The search timed out inside the cluster, so its answer is incomplete. \
                Narrow it, or raise search.default_search_timeout.";
            return Err(Error::new(Code::Timeout, message));
        }
        if self.successful >= self.total {
            return Ok(());
        }
        let shortfall = format!(
            "Only {} of {} shards answered, so the answer is incomplete",
            self.successful, self.total
        );
        match self.first_failure() {
            Some(cause) => Err(cause.during(shortfall)),
            None => {
                let message =
                    format!("{shortfall}. GET _cluster/allocation/explain says why a shard is lost.");
                Err(Error::new(Code::ShardLost, message))
            }
        }
    }

    pub fn first_failure(&self) -> Option<Error> {
        let cause = &self.failures.first()?["reason"];
        let is_callers_fault =
            cause["type"] == "query_shard_exception" || cause["type"] == "illegal_argument_exception";
        let status = if is_callers_fault { StatusCode::BAD_REQUEST } else { StatusCode::SERVICE_UNAVAILABLE };
        Some(failure::from_cause(status, cause))
    }
}

impl RemoteClusters {
    /// A remote cluster with `skip_unavailable` is left out when it is down, and its shards are not counted.
    pub fn gap(&self) -> Option<Gap> {
        let skipped = self.total.checked_sub(self.successful).filter(|skipped| *skipped > 0)?;
        let message = format!(
            "{skipped} of {} clusters did not answer and were skipped. GET _remote/info shows which are connected.",
            self.total
        );
        Some(Gap::Unread(Error::new(Code::Unreachable, message)))
    }
}
