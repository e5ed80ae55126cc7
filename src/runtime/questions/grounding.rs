//! Decides which summaries to call for a small model, and with what. Such a model makes up filters and
//! leaves others out, so an argument stands only if the question's words and the cluster's names bear it out.

use futures_util::future::join_all;
use serde_json::{Map, Value};

use super::amounts;
use super::conditions::Conditions;
use super::names;
use super::question::{Part, Question, Span, split};
use crate::cluster::Session;
use crate::core::error::{Code, Error};
use crate::expr::parameters::Parameters;
use crate::tools::Topic::{self, *};
use crate::tools::{IndexValues, every_alert, searchable_names};
use crate::triage::facts::plugins::alerting::source_of;

/// If a question names no index, its words are looked for in at most this many.
const MOST_INDEXES_TRIED: usize = 8;
const MOST_NAMES: usize = 3;
const ALERT_STATES: [(Topic, &str); 5] = [
    (Active, "active"),
    (Acknowledged, "acknowledged"),
    (Completed, "completed"),
    (Failure, "error"),
    (Deleted, "deleted"),
];

pub struct SummaryTool {
    /// The name that a model sees.
    pub name: &'static str,
    pub tool_type: &'static str,
    /// Every statement of the tool is about these.
    pub subjects: &'static [Topic],
    /// A question that mentions one of these may be for this tool, whichever the model picked.
    called_for_by: &'static [Topic],
    /// Whether it counts things, so that a word which narrows them must not be passed over.
    pub has_filters: bool,
}

const fn summary(
    name: &'static str,
    tool_type: &'static str,
    subjects: &'static [Topic],
    called_for_by: &'static [Topic],
    has_filters: bool,
) -> SummaryTool {
    SummaryTool { name, tool_type, subjects, called_for_by, has_filters }
}

pub const SUMMARIES: [SummaryTool; 8] = [
    summary(
        "diagnose_cluster",
        "ProblemSummaryTool",
        &[],
        &[Health, Problem, Why, Fix, Failure, State, Write, Block, Unassigned, Red, Yellow, Green],
        false,
    ),
    summary(
        "get_nodes",
        "NodeSummaryTool",
        &[],
        &[Node, Cluster, Version, Java, Heap, Cpu, Disk, Manager, Role, Uptime, Shard, Unassigned],
        false,
    ),
    summary(
        "count_alerts",
        "AlertSummaryTool",
        &[Alert, Fired, Monitor],
        &[Alert, Fired, Active, Acknowledged, Severity],
        true,
    ),
    summary("get_anomalies", "AnomalySummaryTool", &[Anomaly, Detector], &[Anomaly, Grade], true),
    summary("get_monitors", "MonitorSummaryTool", &[Monitor], &[Monitor], false),
    summary("get_detectors", "DetectorSummaryTool", &[Detector], &[Detector], false),
    summary("get_index", "IndexSummaryTool", &[Index], &[Index, Field, Replica], false),
    summary("count_documents", "DocumentSummaryTool", &[Document, Index], &[Document], true),
];

/// One way of taking a question: a tool, with arguments that the question bears out.
#[derive(Clone)]
pub struct Reading {
    pub tool: &'static SummaryTool,
    pub arguments: Map<String, Value>,
    /// The words that the arguments come from.
    pub used: Vec<Span>,
    pub is_picked: bool,
    pub remarks: Vec<String>,
    /// Why the question's words could not be matched against the cluster. The tool is then not called.
    pub failure: Option<Error>,
}

impl Reading {
    pub fn new(tool: &'static SummaryTool, is_picked: bool) -> Self {
        Self { tool, arguments: Map::new(), used: Vec::new(), is_picked, remarks: Vec::new(), failure: None }
    }

    fn with(mut self, name: &str, found: Option<(impl Into<Value>, Span)>) -> Self {
        if let Some((value, span)) = found {
            self.arguments.insert(name.to_owned(), value.into());
            self.used.push(span);
        }
        self
    }

    fn is_free(&self, position: usize) -> bool {
        self.used.iter().all(|span| !span.contains(&position))
    }

