//! Finds the traces whose log patterns are like those of no trace in the baseline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::comparison::MOST_LINES;
use super::fields::TEXT_TYPES;
use super::mining;
use super::ranges::{Ranges, Side};
use super::sample::{Sample, text_at};
use super::strata::THRESHOLD;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::core::work::{self, Stop};

/// Two traces count as alike when the cosine of their vectors is above this.
const ALIKE: f64 = 0.5;
/// A pattern that the baseline never had gains this much weight, which puts it above any other.
const NOVELTY: f64 = 0.5;
/// No more different traces than this are compared, because the work is quadratic in their number.
const MOST_TRACES: usize = 1000;

/// One trace for each kind, the commonest kind first.
pub struct TraceKinds {
    /// These are of the selection, and are like none of `usual`.
    pub exceptional: Vec<Trace>,
    /// These are of the baseline. There are none if the selection has no traces.
    pub usual: Vec<Trace>,
}

#[derive(Clone)]
pub struct Trace {
    pub id: String,
    /// They are in the order of their first use.
    pub patterns: IndexSet<String>,
}

struct Line {
    trace: String,
    text: String,
}

/// The weight of each pattern.
type Vector<'a> = BTreeMap<&'a str, f64>;

pub async fn compare(ranges: &Ranges<'_>, field: &str, trace_field: &str) -> Result<(TraceKinds, Notes)> {
    ranges.fields.require("logFieldName", field, TEXT_TYPES)?;
    let Some(id_field) = ranges.fields.countable(trace_field) else {
        let problem = format!("the index has no such keyword field. {}", ranges.fields.suggest(trace_field));
        return Err(Error::bad_parameter("traceFieldName", trace_field, problem));
    };
    let read = |side| read_traces(ranges, side, field, &id_field.counted_as);
    let ((selection, selection_notes), (baseline, baseline_notes)) =
        tokio::try_join!(read(Side::Selection), read(Side::Baseline))?;
    let total = |side| if side == Side::Selection { selection.len() as u64 } else { baseline.len() as u64 };
    let mut notes = ranges.account_for(total, &[field, trace_field]).await?;
    notes.append(selection_notes);
    notes.append(baseline_notes);
    work::run(move |stop| Ok((kinds(&selection, &baseline, &mut notes, stop)?, notes))).await
}

/// Returns one range's lines in order of time. Where there are too many, traces are sampled and
/// not lines, because half a trace would look exceptional.
async fn read_traces(
    ranges: &Ranges<'_>,
    side: Side,
    field: &str,
    id_field: &str,
) -> Result<(Vec<Line>, Notes)> {
    let stored_text = ranges.fields.name_in_documents(field);
    let stored_id = ranges.fields.name_in_documents(id_field);
    let query = |among: &Value| json!({"bool": {"filter": [ranges.query(side), among]}});
    let read = |among: &Value| {
        let body = json!({"query": query(among), "sort": [{&ranges.time_field: "asc"}], "_source": [stored_text, stored_id]});
        Sample::draw(&ranges.source, body, MOST_LINES)
    };
    let traced = json!({"exists": {"field": id_field}});
    let mut sample = read(&traced).await?;
    let mut notes = sample.notes.clone();
    if sample.is_partial() {
        let total = sample.total;
        let drawn = Sample::draw(
            &ranges.source,
            json!({"query": query(&traced), "_source": [stored_id]}),
            MOST_TRACES,
        )
        .await?;
        let mut ids = Vec::from_iter(IndexSet::<String>::from_iter(drawn.texts(stored_id)));
        loop {
            sample = read(&json!({"terms": {id_field: ids}})).await?;
            if !sample.is_partial() || ids.len() <= 1 {
                break;
            }
            ids = ids.into_iter().step_by(sample.weight().ceil().max(2.0) as usize).collect();
        }
        notes.gap(Gap::Capped(format!(
            "Only a random sample of {} traces was read: {} of the {total} lines in the {} range. Rare kinds of trace may be missing.",
            ids.len(),
            sample.documents.len(),
            side.name()
        )));
    }
    let line =
        |document| Some(Line { trace: text_at(document, stored_id)?, text: text_at(document, stored_text)? });
    Ok((sample.documents.iter().filter_map(line).collect(), notes))
}

