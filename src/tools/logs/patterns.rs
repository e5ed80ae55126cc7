//! `LogPatternTool`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lines::Sample;
use super::{Positive, in_background, mining, no_ppl};
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::Gap;
use crate::expr::time::Moment;
use crate::tools::indexes::Indexes;
use crate::tools::indexes::search::SearchBody;
use crate::tools::output::{Answer, Content, Output, listing};
use crate::tools::{Context, Typed};

/// What `input` may hold besides the search: this tool's own parameters, and parts it has no use for.
const NOT_OF_THE_SEARCH: [&str; 13] = [
    "index",
    "pattern_field",
    "doc_size",
    "top_n_pattern",
    "sample_log_size",
    "variable_count_threshold",
    "format",
    "cluster",
    "question",
    "aggs",
    "aggregations",
    "from",
    "track_total_hits",
];

/// Groups log lines by pattern, the commonest first.
#[derive(Deserialize, JsonSchema)]
pub struct LogPatterns {
    /// Names, aliases or patterns.
    index: Indexes,
    /// A search body that picks the lines. Default all. With a `sort`, the first are read in place of a random sample.
    input: Option<SearchBody>,
    /// The field with the text. Default the one that holds the most.
    pattern_field: Option<String>,
    /// The most lines to read. Default 1000.
    doc_size: Option<Positive>,
    /// How many patterns to list. Default 3.
    top_n_pattern: Option<Positive>,
    /// How many lines to show of each. Default 20.
    sample_log_size: Option<Positive>,
    /// How many different words in one place make it a variable. Default 5.
    variable_count_threshold: Option<Positive>,
    /// Not supported.
    ppl: Option<String>,
}

impl Typed for LogPatterns {
    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut body = self.input.map(|input| input.0).unwrap_or_default();
        if self.ppl.is_some() && !body.contains_key("query") {
            return Err(no_ppl());
        }
        body.retain(|name, _| !NOT_OF_THE_SEARCH.contains(&name.as_str()) && name != "ppl");
        body.extend(self.pattern_field.as_ref().map(|field| ("_source".to_owned(), json!([field]))));
        let manner =
            if body.contains_key("sort") { "the first in the given order" } else { "chosen at random" };
        let or = |given: Option<Positive>, default| given.map_or(default, |given| given.0);
        let sample =
            Sample::draw(context.cluster, &self.index.search_target()?, body.into(), or(self.doc_size, 1000))
                .await?;
        if sample.documents.is_empty() {
            return Ok(Output::new(Patterns { total: 0, patterns: Vec::new() }, sample.notes));
        }

        let field = self.pattern_field.or_else(|| wordiest_field(&sample.documents));
        let field = field.ok_or_else(|| {
            Error::invalid(
                "The documents have no field of text at their top level. Name one in [pattern_field].",
            )
        })?;
        let lines = sample.texts(&field);
        if lines.is_empty() {
            return Err(Error::invalid(format!(
                "Invalid parameter pattern_field: index {} does not have a field named {}",
                self.index.written,
                excerpt(&field)
            )));
        }
        let (read, mut notes) = (sample.documents.len(), sample.notes.clone());
        let sampled = sample.is_partial().then(|| format!("{read} of {} lines, {manner}", sample.total));
        notes.extend(sampled.as_ref().map(|sampled| {
            Gap::Capped(format!(
                "The counts are of a sample: {sampled}. Raise [doc_size] or narrow the search."
            ))
        }));
        notes
            .extend((lines.len() < read).then(|| {
                Gap::Skipped(format!("{} of the documents have no [{field}].", read - lines.len()))
            }));

        let threshold = or(self.variable_count_threshold, 5);
        let groups = in_background(move || grouped(lines, threshold)).await?;
        let described = groups.iter().take(or(self.top_n_pattern, 3)).map(|(pattern, lines)| {
            let shown: Vec<_> = lines.iter().take(or(self.sample_log_size, 20)).collect();
            let mut described = json!({"pattern": pattern, "total count": lines.len(), "sample logs": shown});
            if let Some(sampled) = &sampled {
                described["sampled"] = sampled.as_str().into();
                described["estimated total"] = ((lines.len() as f64 * sample.weight()).round() as u64).into();
            }
            described
        });
        Ok(Output::new(Patterns { total: groups.len(), patterns: described.collect() }, notes))
    }
}

/// The lines by pattern, the commonest first.
pub(super) fn grouped(lines: Vec<String>, threshold: usize) -> IndexMap<String, Vec<String>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (pattern, line) in
        mining::patterns(lines.iter().map(String::as_str), threshold).into_iter().zip(lines)
    {
        groups.entry(pattern).or_default().push(line);
    }
    groups.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    groups
}

/// A timestamp can be longer than a short message, so those do not count.
fn wordiest_field(documents: &[Value]) -> Option<String> {
    let mut lengths: IndexMap<&String, usize> = IndexMap::new();
    for (name, value) in documents.iter().filter_map(Value::as_object).flatten() {
        if let Some(text) = value.as_str().filter(|text| text.parse::<Moment>().is_err()) {
            *lengths.entry(name).or_default() += text.len();
        }
    }
    lengths.into_iter().max_by_key(|(_, length)| *length).map(|(name, _)| name.clone())
}

struct Patterns {
    total: usize,
    patterns: Vec<Value>,
}

impl Answer for Patterns {
    fn text(&self) -> Content {
        Content::Text(if self.total == 0 {
            "Can not get any match from search result.".to_owned()
        } else {
            json!(self.patterns).to_string()
        })
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.total as u64, "patterns", &self.patterns, notes)
    }
}