    /// Returns the mentions of a topic that may still become an argument.
    fn free_spans(&self, question: &Question, topic: Topic) -> Vec<Span> {
        let is_open =
            |span: &Span| self.is_free(span.start) && question.words[span.start].part != Part::Aside;
        question.spans(topic).into_iter().filter(is_open).collect()
    }
}

/// The names of what a cluster has. A list that cannot be read is empty: its own tool then fails
/// and says why, or the name is left over as a word that could not be applied.
#[derive(Default)]
pub struct Names {
    pub monitors: Vec<String>,
    pub detectors: Vec<String>,
    pub indexes: Vec<String>,
}

impl Names {
    pub async fn read(session: &Session) -> Self {
        let query = every_alert();
        let (monitors, alerts, detectors, indexes) = tokio::join!(
            session.monitors(),
            session.alert_groups(&query),
            session.detectors(false),
            searchable_names(session)
        );
        let mut names = Self { indexes: indexes.unwrap_or_default(), ..Self::default() };
        names.monitors.extend(monitors.into_iter().flat_map(|found| found.items).map(|monitor| monitor.name));
        // Workflows and deleted monitors are known only by their alerts.
        names
            .monitors
            .extend(alerts.iter().flat_map(|found| &found.items).map(|group| source_of(group).to_owned()));
        names.monitors.sort();
        names.monitors.dedup();
        names
            .detectors
            .extend(detectors.into_iter().flat_map(|found| found.items).map(|detector| detector.name));
        names
    }
}

/// Returns the readings that are worth a call: the model's `picks`, and those that the question's words call for.
pub async fn readings(
    question: &Question,
    picks: &[(String, Parameters)],
    session: &Session,
) -> Vec<Reading> {
    let names = Box::pin(Names::read(session)).await;
    let mut readings = of_cluster_and_plugins(question, picks, &names);
    readings.extend(Box::pin(of_indexes(question, picks, &names, session)).await);
    readings
}

/// Returns the cluster that the question names, if it names one.
pub fn cluster<'a>(question: &Question, clusters: &[&'a str]) -> Option<(&'a str, Span)> {
    clusters.iter().find_map(|name| {
        // A cluster may have an everyday word as its name, such as `us`.
        let is_name = |span: &Span| {
            question.is_about(span.end, &[Cluster])
                || question.words[..span.start].last().is_some_and(|word| word.is_in("on in cluster"))
                || span.clone().all(|position| question.is_unknown(position))
        };
        Some((*name, question.find(&split(name)).into_iter().find(is_name)?))
    })
}

fn blank(tool: &'static SummaryTool, picks: &[(String, Parameters)]) -> Reading {
    Reading::new(tool, picks.iter().any(|(name, _)| name == tool.name))
}

fn is_called_for(reading: &Reading, question: &Question) -> bool {
    reading.is_picked || question.mentions(reading.tool.called_for_by)
}

pub(super) fn of_cluster_and_plugins(
    question: &Question,
    picks: &[(String, Parameters)],
    names: &Names,
) -> Vec<Reading> {
    let [problems, nodes, alerts, anomalies, monitors, detectors, ..] = &SUMMARIES;
    let mut readings = Vec::from_iter([problems, nodes].map(|tool| blank(tool, picks)));
    readings.retain(|reading| is_called_for(reading, question));

    let each_name = |tool, parameter, found: &[(&str, Span)]| {
        let reading = blank(tool, picks);
        if found.is_empty() {
            return Vec::from_iter(is_called_for(&reading, question).then_some(reading));
        }
        found
            .iter()
            .take(MOST_NAMES)
            .map(|found| reading.clone().with(parameter, Some(found.clone())))
            .collect()
    };
    let found = names::mentioned(question, &names.monitors, &[Monitor, Alert]);
    readings
        .extend(each_name(alerts, "monitor", &found).into_iter().map(|reading| of_alerts(reading, question)));
    readings.extend(each_name(monitors, "monitor", &found));
    let found = names::mentioned(question, &names.detectors, &[Detector, Anomaly]);
    readings.extend(
        each_name(anomalies, "detector", &found).into_iter().map(|reading| of_anomalies(reading, question)),
    );
    readings.extend(each_name(detectors, "detector", &found));
    readings
}

