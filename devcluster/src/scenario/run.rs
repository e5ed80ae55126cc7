//! Sends one scenario's steps, and judges each reply.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use reqwest::header::HeaderName;
use serde_json::Value;

use super::{Recorded, Step, compare};
use crate::Api;
use crate::scripted::{self, Exchange, Scripted};

const POLLS: u32 = 300;

/// What is being tested, and against whose expectations.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// Every step has to answer as written.
    Masthand,
    /// A marked step has to answer otherwise, and every other as written.
    MlCommons,
    /// This is like `Masthand`, but the general differences need no mark.
    MasthandAgainstRecording,
}

#[derive(Clone)]
pub enum Verdict {
    Matches,
    Differs(String),
    Needs(String),
    Fails(String),
}

pub struct Run<'a> {
    api: &'a Api,
    subject: Subject,
    model: Scripted,
    saved: BTreeMap<String, String>,
    /// A step that differed or was skipped may not have saved its value. The steps that use that
    /// value share its verdict.
    unsaved: BTreeMap<String, Verdict>,
}

impl<'a> Run<'a> {
    pub fn start(api: &'a Api, subject: Subject) -> Result<Self> {
        let model = Scripted::start()?;
        let saved = BTreeMap::from([("mock".to_owned(), model.url.clone())]);
        Ok(Self { api, subject, model, saved, unsaved: BTreeMap::new() })
    }

    pub fn step(&mut self, step: &Step) -> Result<Verdict> {
        let verdict = match self.reason_to_skip(step) {
            Some(verdict) => verdict,
            None => self.send_until_settled(step)?,
        };
        if matches!(verdict, Verdict::Differs(_) | Verdict::Needs(_)) {
            for name in step.save.keys().filter(|name| !self.saved.contains_key(*name)) {
                self.unsaved.insert(name.clone(), verdict.clone());
            }
        }
        Ok(verdict)
    }

    fn reason_to_skip(&self, step: &Step) -> Option<Verdict> {
        if let Some(what) = &step.needs {
            return Some(Verdict::Needs(what.clone()));
        }
        let request = format!("{} {}", step.request.uri, step.request.body);
        let (_, verdict) = self.unsaved.iter().find(|(name, _)| request.contains(&placeholder(name)))?;
        Some(verdict.clone())
    }

    fn send_until_settled(&mut self, step: &Step) -> Result<Verdict> {
        if !step.mock.is_empty() {
            self.model.expect(step.mock.clone());
        }
        let mut verdict = self.send(step)?;
        let mut polls = 1;
        while step.poll && polls < POLLS && matches!(verdict, Verdict::Fails(_)) {
            std::thread::sleep(Duration::from_millis(100));
            verdict = self.send(step)?;
            polls += 1;
        }
        Ok(verdict)
    }

