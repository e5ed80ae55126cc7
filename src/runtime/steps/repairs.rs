//! Lets a caller plan and run fixes and jobs, with their own view of triage and their name in the audit log.

use std::time::Duration;

use async_trait::async_trait;

use super::gate::Audit;
use crate::cluster::Session;
use crate::core::effect::Permit;
use crate::core::error::Result;
use crate::repair::{Begun, Repairs, Surroundings};
use crate::resources::Caller;
use crate::runtime::Engine;
use crate::triage::facts::GatherOptions;
use crate::triage::{Coverage, Report, STUCK_AFTER};

/// How triage looks at the cluster for a fix.
pub struct Looking {
    pub options: GatherOptions,
    pub stuck: Duration,
}

struct OfCaller<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    session: &'a Session,
    looking: Looking,
}

#[async_trait]
impl Surroundings for OfCaller<'_> {
    async fn look(&self) -> (Report, Coverage) {
        let (facts, record) = self.engine.gather(self.caller, self.session, &self.looking.options).await;
        let report = self.engine.examine(self.session, &facts, &record, self.looking.stuck).await;
        let coverage = Coverage::of(&report, &facts, Default::default(), false);
        (report, coverage)
    }

    fn audit(&self, run: &str, permit: &Permit, status: u16) {
        Audit::new(Some(&self.caller.owner), "repair", permit).in_agent(Some(run)).status = status;
    }
}

impl Looking {
    pub fn usual(session: &Session) -> Result<Self> {
        Ok(Self { options: GatherOptions::new(None, None, None, session.limits())?, stuck: STUCK_AFTER })
    }
}

impl Engine {
    /// Takes a run to its end. A server that shuts down stops it, and waits until it has put things back.
    pub async fn finish_repair(&self, repairs: &Repairs<'_>, begun: Begun) {
        let (_slot, mut is_stopping) = (self.run_slots.try_acquire(), self.is_stopping.subscribe());
        Box::pin(
            repairs.finish(begun, async { drop(is_stopping.wait_for(|is_stopping| *is_stopping).await) }),
        )
        .await;
    }

    /// `session` is the caller's, on the cluster that is to be changed.
    pub fn repairs<'a>(
        &'a self,
        caller: &'a Caller,
        session: &'a Session,
        mut looking: Looking,
    ) -> Repairs<'a> {
        looking.options.may_quote_documents = false;
        Repairs {
            session,
            person: caller.person(),
            store: self.store.clone(),
            history: &self.history,
            surroundings: Box::new(OfCaller { engine: self, caller, session, looking }),
            patience: None,
            listener: Box::new(|_| {}),
        }
    }
}
