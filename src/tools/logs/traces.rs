//! Finds the traces whose sequence of log patterns is like none in the baseline.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::analysis::{MOST_LINES, THRESHOLD};
use super::lines::{Sample, text_at};
use super::ranges::Ranges;
use super::{Analysed, in_background, mining};
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::tools::output::Output;

/// Traces count as alike above this cosine.
const ALIKE: f64 = 0.5;
/// Comparing is quadratic in the number of different traces.
const MOST_SHAPES: usize = 1000;
const LISTED: usize = 20;

/// A trace's ID and a line's text, in order of time.
type Lines = Vec<(String, String)>;
/// A trace's ID and its patterns, in the order of their first use.
type Trace<'a> = (&'a str, IndexSet<&'a str>);
type Vector<'a> = BTreeMap<&'a str, f64>;

pub async fn compare(ranges: &Ranges<'_>, field: &str, trace_field: &str) -> Result<Output> {
    let fetch = |(range, query)| whole_traces(ranges, range, query, field, trace_field);
    let (sides, said): (Vec<_>, Vec<_>) =
        try_join_all(ranges.queries().into_iter().map(fetch)).await?.into_iter().unzip();
    let (data, limits) = in_background(move || exceptional(&sides)).await?;
    Ok(Analysed::output(data, [said.concat(), limits].concat(), Notes::default()))
}

/// Where there are too many lines, traces are sampled and not lines, because half a trace looks odd.
async fn whole_traces(
    ranges: &Ranges<'_>,
    range: &str,
    query: Value,
    field: &str,
    trace_field: &str,
) -> Result<(Lines, Vec<String>)> {
    let no_field =
        || Error::bad_parameter("traceFieldName", trace_field, "the index has no such keyword field");
    let id_field = ranges.countable(trace_field).ok_or_else(no_field)?.counted_as;
    let traced = json!({"exists": {"field": id_field}});
    let read = |among: Value| {
        let body = json!({"query": {"bool": {"filter": [query, among]}}, "sort": [{&ranges.time_field: "asc"}], "_source": [field, trace_field]});
        Sample::draw(ranges.cluster, &ranges.target, body, MOST_LINES)
    };
    let mut sample = read(traced.clone()).await?;
    let (total, mut caveats) = (sample.total, sample.notes.sentences());
    if sample.is_partial() {
        let body = json!({"query": {"bool": {"filter": [query, traced]}}, "_source": [trace_field]});
        let mut ids = Vec::from_iter(IndexSet::<String>::from_iter(
            Sample::draw(ranges.cluster, &ranges.target, body, MOST_SHAPES).await?.texts(trace_field),
        ));
        loop {
            sample = read(json!({"terms": {&id_field: ids}})).await?;
            if !sample.is_partial() || ids.len() <= 1 {
                break;
            }
            ids = ids.into_iter().step_by(sample.weight().ceil() as usize).collect();
        }
        caveats.push(format!(
            "Only a random sample of {} traces was read: {} of the {total} lines in the {range} range.",
            ids.len(),
            sample.documents.len()
        ));
    }
    caveats.extend((total == 0).then(|| format!("The {range} range has no lines with a trace.")));
    let lines =
        sample.documents.iter().filter_map(|line| text_at(line, trace_field).zip(text_at(line, field)));
    Ok((lines.collect(), caveats))
}

/// `sides` holds the selection, then the baseline.
fn exceptional(sides: &[Lines]) -> (Value, Vec<String>) {
    let patterns =
        mining::collapsed_patterns(sides.iter().flatten().map(|(_, text)| text.as_str()), THRESHOLD);
    let mut patterns = patterns.iter();
    let [selection, baseline] = [0, 1].map(|side| {
        let mut traces: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
        sides
            .get(side)
            .into_iter()
            .flatten()
            .zip(&mut patterns)
            .for_each(|((id, _), pattern)| _ = traces.entry(id).or_default().insert(pattern));
        Vec::from_iter(traces)
    });
    let (mut limits, weights) = (Vec::new(), [weights(&selection), weights(&baseline)]);
    let usual = representatives(&baseline, &weights[1], &mut limits);
    // A pattern that the baseline never had weighs more than any other.
    let with_novelty = weights[0].iter().map(|(pattern, weight)| {
        (*pattern, weight + if weights[1].contains_key(pattern) { 0.0 } else { 0.5 })
    });
    let mut unusual = representatives(&selection, &with_novelty.collect(), &mut limits);
    unusual.retain(|(_, vector)| usual.iter().all(|(_, known)| cosine(vector, known) <= ALIKE));

    let [unusual, usual] =
        [unusual, usual].map(|kinds| {
            limits.extend((kinds.len() > LISTED).then(|| {
                format!("Only the {LISTED} commonest of {} kinds of trace are listed.", kinds.len())
            }));
            let sequence = |((id, patterns), _): &(&Trace, _)| {
                ((*id).to_owned(), Vec::from_iter(patterns.iter().copied()).join(" -> "))
            };
            kinds.iter().take(if selection.is_empty() { 0 } else { LISTED }).map(sequence).collect::<Value>()
        });
    (json!({"EXCEPTIONAL": unusual, "BASE": usual}), limits)
}

/// The fewer traces hold a pattern, the more it says about those that do.
fn weights<'a>(traces: &[Trace<'a>]) -> Vector<'a> {
    let mut holders = Vector::new();
    traces
        .iter()
        .flat_map(|(_, patterns)| patterns)
        .for_each(|pattern| *holders.entry(pattern).or_default() += 1.0);
    holders
        .into_iter()
        .map(|(pattern, holders)| (pattern, 0.5 / (1.0 + holders / traces.len() as f64)))
        .collect()
}

fn cosine(a: &Vector, b: &Vector) -> f64 {
    let length = |vector: &Vector| vector.values().map(|weight| weight * weight).sum::<f64>().sqrt();
    a.iter().filter_map(|(pattern, weight)| Some(weight * b.get(pattern)?)).sum::<f64>()
        / (length(a) * length(b))
}

/// The commonest trace of each cluster. A trace joins a cluster only if it is like all its members.
fn representatives<'t, 'a>(
    traces: &'t [Trace<'a>],
    weights: &Vector<'a>,
    limits: &mut Vec<String>,
) -> Vec<(&'t Trace<'a>, Vector<'a>)> {
    let mut shapes: IndexMap<BTreeSet<&str>, (&Trace, usize)> = IndexMap::new();
    traces
        .iter()
        .for_each(|trace| shapes.entry(trace.1.iter().copied().collect()).or_insert((trace, 0)).1 += 1);
    shapes.sort_by(|_, a, _, b| b.1.cmp(&a.1));
    limits.extend((shapes.len() > MOST_SHAPES).then(|| {
        format!("Only the {MOST_SHAPES} commonest of {} different traces were compared.", shapes.len())
    }));
    let mut clusters: Vec<Vec<(&Trace, Vector)>> = Vec::new();
    for (patterns, (trace, _)) in shapes.into_iter().take(MOST_SHAPES) {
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
    clusters.into_iter().filter_map(|members| members.into_iter().next()).collect()
}
