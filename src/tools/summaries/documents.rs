//! `DocumentSummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::conditions::Conditions;
use super::filters::{Recent, narrowing};
use super::indexes::Named;
use super::{Summary, first_line, listed, ranking};
use crate::core::effect::Effect;
use crate::core::error::{Result, excerpt};
use crate::expr::json::to_text;
use crate::history::series::rounded;
use crate::logs::{CountableField, DATE_TYPES, ValueType};
use crate::tools::{Context, Output, Typed};
use crate::triage::words::count;

const MOST_FIELDS: usize = 10;
const MOST_VALUES: usize = 6;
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
    /// Only if the question names a time span: its length. Otherwise all.
    period: Option<String>,
}

impl Typed for DocumentSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut remarks = Vec::new();
        let index = narrowing(Some(&self.index));
        let Named { name, segment, fields } =
            Named::find(context.cluster, index.unwrap_or(USERS_INDEXES), &mut remarks).await?;
        let mut recent = Recent::read(self.period.as_deref(), &mut remarks);
        let mut clauses = Vec::new();
        let dates = fields.of_type(DATE_TYPES);
        match (recent.start, dates.iter().find(|name| name.contains("timestamp")).or(dates.first())) {
            (None, _) => {}
            (Some(start), Some(likeliest)) => {
                // Each index has its own name for a document's time.
                let used = if index.is_some() { vec![*likeliest] } else { dates.clone() };
                remarks.extend(
                    (dates.len() > 1).then(|| format!("The period applies to {}.", listed(used.clone()))),
                );
                let ranges = used
                    .iter()
                    .map(|field| json!({"range": {*field: {"gte": start, "format": "epoch_millis"}}}));
                clauses.push(json!({"bool": {"should": Vec::from_iter(ranges), "minimum_should_match": 1}}));
            }
            (Some(_), None) => {
                remarks.push("The index has no date field, so this covers all time.".to_owned());
                recent = Recent::default();
            }
        }
        let filter = narrowing(self.filter.as_deref());
        if let Some(filter) = filter {
            clauses.extend(Conditions { fields: &fields, remarks: &mut remarks }.read(filter)?);
        }

        let (mut counted, _) =
            fields.all_countable("", &[ValueType::Label, ValueType::WholeNumber, ValueType::Fraction]);
        // Across all indexes, fields of one name need not have one type or one meaning.
        counted.truncate(if index.is_some() { MOST_FIELDS } else { 0 });
        let search = async |clauses: &[Value]| {
            let body = json!({"size": 0, "track_total_hits": true, "query": {"bool": {"filter": clauses}}, "aggs": aggregations(&counted)});
            context.cluster.search_indexes::<Value>(&format!("{segment}/_search"), &body).await
        };
        let (mut reply, mut notes) = search(&clauses).await?;
        let condition = filter.map_or(String::new(), |filter| format!(" with {filter}"));
        let name = if index.is_some() { &name } else { "all indexes" };
        let headline =
            format!("Found {} in {name}{condition}{}.", count(total(&reply), "document"), recent.words);
        // A filter that the model made up must not make it look as if there were none.
        let is_unfiltered = total(&reply) == 0 && !clauses.is_empty();
        if is_unfiltered {
            let (whole, more_notes) = search(&[]).await?;
            reply = whole;
            notes.append(more_notes);
            remarks.push(format!("Without a filter or a period it has {}.", total(&reply)));
        }
        let mut lines = vec![first_line(headline, remarks)];
        lines
            .extend((is_unfiltered && total(&reply) > 0).then(|| "Without a filter or a period:".to_owned()));
        if index.is_none() {
            let buckets = reply["aggregations"]["indexes"]["buckets"].as_array().into_iter().flatten();
            let counts =
                buckets.filter_map(|bucket| bucket["key"].as_str().zip(bucket["doc_count"].as_u64()));
            lines.extend(ranking("index", "documents", counts));
        } else if total(&reply) > 0 {
            lines.extend(
                counted.iter().zip(0..).filter_map(|(field, position)| described(field, position, &reply)),
            );
        }
        Ok(Output::new(Summary(lines), notes))
    }
}

fn total(reply: &Value) -> usize {
    reply["hits"]["total"]["value"].as_u64().unwrap_or(0) as usize
}

/// The aggregations are named by position, because a field's name may hold what theirs cannot.
fn aggregations(fields: &[CountableField]) -> Value {
    let mut all = json!({"indexes": {"terms": {"field": "_index", "size": MOST_VALUES}}});
    for (position, field) in fields.iter().enumerate() {
        all[format!("values{position}")] = json!({"terms": {"field": field.counted_as, "size": MOST_VALUES}});
        if field.value_type != ValueType::Label {
            all[format!("stats{position}")] = json!({"stats": {"field": field.counted_as}});
        }
    }
    all
}

fn described(field: &CountableField, position: usize, reply: &Value) -> Option<String> {
    let terms = &reply["aggregations"][format!("values{position}")];
    let buckets = terms["buckets"].as_array().filter(|buckets| !buckets.is_empty())?;
    let has_more = terms["sum_other_doc_count"] != 0;
    let stats = &reply["aggregations"][format!("stats{position}")];
    let name = &field.name;
    let mut sentences = Vec::new();
    // Values that are all different, such as IDs or messages, say nothing by their counts.
    if !has_more || (field.value_type == ValueType::Label && buckets[0]["doc_count"] != 1) {
        let value = |bucket: &Value| {
            excerpt(&to_text(bucket.get("key_as_string").unwrap_or(&bucket["key"]))).into_owned()
        };
        let values = listed(
            buckets.iter().map(|bucket| format!("{} have {name} {}", bucket["doc_count"], value(bucket))),
        );
        let others = if has_more { ", and the rest have other values" } else { "" };
        sentences.push(format!("By {name}: {values}{others}."));
    }
    if let [Some(least), Some(most), Some(mean), Some(sum)] =
        ["min", "max", "avg", "sum"].map(|name| stats[name].as_f64().map(rounded))
    {
        sentences.push(format!(
            "The average {name} is {mean}, the largest is {most}, the smallest is {least} and the sum is {sum}."
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
