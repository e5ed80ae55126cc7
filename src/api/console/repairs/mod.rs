//! Plans that an admin can approve, the runs that follow, and the jobs that start from no finding.

mod jobs;
mod plan;
mod run;

pub use jobs::{list, node};
pub use plan::for_finding;
pub use run::{begin, show, tidy};

use super::visit::Visit;
use crate::core::error::Result;
use crate::repair::Repairs;
use crate::runtime::Looking;

/// Fails unless the visitor is an admin, of this cluster too.
async fn repairs(visit: &Visit) -> Result<Repairs<'_>> {
    let (engine, caller) = (&visit.app.engine, &visit.caller);
    caller.require_admin("Changing a cluster")?;
    caller.history_access.require(&caller.cluster, true).await?;
    Ok(engine.repairs(caller, &caller.cluster, Looking::usual(&caller.cluster)?))
}
