//! The filters of the two lists. Each is a field in the console, a flag of a command and a tool's parameter.

use super::listing::Subject;
use super::window::{Voice, Window, invalid, reworded};
use crate::cluster::alerts::{AlertQuery, NEWEST_FIRST};
use crate::cluster::anomalies::{AnomalyQuery, WORST_FIRST};
use crate::cluster::search::Page;
use crate::core::error::Result;
use crate::expr::parameters::Parameters;
use crate::time::Time;

const NO_ROWS: Page = Page { from: 0, size: 0 };

pub struct Field {
    /// This is its name in a URL.
    pub name: &'static str,
    pub label: &'static str,
    pub hint: &'static str,
    /// Each is a word with the parameter's value for it. The first is the default. Free text has none.
    pub choices: &'static [(&'static str, &'static str)],
    flag: &'static str,
    parameter: &'static str,
}

const STATE: Field = Field {
    name: "state",
    label: "State",
    hint: "",
    choices: &[
        ("all", "ALL"),
        ("active", "ACTIVE"),
        ("acknowledged", "ACKNOWLEDGED"),
        ("completed", "COMPLETED"),
        ("error", "ERROR"),
        ("deleted", "DELETED"),
        ("audit", "AUDIT"),
    ],
    flag: "--state",
    parameter: "alertState",
};
const SEVERITY: Field = Field {
    name: "severity",
    label: "Severity",
    hint: "",
    choices: &[("all", "ALL"), ("1", "1"), ("2", "2"), ("3", "3"), ("4", "4"), ("5", "5")],
    flag: "--severity",
    parameter: "severityLevel",
};
const MONITOR: Field = Field {
    name: "monitor",
    label: "Monitor",
    hint: "exact name or ID",
    choices: &[],
    flag: "--monitor",
    parameter: "monitorId",
};
const SEARCH: Field = Field {
    name: "search",
    label: "Words",
    hint: "in any name",
    choices: &[],
    flag: "--search",
    parameter: "searchString",
};
const DETECTOR: Field = Field {
    name: "detector",
    label: "Detector",
    hint: "exact name or ID",
    choices: &[],
    flag: "--detector",
    parameter: "detectorId",
};
const GRADE: Field = Field {
    name: "grade",
    label: "Lowest grade",
    hint: "0 to 1",
    choices: &[],
    flag: "--min-grade",
    parameter: "anomalyGradeThreshold",
};
const FOUND_BY: Field = Field {
    name: "found_by",
    label: "Found by",
    hint: "",
    choices: &[("any", ""), ("real-time", "true"), ("historical", "false")],
    flag: "--found-by",
    parameter: "realTime",
};

#[derive(Clone, Copy)]
pub(super) struct Order {
    word: &'static str,
    /// The name of the field that is sorted by, as it is stored and in the tool's JSON.
    stored_field: &'static str,
    pub listed_field: &'static str,
    direction: &'static str,
}

impl Order {
    const fn by(word: &'static str, field: &'static str, direction: &'static str) -> Self {
        Self { word, stored_field: field, listed_field: field, direction }
    }
}

const ALERT_ORDERS: [Order; 2] =
    [Order::by("newest", "start_time", "desc"), Order::by("oldest", "start_time", "asc")];
const ANOMALY_ORDERS: [Order; 3] = [
    Order::by("newest", "data_start_time", "desc"),
    Order::by("oldest", "data_start_time", "asc"),
    Order { listed_field: "grade", ..Order::by("grade", "anomaly_grade", "desc") },
];

impl Subject {
    /// Returns its filters, apart from `since`, `until` and `sort`, which both lists have.
    pub fn fields(self) -> &'static [Field] {
        match self {
            Self::Alerts => &[MONITOR, SEARCH, STATE, SEVERITY],
            Self::Anomalies => &[DETECTOR, GRADE, FOUND_BY],
        }
    }

    /// Returns the values of `sort`, the default first.
    pub fn sorts(self) -> Vec<&'static str> {
        self.orders().iter().map(|order| order.word).collect()
    }

    fn orders(self) -> &'static [Order] {
        match self {
            Self::Alerts => &ALERT_ORDERS,
            Self::Anomalies => &ANOMALY_ORDERS,
        }
    }
}

/// Which alerts or anomalies someone wants, and in what order.
#[derive(Clone)]
pub struct Filter {
    pub subject: Subject,
    pub window: Window,
    pub(super) order: Order,
    /// The keys are the tool's parameters.
    values: Parameters,
    voice: Voice,
}