fn kinds(selection: &[Line], baseline: &[Line], notes: &mut Notes, stop: &Stop) -> Result<TraceKinds> {
    if selection.is_empty() {
        return Ok(TraceKinds { exceptional: Vec::new(), usual: Vec::new() });
    }
    let groups =
        mining::group(selection.iter().chain(baseline).map(|line| line.text.as_str()), THRESHOLD, stop)?;
    let mut patterns = vec![""; selection.len() + baseline.len()];
    for group in &groups {
        for line in &group.lines {
            patterns[*line] = &group.pattern;
        }
    }
    let (selection_patterns, baseline_patterns) = patterns.split_at(selection.len());
    let selection = traces(selection, selection_patterns);
    let baseline = traces(baseline, baseline_patterns);

    let baseline_weights = weights(&baseline);
    let mut selection_weights = weights(&selection);
    for (pattern, weight) in &mut selection_weights {
        if !baseline_weights.contains_key(pattern) {
            *weight += NOVELTY;
        }
    }
    let usual = representatives(&baseline, &baseline_weights, notes, stop)?;
    let mut exceptional = Vec::new();
    for (trace, vector) in representatives(&selection, &selection_weights, notes, stop)? {
        stop.check()?;
        if usual.iter().all(|(_, known)| cosine(&vector, known) <= ALIKE) {
            exceptional.push(trace.clone());
        }
    }
    Ok(TraceKinds { exceptional, usual: usual.into_iter().map(|(trace, _)| trace.clone()).collect() })
}

fn traces(lines: &[Line], patterns: &[&str]) -> Vec<Trace> {
    let mut by_id: IndexMap<&str, IndexSet<String>> = IndexMap::new();
    for (line, pattern) in lines.iter().zip(patterns) {
        by_id.entry(&line.trace).or_default().insert((*pattern).to_owned());
    }
    by_id.into_iter().map(|(id, patterns)| Trace { id: id.to_owned(), patterns }).collect()
}

/// The fewer traces hold a pattern, the more it says about those that do.
fn weights(traces: &[Trace]) -> Vector<'_> {
    let mut holders = Vector::new();
    for pattern in traces.iter().flat_map(|trace| &trace.patterns) {
        *holders.entry(pattern).or_default() += 1.0;
    }
    holders
        .into_iter()
        .map(|(pattern, holders)| (pattern, 0.5 / (1.0 + holders / traces.len() as f64)))
        .collect()
}

fn cosine(a: &Vector, b: &Vector) -> f64 {
    let length = |vector: &Vector| vector.values().map(|weight| weight * weight).sum::<f64>().sqrt();
    let product: f64 = a.iter().filter_map(|(pattern, weight)| Some(weight * b.get(pattern)?)).sum();
    product / (length(a) * length(b))
}

/// Returns the commonest trace of each cluster. A trace joins a cluster only if it is like all its members.
fn representatives<'a>(
    traces: &'a [Trace],
    weights: &Vector<'a>,
    notes: &mut Notes,
    stop: &Stop,
) -> Result<Vec<(&'a Trace, Vector<'a>)>> {
    let mut different: IndexMap<BTreeSet<&str>, (&Trace, usize)> = IndexMap::new();
    for trace in traces {
        let (_, count) =
            different.entry(trace.patterns.iter().map(String::as_str).collect()).or_insert((trace, 0));
        *count += 1;
    }
    different.sort_by_cached_key(|_, (_, count)| Reverse(*count));
    if different.len() > MOST_TRACES {
        let count = different.len();
        notes.gap(Gap::Capped(format!(
            "Only the {MOST_TRACES} commonest of {count} different traces were compared."
        )));
    }
    let mut clusters: Vec<Vec<(&Trace, Vector)>> = Vec::new();
    for (patterns, (trace, _)) in different.into_iter().take(MOST_TRACES) {
        stop.check()?;
        let vector: Vector =
            patterns.into_iter().filter_map(|pattern| Some((pattern, *weights.get(pattern)?))).collect();
        match clusters
            .iter_mut()
            .find(|members| members.iter().all(|(_, member)| cosine(&vector, member) > ALIKE))
        {
            Some(members) => members.push((trace, vector)),
            None => clusters.push(vec![(trace, vector)]),
        }
    }
    Ok(clusters.into_iter().filter_map(|members| members.into_iter().next()).collect())
}
