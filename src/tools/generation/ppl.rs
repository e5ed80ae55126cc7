//! `PPLTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::drafting::{Check, Checked, Drafter, refused, refused_by_cluster};
use super::target::{Target, shortened};
use crate::cluster::Session;
use crate::connectors::payload;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::glob;
use crate::expr::parameters::parse_integer;
use crate::expr::ppl::{first_word, quoted_name, reading_commands, sources};
use crate::tools::indexes::Indexes;
use crate::tools::{Arguments, Context, OpenEnded, Output, list};

const PROMPT: &str = "Write one query in OpenSearch's Piped Processing Language that answers the question. It starts with \
source=${indexInfo.indexName}, only reads, and uses only these fields:\n${indexInfo.mappingInfo}\n\
The time now: ${parameters.current_time}\nThe question: ${indexInfo.question}\nReply with the query between <ppl> and </ppl>.";
/// Only this many of a query's sources are compared with the question's, because a model can list any number.
const MOST_SOURCES: usize = 20;

/// Has a model write a PPL query that answers a question, checks it, and runs it. It needs the SQL plugin.
#[derive(Deserialize, JsonSchema)]
pub struct WritePpl {
    /// Required. The question, in plain words.
    question: Option<String>,
    /// Required, unless `previous_tool_name` gives it. Names or patterns, none starting with a dot.
    index: Option<String>,
    /// Required. The model that writes.
    model_id: Option<String>,
    /// `FINETUNE` sends the prompt as the JSON object that upstream's own model reads. Any other value changes nothing.
    model_type: Option<String>,
    /// Whether to run the query. Default true.
    execute: Option<bool>,
    /// The most rows to give, unless the query ends in `head` itself.
    head: Option<String>,
    /// The step whose output is the index.
    previous_tool_name: Option<String>,
    /// With `s3`, the parameters `schema` and `samples` describe the data in place of a mapping.
    #[serde(rename = "type")]
    source_type: Option<String>,
}

impl OpenEnded for WritePpl {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["question", "index"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let model_id = self.model_id.as_deref().ok_or_else(|| Error::missing_parameter("model_id"))?;
        let question = self.question.as_deref().ok_or_else(|| Error::missing_parameter("question"))?;
        let earlier_output = || arguments.raw(&format!("{}.output", self.previous_tool_name.as_ref()?));
        let index =
            self.index.as_deref().or_else(earlier_output).ok_or_else(|| Error::missing_parameter("index"))?;
        let names = list(index).map_err(|why| Error::bad_parameter("index", index, why))?;
        let indexes =
            Indexes::try_from(index.to_owned()).map_err(|why| Error::bad_parameter("index", index, why))?;
        if names.is_empty() || indexes.may_be_internal() {
            return Err(Error::bad_parameter(
                "index",
                index,
                "expected indexes whose names do not start with a dot",
            ));
        }
        let head = self.head.as_deref().map(|text| parse_integer("head", text)).transpose()?;
        let is_external = self.source_type.as_deref().is_some_and(|name| name.eq_ignore_ascii_case("s3"));
        let mapping_info = if is_external {
            format!(
                "{}\nSamples: {}",
                arguments.raw("schema").unwrap_or_default(),
                arguments.raw("samples").unwrap_or_default()
            )
        } else {
            describe(&indexes, &names[0], context.cluster).await?
        };

        let now = format!("{:.0}", jiff::Timestamp::now());
        let mut drafter = Drafter::new(model_id, arguments, context);
        drafter.tell("indexInfo.indexName", names.join(","));
        drafter.tell("indexInfo.question", question);
        drafter.tell("indexInfo.mappingInfo", &mapping_info);
        drafter.tell("current_time", &now);
        drafter.set_template(
            "prompt",
            arguments.raw("prompt").filter(|own| !own.trim().is_empty()).unwrap_or(PROMPT),
        );
        if self.model_type.as_deref().is_some_and(|name| name.eq_ignore_ascii_case("FINETUNE")) {
            let prompt = payload::filled(&drafter.variables, "prompt")?;
            let source = if is_external { "s3" } else { "Opensearch" };
            drafter.tell("prompt", json!({"prompt": prompt, "mappings": mapping_info, "current_time": now, "datasourceType": source}).to_string());
        }
        let check = PplCheck {
            session: context.cluster,
            asked_about: &names,
            head: head.filter(|rows| *rows > 0),
            executes: self.execute.unwrap_or(true),
        };
        Ok(drafter.draft("prompt", &check).await?.into_output())
    }
}

