//! A run is a list of events. Its reply, its stream and its traces are all made from them.

use std::sync::Arc;
use std::time::Duration;

use crate::core::effect::Effect;
use crate::core::gap::Notes;
use crate::llm::{ToolCall, Usage};
use crate::resources::models::CallableModel;
use crate::runtime::steps::shaping::StepOutput;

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
    /// A planner's executor has kept a step in this memory.
    Delegated {
        memory_id: String,
        message_id: Option<String>,
    },
    /// The model was still calling tools at its limit of turns. The answer that follows is masthand's own.
    Unfinished,
    Answered(String),
}

#[derive(Clone)]
pub struct ModelReplied {
    pub model: Arc<ModelIdentity>,
    /// The whole reply, as it came.
    pub raw: String,
    pub text: String,
    /// Each has an ID that is unique in its conversation.
    pub calls: Vec<ToolCall>,
    pub usage: Option<Usage>,
}

pub struct ModelIdentity {
    pub id: String,
    pub name: String,
    pub url: String,
}

impl ModelIdentity {
    pub fn of(model: &CallableModel) -> Arc<Self> {
        Arc::new(Self { id: model.id.clone(), name: model.name.clone(), url: model.url().to_owned() })
    }
}

#[derive(Clone)]
pub struct StepStarted {
    pub name: String,
    /// The arguments as a model wrote them, if a model called the step.
    pub input: Option<String>,
    pub effect: Effect,
    /// The ID of the model's call, if there was one.
    pub call_id: Option<String>,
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

    /// Gives an answer that no model has streamed.
    pub fn answer(&mut self, text: String) {
        self.emit(EventKind::Words(text.clone()));
        self.emit(EventKind::Answered(text));
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }
}
