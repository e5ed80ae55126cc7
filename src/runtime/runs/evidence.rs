//! What a model's answer rests on, in masthand's own words. A model may say that nothing was found
//! after a call that failed, or that looked at something else.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::event::StepEnded;
use crate::core::error::excerpt;
use crate::core::gap::{Gap, Notes};
use crate::expr::parameters::is_blank;
use crate::runtime::steps::scope::input_members;

const MOST_FLAGGED: usize = 10;

/// A number that stands by itself, unlike those in `node-1` or `5xx`. A version or a time is one number.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[^\w.-]|\s-)(\d+(?:,\d{3})*(?:[.:]\d+)*)(?:xx)?").expect("a fixed pattern")
});
/// A version or a time of day is matched whole, so that its parts do not vouch for small counts.
static ANY_DIGITS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d+(?:[.:]\d+)*(?:[eE]-?\d+)?").expect("a fixed pattern"));
static LIST_MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[\s#*]*\d{1,2}[.)]\s").expect("a fixed pattern"));

#[derive(Default)]
pub struct Evidence {
    pub calls: Vec<Witnessed>,
    /// Everything that an answer may take a number from.
    sources: Vec<String>,
}

/// One call of a tool.
#[derive(Serialize)]
pub struct Witnessed {
    pub tool: String,
    pub asked: String,
    /// If the call failed, this says why.
    pub found: String,
    pub failed: bool,
}

impl fmt::Display for Witnessed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, asked, found, failed } = self;
        write!(formatter, "{tool}({asked}){} {found}", if *failed { " FAILED:" } else { ":" })
    }
}

impl Evidence {
    /// Adds text that the model was given besides its tools' outputs, such as the question.
    pub fn add_source(&mut self, text: &str) {
        self.sources.push(text.to_owned());
    }

    pub fn add_call(&mut self, ended: &StepEnded) {
        let StepEnded { step, output, failed, .. } = ended;
        let written = step.input.as_deref().unwrap_or_default();
        let asked = input_members(written).map_or(written.to_owned(), |members| {
            let given = members.iter().filter(|(_, value)| !is_blank(value));
            given.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
        });
        // A gist is kept whole, because its warnings may come last.
        let found = output.gist.as_deref().map_or_else(|| excerpt(output.text.trim()), Into::into);
        self.calls.push(Witnessed {
            tool: step.name.clone(),
            asked: excerpt(&asked).into_owned(),
            found: if found.is_empty() { "nothing".to_owned() } else { found.replace('\n', " ") },
            failed: *failed,
        });
        if !failed {
            self.add_source(&output.text);
        }
    }

    pub fn has_success(&self) -> bool {
        self.calls.iter().any(|call| !call.failed)
    }

    /// Returns the numbers in an answer that no source has, not even before rounding.
    pub fn unsupported_numbers(&self, answer: &str) -> Vec<String> {
        let found = self.sources.iter().flat_map(|source| ANY_DIGITS.find_iter(source));
        let known: Vec<f64> = found.filter_map(|digits| digits.as_str().parse().ok()).collect();
        let mut unsupported = Vec::new();
        for captures in NUMBER.captures_iter(&LIST_MARKER.replace_all(answer, "")) {
            let written = &captures[1];
            if captures[0].ends_with("xx") {
                continue;
            }
            let plain = written.replace(',', "");
            let is_supported = match plain.parse::<f64>() {
                Ok(number) => {
                    let decimals = plain.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(15));
                    let slack = 0.5 / 10f64.powi(decimals as i32);
                    // Rounding must not turn a grade of 0.4 into "0 anomalies".
                    let is_near = |known: &f64| {
                        *known == number || (*known >= 1.0 || decimals > 0) && (known - number).abs() <= slack
                    };
                    known.iter().any(is_near)
                        || self.sources.iter().any(|source| written.contains(',') && source.contains(written))
                }
                Err(_) => self.sources.iter().any(|source| source.contains(written)),
            };
            if !is_supported && !unsupported.iter().any(|earlier| earlier == written) {
                unsupported.push(written.to_owned());
            }
            if unsupported.len() == MOST_FLAGGED {
                break;
            }
        }
        unsupported
    }

    /// Returns all of this as notes on an answer. Failed calls have notes of their own.
    pub fn notes_on(&self, answer: &str) -> Notes {
        let mut notes = Notes::default();
        for call in self.calls.iter().filter(|call| !call.failed) {
            notes.evidence(call.to_string());
        }
        if !self.has_success() {
            notes.gap(Gap::Unchecked(
                "No tool succeeded, so the answer does not come from the cluster.".to_owned(),
            ));
        }
        let numbers = self.unsupported_numbers(answer);
        if !numbers.is_empty() {
            notes.hint(format!("The answer has numbers that no tool gave: {}.", numbers.join(", ")));
        }
        notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_flagged_unless_a_source_has_it_in_some_spelling() {
        let mut evidence = Evidence::default();
        evidence.add_source(
            r#"{"total":12021,"grade":0.4213,"version":"3.5.0","at":"2026-01-02T03:10:00Z","heap":41.6}"#,
        );
        let fine = "1. There are 12,021 on node-7, with 5xx.\n2. The grade is 0.42 at 03:10, on 3.5.0, with 42% of the heap.";
        assert_eq!(evidence.unsupported_numbers(fine), [""; 0]);
        assert_eq!(
            evidence.unsupported_numbers("There are 12,020 (or 0 or 7), on 3.6.0; 0.43."),
            ["12,020", "0", "7", "3.6.0", "0.43"]
        );
    }
}