    fn send(&mut self, step: &Step) -> Result<Verdict> {
        let request = &step.request;
        let mut outgoing =
            self.api.request(&request.method, &self.bind(&request.uri), &self.bind_json(&request.body)?)?;
        let mut headers = reqwest::header::HeaderMap::new();
        for (name, value) in &request.headers {
            headers.insert(name.parse::<HeaderName>()?, value.parse()?);
        }
        outgoing = outgoing.headers(headers);
        let reply = Api::finish(outgoing)?;
        let body = reply.json();
        for (name, place) in &step.save {
            let found = if place.starts_with('/') { body.pointer(place) } else { body.get(place) };
            if let Some(value) = found.and_then(Value::as_str) {
                self.saved.insert(name.clone(), value.to_owned());
                self.unsaved.remove(name);
            }
        }
        // A task calls its model after the reply.
        if request.uri.contains("async=true") {
            for _ in (0..POLLS).take_while(|_| self.model.received().len() < step.mock.len()) {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        self.judge(step, reply.status, &body)
    }

    fn judge(&self, step: &Step, status: u16, body: &Value) -> Result<Verdict> {
        let heard: Vec<_> = self.model.received().into_iter().filter(is_checked).collect();
        let expected_requests = self.requests_in(&step.mock)?;
        let model_agrees = expected_requests.is_empty() || same_requests(&expected_requests, &heard);
        let reply_agrees = self.accepts(step, status, body)?;
        let expected =
            self.bind_json(step.reply.as_ref().or(step.includes.as_ref()).unwrap_or(&Value::Null))?;
        let got = format!("  got      {status} {body}");
        let mismatch = || Verdict::Fails(format!("  expected {} {expected}\n{got}", step.status));
        let stale = |name: &str, why: &str| Verdict::Fails(format!("  the mark [{name}] {why}\n{got}"));

        if let Some(name) = &step.differs {
            if !compare::checks_something(&expected) {
                return Ok(stale(name, "checks no body"));
            }
            if self.subject == Subject::MlCommons {
                let differs = !(reply_agrees && model_agrees);
                return Ok(if differs {
                    Verdict::Differs(name.clone())
                } else {
                    stale(name, "no longer differs")
                });
            }
            if let Some(recorded) = &step.recorded
                && self.passes_as_recorded(step, recorded, &heard)?
            {
                return Ok(stale(name, &format!("shows no difference from the recorded {}", recorded.reply)));
            }
        }
        if !model_agrees && self.subject != Subject::MlCommons {
            let (expected, heard) = (Value::from(expected_requests), Value::from(heard));
            return Ok(Verdict::Fails(format!(
                "  the model expected {expected}\n  and got            {heard}"
            )));
        }
        if reply_agrees {
            return Ok(step.differs.clone().map_or(Verdict::Matches, Verdict::Differs));
        }
        if self.subject == Subject::MasthandAgainstRecording
            && step.differs.is_none()
            && status == step.status
            && let Some(name) = compare::general_difference(&expected, body, step.varies)
        {
            return Ok(Verdict::Differs(name.to_owned()));
        }
        Ok(mismatch())
    }

    fn accepts(&self, step: &Step, status: u16, body: &Value) -> Result<bool> {
        let whole = step.reply.as_ref().map(|whole| self.bind_json(whole)).transpose()?;
        let part = step.includes.as_ref().map(|part| self.bind_json(part)).transpose()?;
        Ok(status == step.status
            && whole.is_none_or(|whole| compare::same(&whole, body, step.varies))
            && part.is_none_or(|part| compare::includes(&part, body)))
    }

    /// Whether a marked step would pass if masthand did just what ML Commons did. Such a mark could
    /// outlive its difference.
    fn passes_as_recorded(&self, step: &Step, recorded: &Recorded, heard: &[Value]) -> Result<bool> {
        let asks_the_same =
            same_requests(&self.requests_in(&recorded.mock)?, heard) || recorded.mock.is_empty();
        Ok(asks_the_same && self.accepts(step, recorded.status, &self.bind_json(&recorded.reply)?)?)
    }

    fn requests_in(&self, exchanges: &[Exchange]) -> Result<Vec<Value>> {
        let checked =
            exchanges.iter().map(|exchange| &exchange.received).filter(|request| is_checked(request));
        checked.map(|request| self.bind_json(request)).collect()
    }

    fn bind(&self, text: &str) -> String {
        self.saved.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&placeholder(name), value))
    }

    fn bind_json(&self, value: &Value) -> Result<Value> {
        Ok(serde_json::from_str(&self.bind(&value.to_string()))?)
    }
}

fn placeholder(name: &str) -> String {
    ["{{", name, "}}"].concat()
}

/// MCP requests are left out, because each client opens a session in its own way.
fn is_checked(request: &Value) -> bool {
    !request.is_null() && !scripted::is_mcp(request)
}

fn same_requests(expected: &[Value], heard: &[Value]) -> bool {
    let fits = |(expected, heard): (&Value, &Value)| {
        compare::includes(expected, heard) && expected["body"] == heard["body"]
    };
    expected.len() == heard.len() && expected.iter().zip(heard).all(fits)
}
