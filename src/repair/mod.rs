//! Changes a cluster for a person: plan, approve, check again, apply, verify and record. Nothing else in masthand applies a fix.

mod approval;
mod execution;
mod ledger;
mod plan;
mod planning;
mod run;
mod target;

use std::sync::Arc;
use std::time::Duration;

pub use approval::{Approval, Begun, Ticket};
use async_trait::async_trait;
pub use ledger::Ledger;
pub use plan::{Act, Job, Plan, Program, Step, StepState};
pub use run::{Run, Status};

use crate::cluster::Session;
use crate::core::effect::Permit;
use crate::history::History;
use crate::store::Store;
use crate::triage::{Coverage, Report};

/// What a run needs of the rest of masthand.
#[async_trait]
pub trait Surroundings: Send + Sync {
    /// Runs triage as the person.
    async fn look(&self) -> (Report, Coverage);
    /// Logs the calls that were sent under a permit.
    fn audit(&self, run: &str, permit: &Permit, status: u16);
}

/// Plans and runs jobs on one cluster, as one person.
pub struct Repairs<'a> {
    pub session: &'a Session,
    /// This is the name under which the history knows them.
    pub person: String,
    pub store: Arc<dyn Store>,
    pub history: &'a History,
    pub surroundings: Box<dyn Surroundings + 'a>,
    /// A wait gives up when nothing has got on for this long. Without it, each kind of wait has a time of its own.
    pub patience: Option<Duration>,
    /// This is told of each step as it begins, and of a wait's progress.
    pub listener: Box<dyn Fn(&str) + Send + Sync + 'a>,
}
