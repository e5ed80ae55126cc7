//! Makes the calls that a model asked for in one turn.

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use super::context_management::ContextManagers;
use super::dialogue::Dialogue;
use super::tool_set::{ResolvedCall, ToolSet};
use crate::core::error::{Error, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::llm::ToolCall;
use crate::runtime::runs::event::{EventKind, EventLog, StepEnded, StepStarted};
use crate::runtime::runs::evidence::Evidence;
use crate::runtime::steps::gate;
use crate::runtime::steps::runner::timed;
use crate::runtime::steps::shaping::StepOutput;

pub struct ToolTurn<'t, 'a> {
    pub tools: &'t ToolSet<'a>,
    pub managers: &'t ContextManagers<'a>,
    pub dialogue: &'t mut Dialogue<'a>,
    pub evidence: &'t mut Evidence,
}

impl ToolTurn<'_, '_> {
    /// Makes the calls in the model's order, apart from the client's. Neighbours run together if neither
    /// may write. Returns each output, and whether it is a failure's message.
    pub async fn run(
        self,
        resolved: &[ResolvedCall<'_>],
        announced: &[ToolCall],
        log: &mut EventLog<'_>,
    ) -> Vec<(String, bool)> {
        let Self { tools, managers, dialogue, evidence } = self;
        let own: Vec<_> = resolved.iter().zip(announced).filter(|(call, _)| !call.is_for_client()).collect();
        let mut outputs = Vec::new();
        for group in own.chunk_by(|(earlier, _), (later, _)| gate::may_overlap(earlier.effect, later.effect))
        {
            let mut running = FuturesOrdered::new();
            for (call, announced) in group {
                let step = StepStarted {
                    name: call.name.clone(),
                    input: Some(call.arguments.to_owned()),
                    effect: call.effect,
                    call_id: announced.id.clone(),
                };
                let started = log.emit(EventKind::StepStarted(step.clone()));
                running.push_back(
                    async move { (timed(tools.call(call)).await, started, step, call.is_returned) },
                );
            }
            while let Some(((outcome, took), started, step, is_returned)) = running.next().await {
                let failed = outcome.is_err();
                let (mut output, mut notes) = outcome.unwrap_or_else(|error| {
                    // The model may pass over a failure in silence, so the caller is told of it too.
                    let text = dialogue.failure(&step.name, &error);
                    let mut notes: Notes = error.notes.iter().cloned().map(Gap::Unchecked).collect();
                    notes.gap(Gap::Unread(Error { message: excerpt(&text).into_owned(), ..error }));
                    (StepOutput::plain(&step.name, text), notes)
                });
                managers.truncate(&mut output.text, &dialogue.context(), &mut notes);
                outputs.push((output.text.clone(), failed));
                let returned = is_returned && !failed;
                let ended =
                    StepEnded { started, step, output, notes, failed, skipped: false, returned, took };
                evidence.add_call(&ended);
                log.emit(EventKind::StepEnded(ended));
            }
        }
        outputs
    }
}
