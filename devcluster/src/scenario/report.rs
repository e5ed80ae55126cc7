//! Runs scenarios and counts how each step went.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;

use super::Scenario;
use super::run::{Run, Subject, Verdict};
use crate::Api;

#[derive(Default)]
pub struct Report {
    matched: usize,
    differing: BTreeMap<String, usize>,
    needing: BTreeMap<String, usize>,
    failures: Vec<String>,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.matched > 0
    }

    pub fn failures(&self) -> &[String] {
        &self.failures
    }

    pub fn run(&mut self, api: &Api, file: &Path, scenarios: &[Scenario], subject: Subject) -> Result<()> {
        let file = file.file_name().unwrap_or_default().display();
        for (scenario_number, scenario) in scenarios.iter().enumerate() {
            let mut run = Run::start(api, subject)?;
            for (step_number, step) in scenario.steps.iter().enumerate() {
                match run.step(step)? {
                    Verdict::Matches => self.matched += 1,
                    Verdict::Differs(name) => *self.differing.entry(name).or_default() += 1,
                    Verdict::Needs(what) => *self.needing.entry(what).or_default() += 1,
                    Verdict::Fails(how) => {
                        let request = &step.request;
                        self.failures.push(format!(
                            "{file} {scenario_number}.{step_number}: {} {} {}\n{how}",
                            request.method, request.uri, request.body
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for failure in &self.failures {
            writeln!(out, "FAILED {failure}")?;
        }
        writeln!(out, "{:5} steps match", self.matched)?;
        for (heading, counts) in [
            ("differ on purpose", &self.differing),
            ("need something that is not built or not here", &self.needing),
        ] {
            writeln!(out, "{:5} {heading}", counts.values().sum::<usize>())?;
            for (name, count) in counts {
                writeln!(out, "{count:11} {name}")?;
            }
        }
        write!(out, "{:5} differ otherwise", self.failures.len())
    }
}
