//! Marks for recordings, which cannot carry their own: where masthand differs, and what it answers.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Recorded, Scenario, Step};
use crate::scripted::Exchange;

/// The marks of each recording, by its file's name without the extension.
#[derive(Deserialize)]
pub struct Marks(BTreeMap<String, Vec<Mark>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mark {
    /// The places are separated by spaces and counted from 0. Each is a scenario such as `3`, or a step such as `3.7`.
    at: String,
    needs: Option<String>,
    differs: Option<String>,
    /// `status` and `includes` say what masthand answers instead, so that a mark cannot hide a regression.
    status: Option<u16>,
    includes: Option<Value>,
    /// This is short for an `includes` of one entry with this result.
    result: Option<String>,
    /// These replace the recorded exchanges with a model.
    mock: Option<Vec<Exchange>>,
    /// The recorded model's answers are played, but masthand asks it something else.
    #[serde(default)]
    asks_otherwise: bool,
}

impl Marks {
    pub fn load(file: &Path) -> Result<Self> {
        super::read(file)
    }

    pub fn differences(&self) -> impl Iterator<Item = &str> {
        self.0.values().flatten().filter_map(|mark| mark.differs.as_deref())
    }

    pub fn apply(&self, file: &Path, scenarios: &mut [Scenario]) -> Result<()> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        for mark in self.0.get(&*name).into_iter().flatten() {
            for place in mark.at.split(' ') {
                let steps = steps_at(scenarios, place);
                ensure!(!steps.is_empty(), "{name} has no step at {place}");
                for step in steps {
                    ensure!(step.differs.is_none(), "{name} has two marks at {place}");
                    mark.apply(step);
                }
            }
        }
        Ok(())
    }
}

fn steps_at<'a>(scenarios: &'a mut [Scenario], place: &str) -> &'a mut [Step] {
    let found = match place.split_once('.') {
        Some((scenario, step)) => {
            scenario.parse().ok().zip(step.parse().ok()).and_then(|(scenario, step): (usize, usize)| {
                scenarios.get_mut(scenario)?.steps.get_mut(step..=step)
            })
        }
        None => {
            place.parse().ok().and_then(|scenario: usize| Some(&mut scenarios.get_mut(scenario)?.steps[..]))
        }
    };
    found.unwrap_or_default()
}

impl Mark {
    fn apply(&self, step: &mut Step) {
        step.needs.clone_from(&self.needs);
        if self.differs.is_some() {
            let reply = step.reply.take().unwrap_or_default();
            step.recorded = Some(Recorded { status: step.status, reply, mock: step.mock.clone() });
            step.differs.clone_from(&self.differs);
            step.status = self.status.unwrap_or(step.status);
            step.includes = match &self.result {
                Some(result) => Some(json!({"inference_results": [{"output": [{"result": result}]}]})),
                None => self.includes.clone(),
            };
        } else if self.includes.is_some() {
            step.reply = None;
            step.includes.clone_from(&self.includes);
        }
        if let Some(exchanges) = &self.mock {
            step.mock.clone_from(exchanges);
        }
        if self.asks_otherwise {
            for exchange in &mut step.mock {
                exchange.received = Value::Null;
            }
        }
    }
}