fn of_alerts(reading: Reading, question: &Question) -> Reading {
    let mut reading = reading.with("period", amounts::period(question));
    let words = &question.words;
    let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
    let mut is_widened = false;
    for (topic, state) in ALERT_STATES {
        for span in reading.free_spans(question, topic) {
            let mut earlier =
                words[..span.start].iter().rev().take_while(|word| word.clause == words[span.start].clause);
            let negation = question.negation_of(span.start);
            if negation.is_some() {
                unwanted.push(state);
            } else if earlier.any(|word| word.is_in("including include incl counting even")) {
                is_widened = true;
            } else if !wanted.contains(&state) {
                wanted.push(state);
            }
            reading.used.extend(negation);
            reading.used.push(span);
        }
    }
    let is_about_now = !reading.free_spans(question, Now).is_empty() && !question.mentions(&[Total, Each]);
    if is_widened {
        wanted.clear();
    } else if wanted.is_empty() && (unwanted == ["acknowledged"] || (unwanted.is_empty() && is_about_now)) {
        wanted.push("active");
    } else if wanted.is_empty() && !unwanted.is_empty() {
        wanted.extend(
            ALERT_STATES.map(|(_, state)| state).into_iter().filter(|state| !unwanted.contains(state)),
        );
    }
    if !wanted.is_empty() {
        reading.arguments.insert("state".to_owned(), wanted.join(",").into());
        reading.used.extend(reading.free_spans(question, State));
    }

    let mut levels = Vec::new();
    for (position, word) in words.iter().enumerate() {
        if !reading.is_free(position) || word.part == Part::Aside {
            continue;
        }
        if word.is_in("critical") {
            levels.push("1".to_owned());
            reading.used.push(position..position + 1);
        } else if question.is_about(position, &[Severity]) || word.is_in("p") {
            let rest = words
                .iter()
                .enumerate()
                .skip(position + 1)
                .filter(|(_, word)| !word.is_in("or and of is level ="));
            for (at, level) in rest.map_while(|(at, word)| Some((at, amounts::number(word)?))) {
                levels.push(level.to_string());
                reading.used.extend([position..position + 1, at..at + 1]);
            }
        }
    }
    levels.dedup();
    if !levels.is_empty() {
        reading.arguments.insert("severity".to_owned(), levels.join(",").into());
    }
    reading
}

fn of_anomalies(reading: Reading, question: &Question) -> Reading {
    let mut reading = reading.with("period", amounts::period(question));
    let mut bounds = amounts::bounds(question, |position| reading.is_free(position));
    for grade in question.spans(Grade) {
        let mut rest =
            question.words.iter().enumerate().skip(grade.end).filter(|(_, word)| !word.is_in("of is ="));
        if let Some((position, number)) =
            rest.next().and_then(|(position, word)| Some((position, word.number()?)))
            && bounds.iter().all(|bound| bound.position != position)
        {
            bounds.push(amounts::Bound { operator: "", number, position, span: position..position + 1 });
        }
    }
    for bound in bounds.iter().filter(|bound| (0.0..=1.0).contains(&bound.number)) {
        let (least, most) = match bound.operator {
            ">" => (Some(bound.number.next_up()).filter(|_| bound.number > 0.0), None),
            ">=" => (Some(bound.number), None),
            "<" => (None, Some(bound.number.next_down())),
            "<=" => (None, Some(bound.number)),
            _ => (Some(bound.number), Some(bound.number)),
        };
        reading = reading.with("min_grade", least.zip(Some(bound.span.clone())));
        reading = reading.with("max_grade", most.zip(Some(bound.span.clone())));
        reading.used.push(bound.span.clone());
        reading.used.extend(question.spans(Grade));
    }
    reading
}

