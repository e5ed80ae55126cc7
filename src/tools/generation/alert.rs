//! `CreateAlertTool`, which drafts the form for a monitor and creates nothing.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::drafting::{Check, Checked, Drafter, refused};
use super::target::Target;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::java;
use crate::expr::json::to_text;
use crate::logs::DATE_TYPES;
use crate::tools::indexes::Indexes;
use crate::tools::{Arguments, Context, OpenEnded, Output};

const PROMPT: &str = r#"Draft a monitor for this request: ${parameters.question}
${parameters.chat_history:-}
The indexes are ${parameters.indices}, with these mappings:
${parameters.mapping_info}
Reply with one JSON object of this shape. Severity 1 is the highest, and the filters and aggregations may be empty.
{"name": "", "search": {"indices": [""], "timeField": "a date field", "bucketValue": 1, "bucketUnitOfTime": "m, h or d",
"filters": [{"fieldName": [{"label": "the field", "type": "its type"}], "fieldValue": "", "operator": "is, is_not, is_greater, is_less, contains or starts_with"}],
"aggregations": [{"aggregationType": "count, sum, avg, min or max", "fieldName": ""}]},
"triggers": [{"name": "", "severity": 1, "thresholdValue": 0, "thresholdEnum": "ABOVE, BELOW or EXACTLY"}]}"#;
const OPERATORS: &str = "is is_not is_null is_not_null is_greater is_greater_equal is_less is_less_equal starts_with \
    ends_with contains does_not_contains in_range not_in_range";
const USUAL_QUESTION: &str = "Recommend the most useful alert for these indexes.";

/// Has a model draft a monitor in the form that Dashboards takes, and checks it. Nothing is created.
#[derive(Deserialize, JsonSchema)]
pub struct DraftAlert {
    /// What to be alerted about, in plain words. Default the model's own recommendation.
    question: Option<String>,
    /// Required. Names or patterns, none starting with a dot.
    indices: Option<Indexes>,
    /// Required. The model that writes.
    model_id: Option<String>,
}

impl OpenEnded for DraftAlert {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["question", "indices"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let model_id = self.model_id.ok_or_else(|| Error::invalid("model_id cannot be null or blank."))?;
        let indexes = self
            .indices
            .ok_or_else(|| Error::invalid("No indices in the input parameter. Name them in [indices]."))?;
        let written = excerpt(&indexes.written);
        if indexes.may_be_internal() {
            return Err(Error::invalid(format!(
                "The provided indices [{written}] contains system index, which is not allowed."
            )));
        }
        let target = match Target::open(context.cluster, &indexes).await {
            Err(error) if error.code == Code::IndexMissing => {
                return Err(Error::invalid(format!("Cannot find provided indices {written}.")));
            }
            target => target?,
        };
        let mut mapping_info = String::new();
        for (index, mapping) in target.mappings().await? {
            let members = mapping.as_object().into_iter().flatten();
            let lines: String =
                members.map(|(key, member)| format!("{key}={}\n", java::value(member))).collect();
            mapping_info += &format!("index: {index}\n\nmappings:\n{lines}\n\n");
        }
        let mut drafter = Drafter::new(&model_id, arguments, context);
        drafter.tell("question", self.question.as_deref().unwrap_or(USUAL_QUESTION));
        drafter.tell("indices", &indexes.written);
        drafter.tell("mapping_info", target.fit(&mapping_info));
        drafter.set_template("prompt", arguments.raw("prompt").unwrap_or(PROMPT));
        Ok(drafter.draft("prompt", &AlertCheck(&target)).await?.into_output())
    }
}

struct AlertCheck<'a>(&'a Target<'a>);

