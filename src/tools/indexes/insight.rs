//! `IndexInsightTool`. Each insight is worked out when it is asked for, as the caller, so none is stale or another user's.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Indexes;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::llm::text::first_object;
use crate::logs::{DATE_TYPES, Fields, Source, ValueType};
use crate::time::now_in_millis;
use crate::tools::generation::drafting::{Check, Checked, Drafter, Writer, refused};
use crate::tools::output::{Answer, Content, with_notes};
use crate::tools::{Arguments, Context, OpenEnded, Output, budget};

const STATISTICS: &str = "STATISTICAL_DATA";
const DESCRIPTIONS: &str = "FIELD_DESCRIPTION";
const LOG_CHECK: &str = "LOG_RELATED_INDEX_CHECK";
const ALL: &str = "ALL";
const AGENT_CONFIG: &str = "os_index_insight_agent";
const DESCRIBE: &str = "Say in a few words what each field holds, one on each line, as name: description.";
const JUDGE: &str = r#"Does it hold logs? Reply with only this JSON: {"is_log_index": true, "log_message_field": "a field or null", "trace_id_field": "a field or null"}"#;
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
            survey.content(task_type, &mut notes).await?.to_string()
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
            match self.content(task_type, notes).await {
                Ok(content) => sections.push(format!("{task_type}:\n{content}")),
                Err(error) => notes.gap(Gap::Unread(error.during(format!("{task_type} is missing")))),
            }
        }
        sections.join("\n\n")
    }

    async fn content(&self, task_type: &str, notes: &mut Notes) -> Result<Value> {
        let checked = match task_type {
            DESCRIPTIONS => self.draft(DESCRIBE, &Descriptions(&self.fields)).await?,
            LOG_CHECK => self.draft(JUDGE, &Verdict(&self.fields)).await?,
            _ => return Ok(self.statistics.clone()),
        };
        notes.append(checked.notes);
        Ok(checked.data)
    }

    async fn draft(&self, task: &str, check: &impl Check) -> Result<Checked> {
        let agent_id = self.configured_agent().await?;
        let model = self.model_id.as_deref().or(self.context.agent_model).map(Writer::Model);
        let writer = agent_id.as_deref().map(Writer::Agent).or(model).ok_or_else(|| {
            Error::invalid(format!(
                "This insight needs a [model_id], or an agent in the config {AGENT_CONFIG}."
            ))
        })?;
        let statistics =
            budget::fit(&self.statistics.to_string(), &[], "", self.context.limits().model_budget);
        let mut drafter = Drafter::without_parameters(writer, self.context);
        drafter.tell("system_prompt", "You describe data briefly.");
        drafter.tell(
            "prompt",
            format!("These are the fields and some documents of an OpenSearch index:\n{statistics}\n{task}"),
        );
        drafter.draft("prompt", check).await
    }

    /// Returns the ID of the agent that describes indexes, unless the step names a model.
    async fn configured_agent(&self) -> Result<Option<String>> {
        if self.model_id.is_some() {
            return Ok(None);
        }
        match self.context.cluster.on_default_cluster().ml_config(AGENT_CONFIG).await {
            Ok(config) => {
                let configuration = config.get("configuration").unwrap_or(&config["ml_configuration"]);
                Ok(configuration["agent_id"].as_str().map(str::to_owned))
            }
            Err(error) if error.code != Code::NotFound && self.context.agent_model.is_none() => Err(error),
            Err(_) => Ok(None),
        }
    }
}

fn is_field(fields: &Fields, name: &str) -> bool {
    !name.contains('*') && fields.has(name)
}

fn passed(data: Value) -> Checked {
    Checked { text: data.to_string(), data, checks: Vec::new(), notes: Notes::default() }
}

/// Whatever the model says of a field that the index lacks is left out.
struct Descriptions<'a>(&'a Fields);

impl Check for Descriptions<'_> {
    async fn check(&self, reply: &str) -> Result<Checked> {
        let mut described = Map::new();
        for (name, description) in reply.lines().filter_map(|line| line.split_once(':')) {
            let name = name.trim_matches([' ', '-', '*', '`']);
            if is_field(self.0, name) {
                described.insert(name.to_owned(), description.trim().into());
            }
        }
        if described.is_empty() {
            return Err(refused("No line starts with the name of one of the index's fields and a colon."));
        }
        Ok(passed(described.into()))
    }
}

/// A field that the index lacks counts as none.
struct Verdict<'a>(&'a Fields);

impl Check for Verdict<'_> {
    async fn check(&self, reply: &str) -> Result<Checked> {
        let verdict = first_object(reply).unwrap_or_default();
        let Some(is_log_index) = verdict["is_log_index"].as_bool() else {
            return Err(refused("It has no JSON object whose [is_log_index] is true or false."));
        };
        let field = |member: &str| verdict[member].as_str().filter(|name| is_field(self.0, name));
        Ok(passed(json!({
            "is_log_index": is_log_index,
            "log_message_field": field("log_message_field"),
            "trace_id_field": field("trace_id_field"),
        })))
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
