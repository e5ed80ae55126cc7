//! Runs scenarios and counts how each step went.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Value;

use super::{Scenario, Step, compare};
use crate::Api;
use crate::scripted::{self, Scripted};

const POLLS: u32 = 300;

/// What is being tested, and against whose expectations.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// Every step has to answer as written.
    Masthand,
    /// A marked step is expected to answer otherwise.
    MlCommons,
    /// As `Masthand`, but the general differences need no mark.
    MasthandAgainstRecording,
}

#[derive(Default)]
pub struct Report {
    matched: usize,
    differing: BTreeMap<String, usize>,
    needing: BTreeMap<String, usize>,
    failures: Vec<String>,
}

enum Verdict {
    Matches,
    Differs(String),
    Needs(String),
    Fails(String),
}

/// The values that a scenario has saved. One that could not be saved holds the reason.
type Bindings = BTreeMap<String, Result<String, Lost>>;

#[derive(Clone)]
enum Lost {
    Differs(String),
    Needs(String),
}

impl Report {
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.matched > 0
    }

    pub fn run(&mut self, api: &Api, file: &Path, scenarios: &[Scenario], subject: Subject) -> Result<()> {
        for (s, scenario) in scenarios.iter().enumerate() {
            let model = Scripted::start()?;
            let mut bindings = Bindings::from([("mock".to_owned(), Ok(model.url.clone()))]);
            for (n, step) in scenario.steps.iter().enumerate() {
                if !step.mock.is_empty() {
                    model.expect(step.mock.clone());
                }
                let verdict =
                    match (judge(api, step, &mut bindings, subject)?, misheard(step, &model, &bindings)?) {
                        (Verdict::Matches | Verdict::Differs(_), Some(how))
                            if subject != Subject::MlCommons =>
                        {
                            Verdict::Fails(how)
                        }
                        (verdict, _) => verdict,
                    };
                let lost = match &verdict {
                    Verdict::Differs(name) => Some(Lost::Differs(name.clone())),
                    Verdict::Needs(what) => Some(Lost::Needs(what.clone())),
                    _ => None,
                };
                for (name, lost) in step.save.keys().filter_map(|name| Some((name, lost.clone()?))) {
                    bindings.entry(name.clone()).or_insert(Err(lost));
                }
                match verdict {
                    Verdict::Matches => self.matched += 1,
                    Verdict::Differs(name) => *self.differing.entry(name).or_default() += 1,
                    Verdict::Needs(what) => *self.needing.entry(what).or_default() += 1,
                    Verdict::Fails(how) => {
                        let (file, request) = (file.file_name().unwrap_or_default().display(), &step.request);
                        self.failures.push(format!(
                            "{file} {s}.{n}: {} {} {}\n{how}",
                            request.method, request.uri, request.body
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

fn bind(text: &str, bindings: &Bindings) -> String {
    bindings.iter().fold(text.to_owned(), |text, (name, value)| {
        text.replace(&format!("{{{{{name}}}}}"), value.as_deref().unwrap_or("lost"))
    })
}

fn bind_json(value: &Value, bindings: &Bindings) -> Result<Value> {
    Ok(serde_json::from_str(&bind(&value.to_string(), bindings))?)
}

/// How the requests that the model received differ from the step's.
fn misheard(step: &Step, model: &Scripted, bindings: &Bindings) -> Result<Option<String>> {
    let is_checked = |request: &Value| !request.is_null() && !scripted::is_mcp(request);
    let expected = step.mock.iter().map(|exchange| bind_json(&exchange.received, bindings));
    let expected: Vec<_> = expected.collect::<Result<Vec<_>>>()?.into_iter().filter(is_checked).collect();
    let received: Vec<_> = model.received().into_iter().filter(is_checked).collect();
    let fits = |(expected, actual): (&Value, &Value)| {
        compare::includes(expected, actual) && expected["body"] == actual["body"]
    };
    let agrees = expected.len() == received.len() && expected.iter().zip(&received).all(fits);
    Ok((!agrees && !expected.is_empty() && step.needs.is_none()).then(|| {
        format!(
            "  the model expected {}\n  and got            {}",
            Value::from(expected),
            Value::from(received)
        )
    }))
}

fn judge(api: &Api, step: &Step, bindings: &mut Bindings, subject: Subject) -> Result<Verdict> {
    if let Some(what) = &step.needs {
        return Ok(Verdict::Needs(what.clone()));
    }
    let request = format!("{} {}", step.request.uri, step.request.body);
    match bindings.iter().find_map(|(name, value)| {
        value.clone().err().filter(|_| request.contains(&format!("{{{{{name}}}}}")))
    }) {
        Some(Lost::Differs(name)) => return Ok(Verdict::Differs(name)),
        Some(Lost::Needs(what)) => return Ok(Verdict::Needs(what)),
        None => {}
    }
    for _ in 1..if step.poll { POLLS } else { 0 } {
        match attempt(api, step, bindings, subject)? {
            Verdict::Fails(_) => std::thread::sleep(Duration::from_millis(100)),
            settled => return Ok(settled),
        }
    }
    attempt(api, step, bindings, subject)
}

fn attempt(api: &Api, step: &Step, bindings: &mut Bindings, subject: Subject) -> Result<Verdict> {
    let request = &step.request;
    let headers = request
        .headers
        .iter()
        .map(|(name, value)| Ok((name.parse::<HeaderName>()?, value.parse()?)))
        .collect::<Result<HeaderMap>>()?;
    let reply = Api::finish(
        api.request(&request.method, &bind(&request.uri, bindings), &bind_json(&request.body, bindings)?)?
            .headers(headers),
    )?;
    let actual = reply.json();
    for (name, place) in &step.save {
        let found = if place.starts_with('/') { actual.pointer(place) } else { actual.get(place) };
        bindings.extend(found.and_then(Value::as_str).map(|value| (name.clone(), Ok(value.to_owned()))));
    }

    let [whole, part] = [&step.reply, &step.includes]
        .map(|expected| expected.as_ref().map(|value| bind_json(value, bindings)).transpose());
    let (whole, part) = (whole?, part?);
    let as_written = reply.status == step.status
        && whole.as_ref().is_none_or(|expected| compare::same(expected, &actual, step.varies))
        && part.as_ref().is_none_or(|expected| compare::includes(expected, &actual));
    let general = whole
        .as_ref()
        .filter(|_| subject == Subject::MasthandAgainstRecording && reply.status == step.status)
        .and_then(|recorded| compare::general_difference(recorded, &actual, step.varies));
    Ok(match (&step.differs, general) {
        (Some(name), _) if as_written != (subject == Subject::MlCommons) => Verdict::Differs(name.clone()),
        _ if as_written => Verdict::Matches,
        (None, Some(name)) => Verdict::Differs(name.to_owned()),
        _ => Verdict::Fails(format!(
            "  expected {} {}\n  got      {} {actual}",
            step.status,
            whole.or(part).unwrap_or_default(),
            reply.status
        )),
    })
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
