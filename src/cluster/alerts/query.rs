//! Which alerts are wanted, as a filter.

use crate::cluster::clause::{Clause, phrase};
use crate::cluster::name_words::{or_inside, widened};
use crate::cluster::search::{Page, Sort};

const TEXT_FIELDS: &[&str] = &["monitor_name", "trigger_name"];
const WHOLE_NAMES: &[&str] = &["monitor_name.keyword", "trigger_name.keyword", "workflow_name"];
const NAME_FIELDS: [&str; 5] =
    ["monitor_name.keyword", "trigger_name.keyword", "workflow_name", "monitor_id", "workflow_id"];

#[derive(Debug, Clone)]
pub struct AlertQuery {
    /// `None` is every state but `AUDIT`.
    pub state: Option<&'static str>,
    pub severity: Option<&'static str>,
    pub alert_ids: Vec<String>,
    /// This is a monitor's ID or its name.
    pub monitor: Option<String>,
    pub monitor_ids: Vec<String>,
    pub workflow_ids: Vec<String>,
    /// Leaves out the alerts that monitors raised inside a workflow.
    pub outside_workflows: bool,
    pub with_error: bool,
    pub text: Option<String>,
    /// An alert matches if it was open at some moment in this range, in epoch milliseconds.
    pub from: Option<i64>,
    pub until: Option<i64>,
    /// These indexes are searched in place of the plugin's own. They are already escaped.
    pub indexes: Option<String>,
    pub sort: Sort,
    /// The alerts that are sorted ahead of this time are left out.
    pub sort_start: Option<i64>,
    pub page: Page,
    pub counted: bool,
}

/// How the ambiguous parts of a query are being read.
#[derive(Debug, Clone, Default)]
pub struct Interpretation {
    pub text_as_words: bool,
    /// Whether a word has to be one that the cluster's analyser cut out of a name.
    pub whole_words_only: bool,
    /// When `monitor` is read as a name, these are the monitors that have that name now.
    pub monitors_so_named: Option<Vec<String>>,
}

/// Whether text such as `prod: disk usage` would be read as a search of a field that no alert has.
pub(super) fn names_unknown_field(text: &str) -> bool {
    let mut outside_quotes = text.split('"').step_by(2);
    outside_quotes.any(|part| {
        part.rsplit(':').skip(1).any(|before| {
            let word = before
                .trim_end()
                .rsplit([' ', '(', '+', '!'])
                .next()
                .unwrap_or_default()
                .trim_start_matches('-');
            let is_field = word.contains(['_', '*']) || ["state", "severity"].contains(&word);
            word.starts_with(char::is_alphabetic) && !word.ends_with('\\') && !is_field
        })
    })
}

impl AlertQuery {
    /// Asks for every alert that is not an `AUDIT`.
    pub fn new(sort: Sort, page: Page) -> Self {
        Self {
            state: None,
            severity: None,
            alert_ids: Vec::new(),
            monitor: None,
            monitor_ids: Vec::new(),
            workflow_ids: Vec::new(),
            outside_workflows: false,
            with_error: false,
            text: None,
            from: None,
            until: None,
            indexes: None,
            sort,
            sort_start: None,
            page,
            counted: false,
        }
    }

    pub(super) fn state_filter(&self) -> Clause {
        self.state.map_or_else(|| Clause::is("state", "AUDIT").negated(), |state| Clause::is("state", state))
    }

    /// Returns every filter but the one on the state.
    pub(super) fn filters(&self, meaning: &Interpretation) -> Vec<Clause> {
        let mut filters = Vec::new();
        for (field, ids) in
            [("_id", &self.alert_ids), ("monitor_id", &self.monitor_ids), ("workflow_id", &self.workflow_ids)]
        {
            if !ids.is_empty() {
                filters.push(Clause::OneOf(field, ids.clone()));
            }
        }
        if let Some(severity) = self.severity {
            filters.push(Clause::is("severity", severity));
        }
        if let Some(monitor) = &self.monitor {
            filters.push(of_monitor(monitor, meaning));
        }
        if self.outside_workflows {
            filters.push(Clause::Any(vec![
                Clause::is("workflow_id", ""),
                Clause::Exists("workflow_id").negated(),
            ]));
        }
        if self.with_error {
            filters.push(Clause::Exists("error_message"));
        }
        if let Some(until) = self.until {
            filters.push(Clause::Until("start_time", until));
        }
        if let Some(from) = self.from {
            filters.push(open_at_or_after(from));
        }
        if let Some(start) = self.sort_start {
            let field = self.sort.field;
            let ahead = if self.sort.descending {
                Clause::From(field, start + 1)
            } else {
                Clause::Until(field, start - 1)
            };
            filters.push(ahead.negated());
        }
        if let Some(text) = &self.text {
            filters.push(matching(text, meaning));
        }
        filters
    }
}

/// An alert keeps the name that its monitor had when it fired, so a name is looked up both ways.
/// A workflow's own alerts have no monitor, and go by the workflow's name or ID.
fn of_monitor(monitor: &str, meaning: &Interpretation) -> Clause {
    let Some(ids) = &meaning.monitors_so_named else { return Clause::is("monitor_id", monitor) };
    let ids = ids.iter().cloned().chain([monitor.to_owned()]).collect();
    let of_workflow =
        Clause::Any(vec![Clause::is("workflow_name", monitor), Clause::is("workflow_id", monitor)]);
    Clause::Any(vec![
        Clause::OneOf("monitor_id", ids),
        Clause::is("monitor_name.keyword", monitor),
        Clause::All(vec![Clause::is("monitor_id", ""), of_workflow]),
    ])
}

/// `DELETED` and `AUDIT` alerts never get an end time. They count as open until last heard from.
fn open_at_or_after(time: i64) -> Clause {
    let over = Clause::OneOf("state", vec!["DELETED".to_owned(), "AUDIT".to_owned()]);
    let heard_from = [Clause::From("start_time", time), Clause::From("last_notification_time", time)];
    let still_open = Clause::Any([over.negated()].into_iter().chain(heard_from).collect());
    Clause::Any(vec![
        Clause::From("end_time", time),
        Clause::All(vec![Clause::Exists("end_time").negated(), still_open]),
    ])
}

/// A pasted name or ID always finds its alerts, even one such as `db: disk` that is also a valid query.
fn matching(text: &str, meaning: &Interpretation) -> Clause {
    let words = text.split_whitespace();
    let query = match (meaning.text_as_words, meaning.whole_words_only) {
        (true, true) => Vec::from_iter(words.map(phrase)).join(" "),
        (true, false) => {
            Vec::from_iter(words.map(|word| or_inside(&phrase(word), word, WHOLE_NAMES))).join(" ")
        }
        (false, true) => text.to_owned(),
        (false, false) => widened(text, WHOLE_NAMES),
    };
    let names = NAME_FIELDS.map(|field| Clause::is(field, text));
    Clause::Any([Clause::Query(TEXT_FIELDS, query)].into_iter().chain(names).collect())
}
