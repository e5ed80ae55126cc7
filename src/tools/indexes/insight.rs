//! `IndexInsightTool`. Each insight is worked out when it is asked for, as the caller, so none is stale or another user's.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Indexes;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::parameters::Parameters;
use crate::expr::template::{Origin, Variables};
use crate::llm;
use crate::llm::text::first_object;
use crate::logs::{DATE_TYPES, Fields, Source, ValueType};
use crate::time::now_in_millis;
use crate::tools::output::{Answer, Content, with_notes};
use crate::tools::{Arguments, Context, OpenEnded, Output, RunParameters, budget};

const STATISTICS: &str = "STATISTICAL_DATA";
const DESCRIPTIONS: &str = "FIELD_DESCRIPTION";
const LOG_CHECK: &str = "LOG_RELATED_INDEX_CHECK";
const ALL: &str = "ALL";
const AGENT_CONFIG: &str = "os_index_insight_agent";
const SAMPLED_PER_SHARD: u64 = 100_000;

/// Describes an index: its fields' values, what each field means, and whether it holds logs.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndexInsight {
    /// Required. A name or a pattern.
    #[serde(alias = "index")]
    index_name: Option<Indexes>,
    /// Required. `STATISTICAL_DATA`, which needs no model, `FIELD_DESCRIPTION`, `LOG_RELATED_INDEX_CHECK` or `ALL`.
    task_type: Option<String>,
    /// The model that describes. Default the agent in the config `os_index_insight_agent`, or else the step's own agent's model.
    #[serde(rename = "model_id")]
    model_id: Option<String>,
}

struct Survey<'a> {
    context: &'a Context<'a>,
    model_id: Option<String>,
    fields: Fields,
    statistics: Value,
}

impl OpenEnded for IndexInsight {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["indexName", "taskType"];

    async fn run(self, _: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        context.host.require_index_insight().await?;
        let known = [STATISTICS, DESCRIPTIONS, LOG_CHECK, ALL];
        let refusal =
            |problem: &str| Error::invalid(format!("{problem}. [taskType] is one of {}.", known.join(", ")));
        let given = self.task_type.ok_or_else(|| refusal("ML index insight type can't be null"))?;
        let task_type = known.into_iter().find(|known| known.eq_ignore_ascii_case(given.trim()));
        let task_type = task_type.ok_or_else(|| refusal("Wrong index insight type"))?;
        let indexes = self.index_name.ok_or_else(|| Error::missing_parameter("indexName"))?;

        let source = Source::new(context.cluster, &indexes.written, &indexes.segment)?;
        let fields = Fields::read(&source).await?.require_index(&source)?;
        let (statistics, mut notes) = statistics(&indexes, &fields, context).await?;
        if ![STATISTICS, ALL].contains(&task_type) {
            // The notes are about figures, which these insights do not give.
            notes = Notes::default();
        }
        let survey = Survey { context, model_id: self.model_id, fields, statistics };
        let content = if task_type == ALL {
            survey.everything(&mut notes).await
        } else {
            survey.content(task_type).await?.to_string()
        };
        let insight = json!({
            "index_name": indexes.written,
            "content": content,
            "status": "COMPLETED",
            "task_type": task_type,
            "last_updated_time": now_in_millis(),
        });
        Ok(Output::new(Insight(insight), notes))
    }
}

async fn statistics(indexes: &Indexes, fields: &Fields, context: &Context<'_>) -> Result<(Value, Notes)> {
    let (countable, mut notes) =
        fields.all_countable("", &[ValueType::Label, ValueType::WholeNumber, ValueType::Fraction]);
    let mut described: Map<_, _> = fields
        .with_types()
        .into_iter()
        .map(|(name, types)| (name.to_owned(), json!({"type": types})))
        .collect();
    // An aggregation goes by its position in this list of fields and figures, because its name cannot hold every character.
    let mut figures = Vec::new();
    for field in &countable {
        figures.push((&*field.name, "unique_count", json!({"cardinality": {"field": field.counted_as}})));
        figures.push((&field.name, "unique_terms", json!({"terms": {"field": field.counted_as, "size": 5}})));
    }
    let numbers =
        countable.iter().filter(|field| field.value_type != ValueType::Label).map(|field| &*field.name);
    let dates = fields.of_type(DATE_TYPES).into_iter().filter(|name| fields.nested_path(name).is_none());
    for name in numbers.chain(dates) {
        figures.push((name, "min_value", json!({"min": {"field": name}})));
        figures.push((name, "max_value", json!({"max": {"field": name}})));
    }
    let aggregations: Map<_, _> =
        figures.iter().enumerate().map(|(number, (.., asked))| (number.to_string(), asked.clone())).collect();
    let mut search = json!({"size": 3, "track_total_hits": true});
    if !aggregations.is_empty() {
        search["aggs"] =
            json!({"sample": {"sampler": {"shard_size": SAMPLED_PER_SHARD}, "aggs": aggregations}});
    }
    let (reply, search_notes): (Value, _) =
        context.cluster.search_indexes(&indexes.search_target()?, &search).await?;
    notes.append(search_notes);
    let sample = &reply["aggregations"]["sample"];
    if let (Some(read), Some(total)) =
        (sample["doc_count"].as_u64(), reply["hits"]["total"]["value"].as_u64())
        && read < total
    {
        notes.gap(Gap::Capped(format!("The figures are of the first {read} of {total} documents.")));
    }
    for (number, (name, figure, _)) in figures.iter().enumerate() {
        let found = &sample[number.to_string()];
        let value = match found["buckets"].as_array() {
            Some(buckets) => buckets
                .iter()
                .map(|bucket| bucket.get("key_as_string").unwrap_or(&bucket["key"]).clone())
                .collect(),
            None => found.get("value_as_string").unwrap_or(&found["value"]).clone(),
        };
        described.entry(*name).or_insert(json!({}))[figure] = value;
    }
    let examples: Value =
        reply["hits"]["hits"].as_array().into_iter().flatten().map(|hit| hit["_source"].clone()).collect();
    Ok((json!({"important_column_and_distribution": described, "example_docs": examples}), notes))
}

