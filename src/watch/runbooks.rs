//! The operator's own checks: agents that only read, and whose steps say what they expect.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::join_all;

use crate::cluster::Session;
use crate::core::gap::Notes;
use crate::core::owner::Owner;
use crate::expr::parameters::Parameters;
use crate::resources::{Caller, HistoryAccess, Role};
use crate::runtime::{Agent, Engine, Event, EventKind};
use crate::triage::facts::watched::RunbookResult;

pub struct Runbook {
    name: String,
    agent: Arc<Agent>,
    is_critical: bool,
}

impl Runbook {
    pub fn new(name: String, agent: Arc<Agent>, is_critical: bool) -> anyhow::Result<Self> {
        ensure!(!agent.may_write(), "it may write, and the watcher runs only runbooks that read");
        ensure!(agent.definition.memory_kind().is_none(), "it has a memory, which every run would add to");
        ensure!(
            agent.steps.iter().any(|step| step.spec.expect.is_some()),
            "none of its steps has an [expect], so it could never find anything"
        );
        Ok(Self { name, agent, is_critical })
    }

    async fn run(&self, engine: &Engine, caller: &Caller, timeout: Duration) -> RunbookResult {
        // The notes are taken as steps end, so that a later failure does not hide what they found.
        let mut notes = Notes::default();
        let mut last_step = None;
        let mut listener = |event: &Event| {
            if let EventKind::StepEnded(ended) = &event.kind {
                notes.append(ended.notes.clone());
                last_step = Some(ended.step.name.clone());
            }
        };
        let run = async {
            let started = engine.start(&self.name, self.agent.clone(), Parameters::new(), caller).await?;
            engine.finish(started, caller, Some(&mut listener)).await
        };
        let failure = match tokio::time::timeout(timeout, run).await {
            Ok(outcome) => outcome.err().map(|error| error.message),
            Err(_) => {
                let progress = last_step.map_or("No step ended".to_owned(), |step| {
                    format!("Only the steps up to [{step}] ended")
                });
                Some(format!("{progress} within {timeout:?} (--watch-timeout)."))
            }
        };
        RunbookResult {
            name: self.name.clone(),
            is_critical: self.is_critical,
            unmet: notes.unmet_expectations().cloned().collect(),
            unjudged: failure.or_else(|| Some(notes.gaps().find(|gap| gap.may_hide_results())?.to_string())),
        }
    }
}

pub async fn run_all(
    engine: &Engine,
    session: &Session,
    runbooks: &[Runbook],
    timeout: Duration,
) -> Vec<RunbookResult> {
    let caller = Caller::new(session.clone(), Owner::Operator, Role::Admin, HistoryAccess::Everywhere);
    join_all(runbooks.iter().map(|runbook| runbook.run(engine, &caller, timeout))).await
}
