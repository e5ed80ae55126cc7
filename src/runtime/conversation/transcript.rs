//! Makes a conversational agent's reply out of its events.

use serde_json::{Map, Value, json};

use crate::resources::models::Model;
use crate::runtime::event::Event;
use crate::tools::Entry;

#[derive(Default)]
pub struct Transcript {
    /// Each choice of tools and each output, if they are wanted.
    steps: Option<Vec<String>>,
    /// Each turn's tokens read and written, if they are wanted.
    usage: Option<Vec<(u64, u64)>>,
    returned: Map<String, Value>,
    answer: String,
}

impl Transcript {
    pub fn new(verbose: bool, with_usage: bool) -> Self {
        Self { steps: verbose.then(Vec::new), usage: with_usage.then(Vec::new), ..Self::default() }
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::ModelReplied { raw, calls, usage } => {
                self.usage.iter_mut().for_each(|turns| turns.extend(*usage));
                self.steps
                    .iter_mut()
                    .filter(|_| !calls.is_empty())
                    .for_each(|steps| steps.push((*raw).to_owned()));
            }
            Event::StepEnded(step) => {
                step.add_to(&mut self.returned);
                self.steps.iter_mut().for_each(|steps| steps.push(step.output.to_owned()));
            }
            Event::Answered(answer) => self.answer = (*answer).to_owned(),
            Event::Words(_) => {}
        }
    }

    pub fn into_entries(self, model_id: &str, model: &Model) -> Vec<Entry> {
        let mut entries: Vec<_> = match self.steps {
            Some(steps) => {
                steps.into_iter().chain([self.answer]).map(|text| Entry::text("response", text)).collect()
            }
            None => vec![Entry {
                data: Some(json!({"response": self.answer, "additional_info": self.returned})),
                ..Entry::text("response", &self.answer)
            }],
        };
        let url = model
            .remote
            .connector
            .action("predict")
            .map_or("", |action| action.url.split('?').next().unwrap_or_default());
        let item = |label: &str, number: usize, (read, written): (u64, u64)| {
            json!({
                label: number, "model_id": model_id, "model_name": model.name, "model_url": url,
                "input_tokens": read, "output_tokens": written, "total_tokens": read.saturating_add(written),
            })
        };
        entries.extend(self.usage.map(|turns| {
            let total = turns
                .iter()
                .fold((0u64, 0u64), |sum, turn| (sum.0.saturating_add(turn.0), sum.1.saturating_add(turn.1)));
            let each: Vec<_> =
                turns.iter().zip(1..).map(|(turn, number)| item("turn", number, *turn)).collect();
            Entry::data(
                "token_usage",
                json!({"per_turn_usage": each, "per_model_usage": [item("call_count", turns.len(), total)]}),
            )
        }));
        entries
    }
}
