//! The commonest patterns among the lines that a search finds.

use serde_json::{Map, Value, json};

use super::emptiness::FilterCheck;
use super::fields::Fields;
use super::mining;
use super::query_fields::query_fields;
use super::sample::Sample;
use super::source::Source;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::work;

pub struct PatternQuestion {
    /// This search body picks the lines.
    pub search: Map<String, Value>,
    /// Without it, the field that holds the most text is read.
    pub field: Option<String>,
    pub most_lines: usize,
    pub threshold: usize,
}

#[derive(Default)]
pub struct Patterns {
    /// The commonest comes first.
    pub groups: Vec<PatternLines>,
    pub sampling: Option<Sampling>,
}

pub struct PatternLines {
    pub pattern: String,
    pub lines: Vec<String>,
}

/// How the lines were chosen, when not all were read.
pub struct Sampling {
    pub description: String,
    /// Each line that was read stands for this many.
    pub weight: f64,
}

pub async fn find(source: &Source<'_>, question: PatternQuestion) -> Result<(Patterns, Notes)> {
    let mut body = Value::from(question.search);
    if let Some(field) = &question.field {
        body["_source"] = json!([field]);
    }
    let sample = Sample::draw(source, body.clone(), question.most_lines).await?;
    let mut notes = sample.notes.clone();
    notes.append(account_for_query(source, &body, sample.total).await?);
    if sample.documents.is_empty() {
        return Ok((Patterns::default(), notes));
    }

    let Some(field) = question.field.or_else(|| sample.wordiest_field()) else {
        return Err(Error::invalid(
            "The documents have no field of text at their top level. Name one in [pattern_field].",
        ));
    };
    let lines = sample.texts(&field);
    let read = sample.documents.len();
    if lines.is_empty() {
        return Err(no_text_in(source, &field, read).await);
    }
    if lines.len() < read {
        notes.gap(Gap::Skipped(format!("{} of the documents have no [{field}].", read - lines.len())));
    }
    let mut sampling = None;
    if sample.is_partial() {
        let manner =
            if body.get("sort").is_some() { "the first in the given order" } else { "chosen at random" };
        let description = format!("{read} of {} lines, {manner}", sample.total);
        notes.gap(Gap::Capped(format!(
            "The counts are of a sample: {description}. Rare patterns may be missing. Raise [doc_size] or narrow the search."
        )));
        sampling = Some(Sampling { description, weight: sample.weight() });
    }
    Ok((Patterns { groups: by_pattern(lines, question.threshold).await?, sampling }, notes))
}

/// Returns the lines by pattern, the commonest first.
pub(super) async fn by_pattern(mut lines: Vec<String>, threshold: usize) -> Result<Vec<PatternLines>> {
    work::run(move |stop| {
        let mut groups = Vec::new();
        for group in mining::group(lines.iter().map(String::as_str), threshold, stop)? {
            let lines = group.lines.iter().map(|line| std::mem::take(&mut lines[*line])).collect();
            groups.push(PatternLines { pattern: group.pattern, lines });
        }
        Ok(groups)
    })
    .await
}

/// Returns notes on why a search matched nothing, and on fields that its query names in vain.
async fn account_for_query(source: &Source<'_>, body: &Value, matched: u64) -> Result<Notes> {
    let mut named = query_fields(&json!([body["query"], body["post_filter"]]));
    named.retain(|name, _| body["derived"].get(name).is_none());
    if named.is_empty() && matched > 0 {
        return Ok(Notes::default());
    }
    // A caller may be allowed to search an index but not to list its fields.
    let fields = match Fields::read(source).await {
        Ok(fields) => fields,
        Err(error) => {
            return Ok(Gap::Unchecked(format!("The query's fields could not be checked: {error}")).into());
        }
    };
    let check = FilterCheck { noun: "query", named, fields: &fields };
    let mut notes = Notes::default();
    if matched == 0 {
        let everything = json!({"match_all": {}});
        let documents = source.count(&everything, &mut notes).await?;
        if documents == 0 {
            notes.hint("The index has no documents at all.");
            return Ok(notes);
        }
        check.require_fields(documents)?;
        notes.append(check.explain(source, &everything, documents, "the index").await?);
    }
    for sentence in check.missing_fields() {
        notes.hint(sentence);
    }
    Ok(notes)
}

async fn no_text_in(source: &Source<'_>, field: &str, read: usize) -> Error {
    let name = excerpt(field);
    let missing = format!("index {} does not have a field named {name}", source.name);
    let problem = match Fields::read(source).await {
        Ok(fields) if fields.name_in_documents(field) != field && fields.has(field) => {
            format!(
                "documents do not hold the sub-field [{name}]. Name [{}]",
                fields.name_in_documents(field)
            )
        }
        Ok(fields) if fields.has(field) => {
            format!("none of the {read} documents that were read has [{name}]")
        }
        Ok(fields) => format!("{missing}. {}", fields.suggest(field)),
        Err(_) => missing,
    };
    Error::invalid(format!("Invalid parameter pattern_field: {problem}"))
}
