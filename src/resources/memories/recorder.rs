//! Writes one run to its memory as it goes.
//!
//! The writing is a task of its own. A run that is dropped, as when its caller hangs up, therefore
//! still leaves the traces of its steps and a response that says what happened.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use super::{Content, Info, Message, Thread};
use crate::core::error::{Code, Error, Result};
use crate::store::Record;

/// The end of a run waits this long for a store that is down, after the run's caller has been told.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Recorder {
    tracer: Tracer,
    outcome: oneshot::Sender<Outcome>,
    saved: oneshot::Receiver<Result<()>>,
}

/// Numbers a run's traces and hands them to the writer.
struct Tracer {
    thread: Arc<dyn Thread>,
    message_id: Option<String>,
    count: i64,
    to_writer: mpsc::UnboundedSender<Record<Message>>,
    /// The origin and the input of each step that may write and has not ended.
    writes_under_way: BTreeMap<usize, (String, String)>,
}

/// How a run ended.
pub enum Outcome {
    Answered {
        response: Option<String>,
        info: Option<Info>,
    },
    /// The text says why.
    Failed(String),
}

/// The stored message that a run answers.
pub struct Question {
    pub message: Record<Message>,
    /// The message that a successful run takes the place of.
    pub replaced: Option<Record<Message>>,
}

struct Writer {
    thread: Arc<dyn Thread>,
    question: Option<Question>,
    unsaved: Vec<Record<Message>>,
    /// How many of the unsaved messages have had their numbers reserved.
    numbered: usize,
}

impl Recorder {
    /// Starts recording a run. One without a `question` only adds messages.
    pub fn start(thread: Arc<dyn Thread>, question: Option<Question>) -> Self {
        let (to_writer, traces_received) = mpsc::unbounded_channel();
        let (outcome, outcome_received) = oneshot::channel();
        let (report, saved) = oneshot::channel();
        let message_id = question.as_ref().map(|question| question.message.id.clone());
        let writer = Writer { thread: thread.clone(), question, unsaved: Vec::new(), numbered: 0 };
        tokio::spawn(writer.run(traces_received, outcome_received, report).in_current_span());
        let tracer = Tracer { thread, message_id, count: 0, to_writer, writes_under_way: BTreeMap::new() };
        Self { tracer, outcome, saved }
    }

    pub fn add(&mut self, message: Record<Message>) {
        // If the writer has gone, `finish` reports that.
        let _ = self.tracer.to_writer.send(message);
    }

    pub fn trace(&mut self, origin: &str, input: &str, response: &str) {
        self.tracer.trace(origin, input, response);
    }

    /// Notes a step that may write, so that it leaves a trace even if the run stops before it ends.
    pub fn write_started(&mut self, step: usize, origin: &str, input: &str) {
        self.tracer.writes_under_way.insert(step, (origin.to_owned(), input.to_owned()));
    }

    pub fn write_ended(&mut self, step: usize) {
        self.tracer.writes_under_way.remove(&step);
    }

    /// Returns once the whole run is stored, or the first attempt at that has failed.
    pub async fn finish(self, outcome: Outcome) -> Result<()> {
        let _ = self.outcome.send(outcome);
        drop(self.tracer);
        self.saved.await.map_err(|_| Error::internal("The task that writes to the memory has failed."))?
    }
}

impl Tracer {
    fn trace(&mut self, origin: &str, input: &str, response: &str) {
        self.count += 1;
        let mut trace = self.thread.new_message(Content {
            input: Some(input.to_owned()),
            response: Some(response.to_owned()),
            origin: Some(origin.to_owned()),
            ..Content::default()
        });
        trace.body.parent_message_id = self.message_id.clone();
        trace.body.trace_number = Some(self.count);
        // If the writer has gone, `Recorder::finish` reports that.
        let _ = self.to_writer.send(trace);
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        for (origin, input) in std::mem::take(&mut self.writes_under_way).into_values() {
            self.trace(
                &origin,
                &input,
                "The run stopped while this step was under way. It may have taken effect.",
            );
        }
    }
}

impl Writer {
    async fn run(
        mut self,
        mut traces: mpsc::UnboundedReceiver<Record<Message>>,
        outcome: oneshot::Receiver<Outcome>,
        report: oneshot::Sender<Result<()>>,
    ) {
        while traces.recv_many(&mut self.unsaved, usize::MAX).await > 0 {
            // Traces that cannot be stored now are tried again with the next ones, and at the end.
            if !traces.is_closed() {
                let _ = self.append_unsaved().await;
            }
        }
        let abandoned = "The caller hung up or gave up before the run ended.";
        let outcome = outcome.await.unwrap_or_else(|_| Outcome::Failed(abandoned.to_owned()));

        let mut saved = self.save(&outcome).await;
        let _ = report.send(saved.clone());
        let pauses = ExponentialBuilder::new()
            .with_max_delay(Duration::from_secs(5))
            .with_total_delay(Some(PATIENCE))
            .without_max_times();
        for pause in pauses.build() {
            if !saved.as_ref().is_err_and(is_temporary) {
                break;
            }
            tokio::time::sleep(pause).await;
            saved = self.save(&outcome).await;
        }
        if let Err(error) = saved {
            tracing::warn!(memory = self.thread.id(), %error, "a run was not saved to its memory");
        }
    }

    /// A chat's messages come with the numbers that they would have if no other run were writing to the thread.
    async fn append_unsaved(&mut self) -> Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let new = self.unsaved[self.numbered..].iter_mut();
        let of_chat: Vec<_> = new.filter_map(|message| message.body.structured.as_mut()).collect();
        if let Some(least) = of_chat.first().map(|message| message.number) {
            let first = self.thread.reserve_numbers(least, of_chat.len() as i64).await?;
            for (offset, message) in of_chat.into_iter().enumerate() {
                message.number = first.saturating_add(offset as i64);
            }
        }
        self.numbered = self.unsaved.len();
        self.thread.append(&self.unsaved).await?;
        self.unsaved.clear();
        self.numbered = 0;
        Ok(())
    }

    /// Every part of this is safe to do again.
    async fn save(&mut self, outcome: &Outcome) -> Result<()> {
        self.append_unsaved().await?;
        let Some(Question { message, replaced }) = &self.question else { return Ok(()) };
        match outcome {
            Outcome::Failed(reason) => {
                let response = format!("Agent execution failed: {reason}");
                self.thread.answer(message, Some(&response), None).await?;
            }
            Outcome::Answered { response, info } => {
                if response.is_some() || info.is_some() {
                    self.thread.answer(message, response.as_deref(), info.as_ref()).await?;
                }
                if let Some(replaced) = replaced {
                    self.thread.delete_message(replaced).await?;
                }
            }
        }
        Ok(())
    }
}

fn is_temporary(error: &Error) -> bool {
    matches!(error.code, Code::StoreUnavailable | Code::DiskFull)
}
