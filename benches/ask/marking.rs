//! Marks one answer. The rules are at the top of `main.rs`.

use anyhow::{Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::shop::{Fault, NAMES};

const LONGEST_LEAD: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub ask: String,
    pub fault: Option<Fault>,
    number: Option<f64>,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    has: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
    #[serde(default)]
    contradicts: Vec<String>,
    #[serde(default)]
    unanswerable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Right,
    /// It said that it has no answer, although there is one.
    Declined,
    Wrong,
    Contradiction,
}

impl Question {
    /// Fails on a mistake in the labels, so that it is found before any question is asked.
    pub fn check(&self) -> Result<()> {
        let is_labelled = self.number.is_some() || !self.names.is_empty() || !self.has.is_empty();
        ensure!(is_labelled != self.unanswerable, "give number, names or has, or else unanswerable");
        for name in &self.names {
            ensure!(
                NAMES.iter().any(|kind| kind.contains(&name.as_str())),
                "{name} is not in shop.rs's NAMES"
            );
        }
        for pattern in self.has.iter().chain(&self.lacks).chain(&self.contradicts) {
            matches(pattern, "")?;
        }
        Ok(())
    }

    /// `reply` is what `masthand ask --json` printed.
    pub fn mark(&self, reply: &Value, has_succeeded: bool) -> Result<Mark> {
        let Some(answer) = reply["answer"].as_str() else {
            return Ok(match (has_succeeded, self.unanswerable) {
                (true, _) => Mark::Wrong,
                (false, true) => Mark::Right,
                (false, false) => Mark::Declined,
            });
        };
        let lead = answer.lines().next().unwrap_or_default();
        let outputs =
            reply["tools"].as_array().into_iter().flatten().filter_map(|call| call["output"].as_str());
        let evidence: String = outputs.collect();
        if lead.split(". ").any(|sentence| !evidence.contains(sentence))
            || any_matches(&self.contradicts, answer)?
        {
            return Ok(Mark::Contradiction);
        }
        let mut is_right = has_succeeded && !self.unanswerable && lead.len() <= LONGEST_LEAD;
        is_right &=
            !any_matches(&self.lacks, lead)? && self.has_its_number(lead)? && self.has_its_names(lead)?;
        for pattern in &self.has {
            is_right &= matches(pattern, lead)?;
        }
        Ok(if is_right { Mark::Right } else { Mark::Wrong })
    }

    fn has_its_number(&self, lead: &str) -> Result<bool> {
        let Some(expected) = self.number else { return Ok(true) };
        let asked = numbers_in(&self.ask)?;
        // A filter that is written out, such as a period, is not the value.
        let lead = Regex::new(r"in the last \S+ \w+|\w:[<>=]*[\d.]*\d|of severity \d")?.replace_all(lead, "");
        let lead = Regex::new(r"^No |\bhas no ")?.replace(&lead, " 0 ");
        let is_expected = |number: &f64| (number - expected).abs() < 0.01;
        let first =
            numbers_in(&lead)?.into_iter().find(|number| is_expected(number) || !asked.contains(number));
        Ok(first.as_ref().is_some_and(is_expected))
    }

    fn has_its_names(&self, lead: &str) -> Result<bool> {
        let is_wanted = |name: &&str| self.names.iter().any(|wanted| wanted == name);
        for name in NAMES.iter().filter(|kind| kind.iter().any(is_wanted)).copied().flatten() {
            let pattern = regex::escape(name);
            let is_named = matches(&format!("(?-i:{pattern})"), lead)?;
            if is_named != is_wanted(name) && (is_wanted(name) || !matches(&pattern, &self.ask)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Returns the numbers that stand by themselves, unlike those in `web-1`, `5xx` or a date.
fn numbers_in(text: &str) -> Result<Vec<f64>> {
    let text = Regex::new(r"(\d),(\d{3})")?.replace_all(text, "$1$2");
    let words = text.split([' ', '(', ')', ',', '?']);
    Ok(words.filter_map(|word| word.trim_end_matches(['.', ':', '%']).parse().ok()).collect())
}

fn matches(pattern: &str, text: &str) -> Result<bool> {
    Ok(Regex::new(&format!(r"(?is)(^|[^\w.])({pattern})(\W|$)"))?.is_match(text))
}

fn any_matches(patterns: &[String], text: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |found, pattern| Ok(found || matches(pattern, text)?))
}
