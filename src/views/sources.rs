//! Monitors and detectors by the indexes that they read, which ties their results to logs and to findings.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::listing::Subject;
use crate::cluster::{Request, Session};
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::glob;
use crate::triage::facts::indexes::{ALL_NAMES, Names};

/// A monitor, a workflow or a detector.
pub struct Source {
    pub id: String,
    pub name: String,
    /// These are names, aliases or patterns. A workflow has those of its monitors.
    pub indexes: Vec<String>,
    pub time_field: Option<String>,
}

/// Returns every source of alerts, or of anomalies, that the caller can see, and why there may be others.
async fn list(session: &Session, subject: Subject) -> Result<(Vec<Source>, Notes)> {
    let hiding = |notes: &Notes| Notes::from_iter(notes.gaps().filter(|gap| gap.may_hide_results()).cloned());
    let mut sources = Vec::new();
    if subject == Subject::Anomalies {
        let detectors = session.detectors(false).await?;
        for detector in detectors.items {
            let (id, name, indexes) = (detector.id, detector.name, detector.indices);
            sources.push(Source { id, name, indexes, time_field: detector.time_field });
        }
        return Ok((sources, hiding(&detectors.notes)));
    }
    let (monitors, workflows) = tokio::try_join!(session.monitors(), session.workflows())?;
    for workflow in workflows.items {
        let members = monitors.items.iter().filter(|monitor| workflow.members.contains(&monitor.id));
        let indexes: IndexSet<_> = members.flat_map(|monitor| monitor.indices.clone()).collect();
        let indexes = Vec::from_iter(indexes);
        sources.push(Source { id: workflow.id, name: workflow.name, indexes, time_field: None });
    }
    for monitor in monitors.items {
        let time_field = scheduled_range_field(&monitor.logic["inputs"]).cloned();
        sources.push(Source { id: monitor.id, name: monitor.name, indexes: monitor.indices, time_field });
    }
    let mut notes = hiding(&monitors.notes);
    notes.append(hiding(&workflows.notes));
    Ok((sources, notes))
}

/// Returns the field by which a monitor's query picks the documents of its latest period.
fn scheduled_range_field(query: &Value) -> Option<&String> {
    for (field, bounds) in query["range"].as_object().into_iter().flatten() {
        let mut bounds =
            bounds.as_object().into_iter().flat_map(|bounds| bounds.values()).filter_map(Value::as_str);
        if bounds.any(|bound| bound.starts_with("now") || bound.starts_with("{{period_")) {
            return Some(field);
        }
    }
    match query {
        Value::Object(members) => members.values().find_map(scheduled_range_field),
        Value::Array(items) => items.iter().find_map(scheduled_range_field),
        _ => None,
    }
}

/// Returns the source that has this ID, or else this name. Fails unless it reads an index.
pub async fn with_indexes(session: &Session, subject: Subject, wanted: &str) -> Result<Source> {
    let noun = subject.source_field();
    let (mut sources, notes) = list(session, subject).await?;
    let by_id = sources.iter().position(|source| source.id == wanted);
    let Some(position) = by_id.or_else(|| sources.iter().position(|source| source.name == wanted)) else {
        return Err(Error::not_found(format!(
            "The {noun} [{}] has been deleted or is not yours to see, so its index is not known.",
            excerpt(wanted)
        ))
        .after_notes(notes.sentences()));
    };
    let source = sources.swap_remove(position);
    if source.indexes.is_empty() {
        return Err(Error::invalid(format!("The {noun} [{}] searches no index.", source.name)));
    }
    Ok(source)
}

/// Returns the IDs of the sources that are among a finding's subjects, or that read an index which
/// is one of them or which one of them reads.
pub async fn related(session: &Session, subjects: &IndexSet<String>) -> (BTreeSet<String>, Notes) {
    let (monitors, detectors, names) = tokio::join!(
        list(session, Subject::Alerts),
        list(session, Subject::Anomalies),
        session.fetch::<Names>(Request::get(ALL_NAMES)),
    );
    let mut notes = Notes::default();
    let mut sources = Vec::new();
    for listed in [monitors, detectors] {
        match listed {
            Ok((listed, more_notes)) => {
                sources.extend(listed);
                notes.append(more_notes);
            }
            Err(error) => notes.gap(Gap::Unread(error)),
        }
    }
    let names = names.unwrap_or_else(|error| {
        notes.gap(Gap::Unchecked(format!("Aliases and data streams were not followed: {error}")));
        Names::default()
    });

    let is_subject = |source: &Source| subjects.contains(&source.name) || subjects.contains(&source.id);
    let mut patterns: BTreeSet<_> = subjects.iter().collect();
    patterns.extend(sources.iter().filter(|source| is_subject(source)).flat_map(|source| &source.indexes));
    let indexes: BTreeSet<_> = patterns.iter().flat_map(|pattern| names.resolve(pattern)).collect();
    let overlaps = |read: &String| {
        patterns.iter().any(|pattern| glob::matches(read, pattern) || glob::matches(pattern, read))
            || !names.resolve(read).is_disjoint(&indexes)
    };
    let related = sources.iter().filter(|source| is_subject(source) || source.indexes.iter().any(overlaps));
    (related.map(|source| source.id.clone()).collect(), notes)
}