impl Check for AlertCheck<'_> {
    /// A prompt of the author's own may ask for any shape, so only the parts that are there are checked.
    async fn check(&self, reply: &str) -> Result<Checked> {
        let fenced = reply.split_once("```json").and_then(|(_, rest)| rest.split_once("```"));
        let text = fenced.map_or(reply, |(block, _)| block);
        let draft: Value = serde_json::from_str(text).map_err(|_| {
            let message = format!("The response from LLM is not a json: [{}]", excerpt(reply));
            if reply.contains('{') { refused(message) } else { Error::invalid(message) }
        })?;
        let mut notes = Notes::default();
        let mut checks = Vec::new();
        for trigger in items(&draft["triggers"]) {
            require_one_of("thresholdEnum", &trigger["thresholdEnum"], &["ABOVE", "BELOW", "EXACTLY"])?;
            require_one_of("severity", &trigger["severity"], &["1", "2", "3", "4", "5"])?;
            require_number("thresholdValue", &trigger["thresholdValue"])?;
        }
        if draft["triggers"].as_array().is_some_and(Vec::is_empty) {
            notes.gap(Gap::Unchecked("The draft has no trigger, so it would never alert.".to_owned()));
        }
        if draft["search"].is_object() {
            checks = self.check_form(&draft["search"], &mut notes).await?;
        }
        // This is the shape that the Alerting plugin's own API takes.
        for search in
            items(&draft["inputs"]).map(|input| &input["search"]).filter(|search| search["query"].is_object())
        {
            let body = search["query"]
                .to_string()
                .replace("{{period_end}}||", "now")
                .replace("{{period_start}}||", "now");
            let body = body.replace("{{period_end}}", "now").replace("{{period_start}}", "now");
            checks = self
                .check_on(
                    &search["indices"],
                    &serde_json::from_str(&body).unwrap_or_default(),
                    None,
                    &mut notes,
                )
                .await?;
        }
        if checks.is_empty() {
            notes.gap(Gap::Unchecked(
                "The draft has no search, so nothing of it was checked against the indexes.".to_owned(),
            ));
        }
        Ok(Checked { text: text.to_owned(), data: json!({"draft": draft}), checks, notes })
    }
}

impl AlertCheck<'_> {
    /// Checks the search that Dashboards would make from the form.
    async fn check_form(&self, form: &Value, notes: &mut Notes) -> Result<Vec<String>> {
        require_one_of("bucketUnitOfTime", &form["bucketUnitOfTime"], &["m", "h", "d"])?;
        require_number("bucketValue", &form["bucketValue"])?;
        let mut filters = Vec::new();
        for filter in items(&form["filters"]) {
            require_one_of("operator", &filter["operator"], &Vec::from_iter(OPERATORS.split(' ')))?;
            let field = to_text(filter["fieldName"][0].get("label").unwrap_or(&filter["fieldName"]));
            filters.push(match &filter["fieldValue"] {
                value if value.is_null() || value == "" || value.is_object() => {
                    json!({"exists": {"field": field}})
                }
                value => json!({"match": {field: value}}),
            });
        }
        let mut aggregations = Map::new();
        for (number, aggregation) in items(&form["aggregations"]).enumerate() {
            require_one_of(
                "aggregationType",
                &aggregation["aggregationType"],
                &["count", "sum", "avg", "min", "max"],
            )?;
            let method = to_text(&aggregation["aggregationType"]).replace("count", "value_count");
            if let Some(field) = aggregation["fieldName"].as_str().filter(|field| !field.is_empty()) {
                aggregations.insert(number.to_string(), json!({method: {"field": field}}));
            } else if aggregation["aggregationType"].is_string() && method != "value_count" {
                return Err(refused(format!("The aggregation {method} needs a [fieldName].")));
            }
        }
        let body = json!({"size": 0, "query": {"bool": {"filter": filters}}, "aggs": aggregations});
        self.check_on(&form["indices"], &body, Some(form["timeField"].as_str().unwrap_or_default()), notes)
            .await
    }

    /// Checks a search against the indexes that the draft names, or else those that were asked about.
    async fn check_on(
        &self,
        named: &Value,
        body: &Value,
        time_field: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Vec<String>> {
        let indexes = Indexes::try_from(to_text(named))
            .ok()
            .filter(|indexes| !named.is_null() && !indexes.segment.is_empty());
        let mut own_target = None;
        if let Some(indexes) = &indexes {
            own_target = Some(match Target::open(self.0.session, indexes).await {
                Err(error) if error.code == Code::IndexMissing => {
                    return Err(refused(format!("There is {error}.")));
                }
                target => target?,
            });
        }
        let target = own_target.as_ref().unwrap_or(self.0);
        let mut checks = target.check_search(body, notes).await?;
        if let Some(field) = time_field {
            if !target.fields.has_type(field, DATE_TYPES) {
                let dates = target.fields.of_type(DATE_TYPES).join(", ");
                return Err(refused(format!(
                    "The timeField [{}] is not a date field. The date fields are [{dates}].",
                    excerpt(field)
                )));
            }
            checks.push("its timeField is a date".to_owned());
        }
        Ok(checks)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn require_number(name: &str, value: &Value) -> Result<()> {
    if value.is_null() || to_text(value).parse::<f64>().is_ok() {
        return Ok(());
    }
    Err(refused(format!("[{name}] is a number, and not [{}].", excerpt(&to_text(value)))))
}

fn require_one_of(name: &str, value: &Value, choices: &[&str]) -> Result<()> {
    if value.is_null() || choices.contains(&to_text(value).as_str()) {
        return Ok(());
    }
    Err(refused(format!(
        "[{name}] is one of {}, and not [{}].",
        choices.join(", "),
        excerpt(&to_text(value))
    )))
}