/// Lists the fields with a sample of each. The sample is taken with PPL, so a missing plugin costs no call to the model.
async fn describe(indexes: &Indexes, first: &str, session: &Session) -> Result<String> {
    let target = Target::open(session, indexes).await?;
    let is_plain = first.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-*".contains(letter));
    let first = if is_plain {
        first.to_owned()
    } else {
        quoted_name(first).ok_or_else(|| Error::bad_parameter("index", first, "PPL cannot name it"))?
    };
    let sample = session.run_ppl(&format!("source={first} | head 1")).await?.rows.pop().unwrap_or_default();
    let mut lines = Vec::new();
    for (name, types) in target.fields.with_types() {
        let example =
            sample.get(name).filter(|value| !value.is_null()).map(|value| format!(" ({})", shortened(value)));
        lines.push(format!("- {name}: {types}{}", example.unwrap_or_default()));
    }
    Ok(target.fit(&lines.join("\n")))
}

struct PplCheck<'a> {
    session: &'a Session,
    asked_about: &'a [String],
    head: Option<i64>,
    executes: bool,
}

impl PplCheck<'_> {
    /// An index that was not asked about may be behind an alias that was, so it only gets a note.
    fn check_sources(&self, query: &str) -> Result<Notes> {
        let sources = sources(query);
        if let Some(dotted) = sources.iter().find(|source| source.starts_with('.')) {
            return Err(refused(format!("[{}] may be a system index.", excerpt(dotted))));
        }
        let mut notes = Notes::default();
        for source in sources.into_iter().take(MOST_SOURCES).map(excerpt) {
            if !self.asked_about.iter().any(|asked| glob::matches(asked, &source)) {
                notes.gap(Gap::Unchecked(format!(
                    "The query reads [{source}], which is not among the indexes that were asked about."
                )));
            }
        }
        Ok(notes)
    }
}

impl Check for PplCheck<'_> {
    async fn check(&self, reply: &str) -> Result<Checked> {
        let mut query = query_in(reply)?;
        let commands = reading_commands(&query)
            .map_err(|why| refused(format!("The query is not allowed, because {why}.")))?;
        let mut notes = self.check_sources(&query)?;
        let added_head = self.head.filter(|_| commands.last().is_some_and(|last| first_word(last) != "head"));
        if let Some(rows) = added_head {
            query += &format!(" | head {rows}");
        }
        let mut checks = vec!["each of its commands only reads".to_owned()];
        let mut data = json!({"ppl": query});
        let failed = |error: Error| {
            refused_by_cluster(error).during(format!("execute ppl:{}, get error", excerpt(&query)))
        };
        let accepted = "the SQL plugin accepts its syntax and its fields".to_owned();
        if !self.executes {
            match self.session.explain_ppl(&query).await.map_err(failed) {
                Ok(()) => checks.push(accepted),
                Err(problem) if problem.code == Code::DraftRefused => return Err(problem),
                Err(error) => {
                    notes.gap(Gap::Unchecked(format!("The SQL plugin could not check the query: {error}")))
                }
            }
            return Ok(Checked { text: data.to_string(), data, checks, notes });
        }
        let result = self.session.run_ppl(&query).await.map_err(failed)?;
        checks.push(accepted);
        notes.append(result.notes);
        if let Some(rows) = added_head.filter(|rows| usize::try_from(*rows) == Ok(result.rows.len())) {
            notes.gap(Gap::Capped(format!("Only the first {rows} rows are given (head).")));
        }
        let text = json!({"ppl": query, "executionResult": result.text}).to_string();
        data["rows"] = result.rows.into();
        Ok(Checked { text, data, checks, notes })
    }
}

/// Returns the text between the tags, or else from where a query starts, on one line.
fn query_in(reply: &str) -> Result<String> {
    let tagged =
        reply.split_once("<ppl>").and_then(|(_, rest)| rest.split_once("</ppl>")).map(|(query, _)| query);
    let bare = || {
        let first_of = |openings: &[&str]| openings.iter().filter_map(|opening| reply.find(opening)).min();
        // With spaces it may be prose, so that spelling counts only if there is no other.
        let start = first_of(&["search source=", "source=", "describe "])
            .or(first_of(&["search source =", "source ="]))?;
        reply[start..].split("```").next()
    };
    let query = tagged.or_else(bare).ok_or_else(|| {
        Error::invalid(format!("The model's reply holds no PPL query: [{}]", excerpt(reply)))
    })?;
    Ok(query.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().trim_end_matches(';').to_owned())
}