async fn of_indexes(
    question: &Question,
    picks: &[(String, Parameters)],
    names: &Names,
    session: &Session,
) -> Vec<Reading> {
    let [.., mapping, documents] = &SUMMARIES;
    let (mapping, documents) =
        (blank(mapping, picks), blank(documents, picks).with("period", amounts::period(question)));
    let picked = |parameter: &str| {
        picks.iter().find_map(|(_, arguments)| arguments.get(parameter)).map(String::as_str)
    };

    let mut named = names::mentioned(question, &names.indexes, &[Index]);
    if let Some((typed, span)) =
        pattern(question).filter(|(typed, _)| named.is_empty() || typed.ends_with('*'))
    {
        named.retain(|(_, other)| !span.contains(&other.start));
        named.insert(0, (typed, span));
    }
    named.truncate(MOST_NAMES);
    let mut tried = Vec::from_iter(named.iter().map(|(name, span)| (*name, Some(span.clone()))));
    let mut readings = Vec::new();
    if named.is_empty() {
        let documents = documents.clone().with("index", Some(("all", 0..0)));
        readings.extend(
            [mapping.clone(), documents].into_iter().filter(|reading| is_called_for(reading, question)),
        );
        if !question.mentions(&[Alert, Anomaly, Monitor, Detector]) {
            let are_few = names.indexes.len() <= MOST_INDEXES_TRIED;
            let likely = names.indexes.iter().filter(|name| are_few || picked("index") == Some(name));
            tried.extend(likely.map(|name| (name.as_str(), None)));
            tried.sort_by_key(|(name, _)| picked("index") != Some(name));
        }
    }

    let is_mentioned = |field: &str| !question.naming(field).is_empty();
    let all_values =
        join_all(tried.iter().map(|(name, _)| IndexValues::read(session, name, is_mentioned))).await;
    for ((name, span), values) in tried.into_iter().zip(all_values) {
        let is_named = span.is_some();
        let index = Some((name, span.unwrap_or(0..0)));
        let (mut mapping, mut documents) =
            (mapping.clone().with("index", index.clone()), documents.clone().with("index", index));
        let values = match values {
            Ok(values) => values,
            Err(error) if is_named => {
                // The tool has the better words for an index that is missing.
                documents.failure = Some(error).filter(|error| error.code != Code::IndexMissing);
                readings.extend([mapping, documents]);
                continue;
            }
            Err(_) => continue,
        };
        let is_asked = |field: &&str| question.naming(field).iter().any(|span| mapping.is_free(span.start));
        let fields = Vec::from_iter(values.fields.iter().map(|field| field.name.as_str()).filter(is_asked));
        if !fields.is_empty() {
            mapping.arguments.insert("field".to_owned(), fields.join(",").into());
        }
        readings.extend((is_named || !fields.is_empty()).then_some(mapping));

        let conditions =
            Conditions::read(question, &values, picked("filter").unwrap_or_default(), documents.used);
        let (filter, fields) = (conditions.filter(), conditions.asked_fields());
        // A comparison alone fits any index that has a number, so it does not show which one is meant.
        let is_meant = is_named
            || conditions.has_values()
            || values.fields.iter().any(|field| is_mentioned(&field.name));
        documents.arguments.extend(filter.map(|filter| ("filter".to_owned(), filter.into())));
        if !fields.is_empty() {
            documents.arguments.insert("field".to_owned(), fields.join(",").into());
        }
        if conditions.has_alternatives() {
            documents.failure = Some(Error::invalid(
                "[or] can join only values of one field. Ask about each condition by itself.",
            ));
        }
        (documents.used, documents.remarks) = (conditions.used, conditions.remarks);
        readings.extend(is_meant.then_some(documents));
    }
    readings
}

/// Returns an index as it was typed, if it has a wildcard or is called an index, whether or not it exists.
fn pattern(question: &Question) -> Option<(&str, Span)> {
    let mut end = 0;
    for piece in question.text.split_inclusive(char::is_whitespace) {
        let start = end;
        end += piece.len();
        let name = piece.trim().trim_matches(['?', ',', '"', '\'', '`', '(', ')']).trim_end_matches('.');
        let first_from = |byte: usize| question.words.partition_point(|word| word.bytes.start < byte);
        let span = first_from(start)..first_from(end);
        let is = |position: Option<usize>, list| {
            position.and_then(|at| question.words.get(at)).is_some_and(|word| word.is_in(list))
        };
        let is_called_an_index = is(Some(span.end), "index")
            && is(span.start.checked_sub(1), "the in")
            && question.is_unknown(span.start);
        if !span.is_empty() && (name.ends_with('*') || is_called_an_index) {
            return Some((name, span));
        }
    }
    None
}
