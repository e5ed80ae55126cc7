//! `DocumentSummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::conditions::Conditions;
use super::filters::{Recent, known, narrowing};
use super::indexes::Named;
use super::statistics::Statistics;
use super::{listed, with_counts};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::history::series::rounded;
use crate::logs::{DATE_TYPES, Fields};
use crate::tools::{Context, Output, Statement, Statements, Topic, Typed};
use crate::triage::words::count;

const MOST_INDEXES: usize = 1000;
/// Leaving out every name with a leading dot would also leave out the indexes behind data streams.
const USERS_INDEXES: &str =
    "*,-.open*,-.kibana*,-.plugins*,-.ql*,-.tasks*,-security-auditlog-*,-top_queries-*";

/// Counts the documents or log lines in an index, and gives the commonest values, average and maximum of its fields.
#[derive(Deserialize, JsonSchema)]
pub struct DocumentSummary {
    /// An index's name.
    index: String,
    /// all, or conditions such as level:ERROR AND took:>500.
    filter: Option<String>,
    /// The fields that the question is about, with commas between them, or all.
    field: Option<String>,
    /// Only if the question names a time span: its length. Otherwise all.
    period: Option<String>,
}

impl Typed for DocumentSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut summary = Statements::default();
        let index = narrowing(Some(&self.index));
        let Named { name, segment, fields } =
            Named::find(context.cluster, index.unwrap_or(USERS_INDEXES), &mut summary.remarks).await?;
        let mut recent = Recent::read(self.period.as_deref(), &mut summary.dropped);
        let time_fields = time_fields(&fields, index.is_some());
        let mut clauses = Vec::new();
        match recent.start {
            None => {}
            Some(_) if time_fields.is_empty() => {
                summary.dropped.push("The index has no date field, so this covers all time.".to_owned());
                recent = Recent::default();
            }
            Some(start) => {
                if index.is_none() || fields.of_type(DATE_TYPES).len() > 1 {
                    let used = listed(&time_fields);
                    summary.remarks.push(format!(
                        "The period applies to {used}, and leaves out documents with no such field."
                    ));
                }
                let range =
                    |field: &&str| json!({"range": {*field: {"gte": start, "format": "epoch_millis"}}});
                let ranges = Vec::from_iter(time_fields.iter().map(range));
                clauses.push(json!({"bool": {"should": ranges, "minimum_should_match": 1}}));
            }
        }
        let filter = narrowing(self.filter.as_deref());
        if let Some(filter) = filter {
            clauses.extend(Conditions { fields: &fields, remarks: &mut summary.remarks }.read(filter)?);
        }
        let types = fields.with_types();
        let names = Vec::from_iter(types.iter().map(|(name, _)| *name));
        let wanted = narrowing(self.field.as_deref()).into_iter().flat_map(|list| list.split(','));
        let wanted = Vec::from_iter(
            wanted.filter_map(|field| known("field", field.trim(), &names, &mut summary.dropped)),
        );

        // Across all indexes, fields of one name need not have one type or one meaning.
        let statistics = index.map(|_| Statistics::of(&fields, &wanted, time_fields.first().copied()));
        let search = async |clauses: &[Value], mut body: Value| {
            body["track_total_hits"] = true.into();
            body["query"] = json!({"bool": {"filter": clauses}});
            context.cluster.search_indexes::<Value>(&format!("{segment}/_search"), &body).await
        };
        let by_index =
            json!({"size": 0, "aggs": {"indexes": {"terms": {"field": "_index", "size": MOST_INDEXES}}}});
        let (reply, mut notes) =
            search(&clauses, statistics.as_ref().map_or(by_index, Statistics::request)).await?;

        let name = if index.is_some() { &name } else { "all indexes" };
        let condition = filter.map_or(String::new(), |filter| format!(" with {filter}"));
        let (found, scope) = (total(&reply)?, format!("in {name}{condition}{}", recent.words));
        let headline = Statement::new(format!("Found {} {scope}.", count(found, "document")));
        summary.add(headline.of(Topic::Document).about([Topic::Count, Topic::Any, Topic::Total]));
        if !clauses.is_empty() {
            let (whole, more_notes) = search(&[], json!({"size": 0})).await?;
            notes.append(more_notes);
            let all = total(&whole)?;
            if found == 0 {
                // A filter that was made up must not make it look as if there were none.
                summary.remarks.push(format!("Without a filter or a period it has {all}."));
            } else {
                let share = rounded(100.0 * found as f64 / all.max(found) as f64);
                let share =
                    Statement::new(format!("The documents {scope} are {share}% of all: {found} of {all}."));
                summary.add(share.asked_by([Topic::Share]).about([Topic::Which, Topic::Count, Topic::Total]));
            }
        }
        match statistics {
            _ if found == 0 => {}
            Some(statistics) => summary.all.extend(statistics.statements(&reply, &scope)),
            None => {
                let buckets = reply["aggregations"]["indexes"]["buckets"].as_array().into_iter().flatten();
                let counts =
                    buckets.filter_map(|bucket| bucket["key"].as_str().zip(bucket["doc_count"].as_u64()));
                let each = Statement::new(format!(
                    "The documents {scope}, by index: {}.",
                    with_counts(&Vec::from_iter(counts))
                ));
                summary.add(
                    each.asked_by([Topic::Each])
                        .about([Topic::Count, Topic::Index])
                        .of(Topic::Document)
                        .sequel(),
                );
            }
        }
        Ok(Output::new(summary, notes))
    }
}

/// Returns the fields that hold a document's time. Each index has its own name for that.
fn time_fields(fields: &Fields, is_one_index: bool) -> Vec<&str> {
    let mut dates = fields.of_type(DATE_TYPES);
    dates.retain(|name| fields.nested_path(name).is_none());
    if is_one_index {
        dates.sort_by_key(|name| !name.contains("timestamp"));
        dates.truncate(1);
    }
    dates
}

fn total(reply: &Value) -> Result<usize> {
    let total = reply["hits"]["total"]["value"].as_u64();
    total
        .map(|total| total as usize)
        .ok_or_else(|| Error::new(Code::BadReply, "The search's reply has no total."))
}
