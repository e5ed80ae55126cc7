//! `LogPatternTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::top;
use super::parameters::{Positive, given_or, source};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::logs::patterns::{self, PatternQuestion};
use crate::logs::{DEFAULT_THRESHOLD, RowQuery};
use crate::tools::indexes::Indexes;
use crate::tools::indexes::search::SearchBody;
use crate::tools::output::{Answer, Content, Output, listing};
use crate::tools::{Context, Typed};

/// `input` may hold these besides the search: this tool's own parameters, and parts that it has no use for.
const NOT_OF_THE_SEARCH: [&str; 14] = [
    "ppl",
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
    /// Required, unless there is `ppl`. Names, aliases or patterns.
    index: Option<Indexes>,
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
    /// A query in PPL whose rows, up to any `stats`, are the lines. It needs the SQL plugin.
    ppl: Option<String>,
}

impl Typed for LogPatterns {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut search = self.input.map(|input| input.0).unwrap_or_default();
        let most_lines = given_or(self.doc_size, 1000);
        let threshold = given_or(self.variable_count_threshold, DEFAULT_THRESHOLD);
        let ppl = self.ppl.as_deref().filter(|_| !search.contains_key("query"));
        let (found, mut notes) = match (ppl, &self.index) {
            (Some(ppl), _) => {
                RowQuery::new(context.cluster, ppl, most_lines)?
                    .patterns(self.pattern_field, threshold)
                    .await?
            }
            (None, Some(index)) => {
                search.retain(|name, _| !NOT_OF_THE_SEARCH.contains(&name.as_str()));
                let question = PatternQuestion { search, field: self.pattern_field, most_lines, threshold };
                patterns::find(&source(context.cluster, index)?, question).await?
            }
            (None, None) => {
                return Err(Error::invalid(
                    "Invalid parameters for tool: LogPatternTool. Parameter [index] is required.",
                ));
            }
        };
        if self.ppl.is_some() && ppl.is_none() {
            notes.hint("[ppl] was ignored, because [input] has a query.");
        }

        let mut listed = Vec::new();
        for group in top(&found.groups, given_or(self.top_n_pattern, 3), "patterns", &mut notes) {
            let count = group.lines.len();
            let samples: Vec<_> = group.lines.iter().take(given_or(self.sample_log_size, 20)).collect();
            let mut described =
                json!({"pattern": group.pattern, "total count": count, "sample logs": samples});
            if let Some(sampling) = &found.sampling {
                described["sampled"] = sampling.description.as_str().into();
                described["estimated total"] = ((count as f64 * sampling.weight).round() as u64).into();
            }
            listed.push(described);
        }
        Ok(Output::new(PatternList { total: found.groups.len(), listed, is_of_ppl: ppl.is_some() }, notes))
    }
}

struct PatternList {
    total: usize,
    listed: Vec<Value>,
    is_of_ppl: bool,
}

impl Answer for PatternList {
    fn text(&self) -> Content {
        if self.total == 0 {
            let missing =
                if self.is_of_ppl { "data row from ppl response" } else { "match from search result" };
            return Content::Text(format!("Can not get any {missing}."));
        }
        Content::Text(json!(self.listed).to_string())
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.total as u64, "patterns", &self.listed, notes)
    }
}