impl Survey<'_> {
    async fn everything(&self, notes: &mut Notes) -> String {
        let mut sections = Vec::new();
        for task_type in [STATISTICS, DESCRIPTIONS, LOG_CHECK] {
            match self.content(task_type).await {
                Ok(content) => sections.push(format!("{task_type}:\n{content}")),
                Err(error) => notes.gap(Gap::Unread(error.during(format!("{task_type} is missing")))),
            }
        }
        sections.join("\n\n")
    }

    /// Whatever the model says of a field that the index lacks is left out.
    async fn content(&self, task_type: &str) -> Result<Value> {
        let unusable = || {
            Error::new(
                Code::BadReply,
                "The model's reply says nothing of the index in the form that was asked for.",
            )
        };
        if task_type == DESCRIPTIONS {
            let reply = self
                .ask("Say in a few words what each field holds, one on each line, as name: description.")
                .await?;
            let lines = reply.lines().filter_map(|line| line.split_once(':'));
            let pairs = lines
                .map(|(name, description)| (name.trim_matches([' ', '-', '*', '`']), description.trim()));
            let described: Map<_, _> = pairs
                .filter(|(name, _)| self.is_field(name))
                .map(|(name, text)| (name.to_owned(), text.into()))
                .collect();
            return if described.is_empty() { Err(unusable()) } else { Ok(described.into()) };
        }
        if task_type == LOG_CHECK {
            let task = r#"Does it hold logs? Reply with only this JSON: {"is_log_index": true, "log_message_field": "a field or null", "trace_id_field": "a field or null"}"#;
            let verdict = first_object(&self.ask(task).await?).ok_or_else(unusable)?;
            let field = |member: &str| verdict[member].as_str().filter(|name| self.is_field(name));
            let is_log_index = verdict["is_log_index"].as_bool().ok_or_else(unusable)?;
            return Ok(
                json!({"is_log_index": is_log_index, "log_message_field": field("log_message_field"), "trace_id_field": field("trace_id_field")}),
            );
        }
        Ok(self.statistics.clone())
    }

    fn is_field(&self, name: &str) -> bool {
        !name.contains('*') && self.fields.has(name)
    }

    async fn ask(&self, task: &str) -> Result<String> {
        let Context { cluster, host, agent_model, .. } = *self.context;
        let statistics = budget::fit(&self.statistics.to_string(), &[], "", cluster.limits().model_budget);
        let prompt =
            format!("These are the fields and some documents of an OpenSearch index:\n{statistics}\n{task}");
        if self.model_id.is_none() {
            match cluster.on_default_cluster().ml_config(AGENT_CONFIG).await {
                Ok(config) => return self.ask_agent(&config, prompt).await,
                Err(error) if error.code != Code::NotFound && agent_model.is_none() => return Err(error),
                Err(_) => {}
            }
        }
        let model_id = self.model_id.as_deref().or(agent_model);
        let model_id = model_id.ok_or_else(|| {
            Error::invalid(format!(
                "This insight needs a [model_id], or an agent in the config {AGENT_CONFIG}."
            ))
        })?;
        let mut variables = Variables::new(cluster.limits().template_size);
        variables.set(Origin::Step, "system_prompt", "You describe data briefly.");
        variables.set(Origin::Step, "prompt", prompt);
        Ok(llm::text_of(&host.predict(model_id, &variables, cluster).await?))
    }

    async fn ask_agent(&self, config: &Value, prompt: String) -> Result<String> {
        let agent_id =
            config.get("configuration").unwrap_or(&config["ml_configuration"])["agent_id"].as_str();
        let values =
            Parameters::from([("prompt".to_owned(), prompt.clone()), ("question".to_owned(), prompt)]);
        // The documents in the prompt are treated as a model's words are, so they stay text and aim no write.
        let parameters = RunParameters { without_model: Some(Parameters::new()), ..values.into() };
        let reply = self.context.host.run_agent(agent_id.unwrap_or_default(), parameters).await?;
        let text = reply.entries.into_iter().next_back().and_then(|entry| entry.result).unwrap_or_default();
        Ok(serde_json::from_str(&text).map_or(text, |reply| llm::text_of(&reply)))
    }
}

struct Insight(Value);

impl Answer for Insight {
    fn text(&self) -> Content {
        let members = self.0.as_object().into_iter().flatten();
        let lines: Vec<_> = members.map(|(name, value)| format!("  \"{name}\" : {value}")).collect();
        Content::Text(format!("{{\n{}\n}}", lines.join(",\n")))
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.0.clone(), notes)
    }
}