impl Filter {
    /// Returns a filter by time alone.
    pub fn during(subject: Subject, window: Window) -> Self {
        Self { subject, window, order: subject.orders()[0], values: Parameters::new(), voice: Voice::Form }
    }

    /// Narrows it to one monitor or detector, by its name or ID.
    pub fn of_source(mut self, source: &str) -> Self {
        let field = if self.subject == Subject::Alerts { MONITOR } else { DETECTOR };
        self.values.insert(field.parameter.to_owned(), source.to_owned());
        self
    }

    /// `given` returns what was typed for a field, by the field's name.
    pub fn read<'a>(subject: Subject, voice: Voice, given: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let given = |name: &str| given(name).map(str::trim).filter(|text| !text.is_empty());
        let window = Window::read(given("since"), given("until"), voice)?;
        let mut filter = Self { voice, ..Self::during(subject, window) };
        for field in subject.fields() {
            let Some(text) = given(field.name) else { continue };
            let value = if field.choices.is_empty() {
                text
            } else {
                let words: Vec<_> = field.choices.iter().map(|(word, _)| *word).collect();
                field.choices[chosen(voice.pick(field.label, field.flag), text, &words)?].1
            };
            if !matches!(value, "" | "ALL") || field.choices.is_empty() {
                filter.values.insert(field.parameter.to_owned(), value.to_owned());
            }
        }
        if let Some(text) = given("sort") {
            filter.order = subject.orders()[chosen(voice.pick("Sort", "--sort"), text, &subject.sorts())?];
        }
        Ok(filter)
    }

    /// Whether anything but the order was asked for.
    pub fn narrows(&self) -> bool {
        !self.values.is_empty() || self.window.since.is_some() || self.window.until.is_some()
    }

    /// Returns a tool's message with the names that the person knows its parameters by.
    pub fn reworded(&self, message: &str) -> String {
        let name = |field: &Field| (field.parameter, self.voice.pick(field.label, field.flag));
        reworded(message, &Vec::from_iter(self.subject.fields().iter().map(name)))
    }

    pub(super) fn parameters(&self) -> Parameters {
        let (start, end) = match self.subject {
            Subject::Alerts => ("startTime", "endTime"),
            Subject::Anomalies => ("dataStartTime", "dataEndTime"),
        };
        let mut parameters = self.values.clone();
        for (name, millis) in [(start, self.window.since), (end, self.window.until)] {
            if let Some(millis) = millis {
                parameters.insert(name.to_owned(), Time::at(millis).to_string());
            }
        }
        parameters.insert("sortString".to_owned(), self.order.stored_field.to_owned());
        parameters.insert("sortOrder".to_owned(), self.order.direction.to_owned());
        parameters
    }

    /// Returns the same question for the cluster to sum up.
    pub fn alert_query(&self) -> AlertQuery {
        AlertQuery {
            state: self.choice(&STATE),
            severity: self.choice(&SEVERITY),
            monitor: self.values.get(MONITOR.parameter).cloned(),
            text: self.values.get(SEARCH.parameter).cloned(),
            from: self.window.since,
            until: self.window.until,
            ..AlertQuery::new(NEWEST_FIRST, NO_ROWS)
        }
    }

    pub fn anomaly_query(&self) -> AnomalyQuery {
        AnomalyQuery {
            detector: self.values.get(DETECTOR.parameter).cloned(),
            real_time: self.choice(&FOUND_BY).map(|value| value == "true"),
            min_grade: self.values.get(GRADE.parameter).and_then(|text| text.parse().ok()).unwrap_or(0.0),
            from: self.window.since,
            until: self.window.until,
            ..AnomalyQuery::new(WORST_FIRST, NO_ROWS)
        }
    }

    fn choice(&self, field: &Field) -> Option<&'static str> {
        let value = self.values.get(field.parameter)?;
        field.choices.iter().map(|(_, choice)| *choice).find(|choice| choice == value)
    }
}

/// Returns the position of `text` among `words`, whatever its letter case.
fn chosen(name: &str, text: &str, words: &[&str]) -> Result<usize> {
    let spelling = text.trim_end_matches(".0").replace([' ', '_'], "-");
    let position = words.iter().position(|word| word.eq_ignore_ascii_case(&spelling));
    position.ok_or_else(|| invalid(name, text, &format!("expected one of {}", words.join(", "))))
}
