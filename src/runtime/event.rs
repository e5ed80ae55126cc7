//! A run is a list of events. Its reply, its stream and its traces are all made from them.

use std::sync::Arc;
use std::time::Duration;

use super::shaping::StepOutput;
use crate::core::effect::Effect;
use crate::core::gap::Notes;
use crate::llm::{ToolCall, Usage};

/// An event's position in its run, counting from 1.
pub type EventId = usize;

pub struct Event {
    pub id: EventId,
    pub kind: EventKind,
}

pub enum EventKind {
    /// A model has said more of its answer.
    Words(String),
    ModelReplied(ModelReplied),
    StepStarted(StepStarted),
    /// This comes as each step ends, so that a later failure loses nothing of it.
    StepEnded(StepEnded),
    /// Something about the run as a whole has to be told.
    Noted(Notes),
    Answered(String),
}

pub struct ModelReplied {
    pub model: Arc<ModelIdentity>,
    /// The whole reply, as it came.
    pub raw: String,
    pub calls: Vec<ToolCall>,
    pub usage: Option<Usage>,
}

pub struct ModelIdentity {
    pub id: String,
    pub name: String,
    pub url: String,
}

#[derive(Clone)]
pub struct StepStarted {
    pub name: String,
    /// The arguments as a model wrote them, if a model called the step.
    pub input: Option<String>,
    pub effect: Effect,
}

pub struct StepEnded {
    /// The ID of the step's [`EventKind::StepStarted`], which `step` repeats.
    pub started: EventId,
    pub step: StepStarted,
    /// If the step failed, this is the failure's message. A model is told of it, whereas a flow stops.
    pub output: StepOutput,
    pub notes: Notes,
    pub failed: bool,
    /// Whether its `when` did not hold. The output then says so.
    pub skipped: bool,
    /// Whether the output is part of the reply.
    pub returned: bool,
    pub took: Duration,
}

/// Is told of each event as it happens.
pub type Listener<'a> = &'a mut (dyn FnMut(&Event) + Send);

pub struct EventLog<'a> {
    events: Vec<Event>,
    listener: Listener<'a>,
}

impl<'a> EventLog<'a> {
    pub fn new(listener: Listener<'a>) -> Self {
        Self { events: Vec::new(), listener }
    }

    pub fn emit(&mut self, kind: EventKind) -> EventId {
        let id = self.events.len() + 1;
        let event = Event { id, kind };
        (self.listener)(&event);
        self.events.push(event);
        id
    }

    pub fn note(&mut self, notes: Notes) {
        if !notes.is_empty() {
            self.emit(EventKind::Noted(notes));
        }
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }
}
