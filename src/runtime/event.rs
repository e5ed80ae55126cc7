//! What happens in a run, as it happens. The reply, the stream and the traces are all made of these.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::llm::Call;

pub type Observer<'a> = &'a mut (dyn FnMut(&Event) + Send);

pub enum Event<'a> {
    /// More of what a model is saying.
    Words(&'a str),
    /// A model's whole reply, and the tools that it asks for.
    ModelReplied {
        raw: &'a str,
        calls: &'a [Call],
        usage: Option<(u64, u64)>,
    },
    /// Emitted as each step ends, so that a later failure loses nothing of it.
    StepEnded(StepEnded<'a>),
    Answered(&'a str),
}

pub struct StepEnded<'a> {
    pub name: &'a str,
    /// A model's arguments.
    pub input: Option<&'a str>,
    pub output: &'a str,
    /// A model is told of a failure, and goes on. A flow stops instead.
    pub failed: bool,
    /// Whether its output is part of the reply.
    pub returned: bool,
    pub alone: bool,
    pub took: Duration,
}

impl StepEnded<'_> {
    /// Adds a returned output to a conversational agent's `additional_info`.
    pub fn add_to(&self, info: &mut Map<String, Value>) {
        if self.returned
            && let Value::Array(outputs) =
                info.entry(format!("{}.output", self.name)).or_insert(Value::Array(Vec::new()))
        {
            outputs.push(self.output.into());
        }
    }
}
