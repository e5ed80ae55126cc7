//! Marks for recordings, which cannot carry their own: where masthand differs, and what it answers.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Scenario;

/// By the file's name without its extension.
#[derive(Deserialize)]
pub struct Marks(BTreeMap<String, Vec<Mark>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mark {
    /// Space-separated places, counted from 0: `*`, a scenario such as `3`, or a step such as `3.7`.
    at: String,
    needs: Option<String>,
    differs: Option<String>,
    /// What masthand answers instead, so that a mark cannot hide a regression.
    status: Option<u16>,
    includes: Option<Value>,
    /// Short for an `includes` of one entry with this result.
    result: Option<String>,
    /// Replaces the recorded exchanges with a model.
    mock: Option<Vec<crate::scripted::Exchange>>,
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
        for (mark, place) in self
            .0
            .get(&*name)
            .into_iter()
            .flatten()
            .flat_map(|mark| mark.at.split(' ').map(move |place| (mark, place)))
        {
            let mut found = false;
            for (s, scenario) in scenarios.iter_mut().enumerate() {
                for (_, step) in scenario
                    .steps
                    .iter_mut()
                    .enumerate()
                    .filter(|(n, _)| ["*", &s.to_string(), &format!("{s}.{n}")].contains(&place))
                {
                    found = true;
                    if let Some(exchanges) = &mark.mock {
                        step.mock = exchanges.clone();
                    }
                    if mark.needs.is_none() && mark.differs.is_none() {
                        continue;
                    }
                    step.mock
                        .iter_mut()
                        .filter(|_| mark.asks_otherwise)
                        .for_each(|exchange| exchange.received = Value::Null);
                    step.needs = mark.needs.clone();
                    step.differs = mark.differs.clone();
                    step.status = mark.status.unwrap_or(step.status);
                    let result = mark.result.as_ref().map(
                        |result| serde_json::json!({"inference_results": [{"output": [{"result": result}]}]}),
                    );
                    (step.reply, step.includes) = (None, mark.includes.clone().or(result));
                }
            }
            ensure!(found, "{name} has no step at {place}");
        }
        Ok(())
    }
}
