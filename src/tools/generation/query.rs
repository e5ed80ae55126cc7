//! `QueryPlanningTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::drafting::{Check, Checked, Drafter, refused};
use super::target::Target;
use crate::cluster::Request;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::{quote, to_text};
use crate::expr::uri;
use crate::llm::text::first_object;
use crate::tools::indexes::Indexes;
use crate::tools::indexes::search::SearchBody;
use crate::tools::{Arguments, Context, OpenEnded, Output};

const SYSTEM_PROMPT: &str = "You turn a question into the body of an OpenSearch search. Use only the fields that you are shown. \
Compare whole values on keyword fields with term, and search text fields with match. Reply with one JSON object and nothing else.";
const USER_PROMPT: &str = "The fields:\n${parameters.listed_fields}\nA document: ${parameters.sample_document}\n\
Prefer these fields, if any are named: ${parameters.query_fields:-}\nBuild on this template, if there is one: ${parameters.template}\n\
The model for neural queries, if there is one: ${parameters.embedding_model_id:-}\n\
The time now: ${parameters.current_time}\nThe question: ${parameters.question}";
const SELECTION_SYSTEM_PROMPT: &str =
    "Choose the search template that fits the question. Reply with only its template_id, or with nothing.";
const SELECTION_USER_PROMPT: &str =
    "The templates: ${parameters.search_templates}\nThe question: ${parameters.question}";
const MATCH_ALL: &str = r#"{"size":10,"query":{"match_all":{}}}"#;

/// Has a model write the search body that answers a question, and checks it. The search is not run.
#[derive(Deserialize, JsonSchema)]
pub struct PlanQuery {
    /// Required. The question, in plain words.
    question: Option<String>,
    /// Required. Names, aliases or patterns.
    index_name: Option<Indexes>,
    /// The model that writes. Default the agent's own.
    model_id: Option<String>,
    /// `llmGenerated`, the default, or `user_templates`, with which the model first chooses a stored template.
    generation_type: Option<String>,
    /// The templates to choose from, each with a `template_id` and a `template_description`.
    search_templates: Option<String>,
}

#[derive(Deserialize)]
struct SearchTemplate {
    template_id: Option<String>,
    template_description: Option<String>,
}

impl OpenEnded for PlanQuery {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["question", "index_name"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let templates = self.templates()?;
        let (Some(question), Some(indexes)) = (&self.question, &self.index_name) else {
            return Err(Error::invalid(
                "Validation error: missing or empty required parameters \u{2014} index_name, question.",
            ));
        };
        let model_id = self.model_id.as_deref().or(context.agent_model);
        let model_id = model_id.ok_or_else(|| {
            Error::invalid("Parameter [model_id] is required, because the agent has no model.")
        })?;
        let target = Target::open(context.cluster, indexes).await.map_err(as_bad_request)?;
        let mut drafter = Drafter::new(model_id, arguments, context);
        drafter.tell("question", question);
        // masthand's own connectors read `prompt`.
        drafter.set_template("prompt", "${parameters.user_prompt}");

        let mut notes = Notes::default();
        let mut template = String::new();
        if !templates.is_empty() {
            drafter.tell("search_templates", quote(self.search_templates.as_deref().unwrap_or_default()));
            drafter.set_template(
                "system_prompt",
                arguments.raw("template_selection_system_prompt").unwrap_or(SELECTION_SYSTEM_PROMPT),
            );
            drafter.set_template(
                "user_prompt",
                arguments.raw("template_selection_user_prompt").unwrap_or(SELECTION_USER_PROMPT),
            );
            template = chosen_template(&drafter.ask().await?, &templates, context, &mut notes).await?;
        }
        let mapping = target.mappings().await?.into_values().next();
        // Upstream hands these to a prompt as JSON strings.
        drafter.tell("index_mapping", quote(&target.fit(&json!({"_doc": mapping}).to_string())));
        drafter.tell("sample_document", quote(&target.fit(&json!(target.sample().await?).to_string())));
        drafter.tell("template", quote(&template));
        drafter.tell("listed_fields", target.listed_fields());
        drafter.tell("current_time", format!("{:.0}", jiff::Timestamp::now()));
        drafter.set_template(
            "system_prompt",
            arguments.raw("query_planner_system_prompt").unwrap_or(SYSTEM_PROMPT),
        );
        drafter
            .set_template("user_prompt", arguments.raw("query_planner_user_prompt").unwrap_or(USER_PROMPT));

        let fallback = arguments.filled("fallback_query")?;
        let check = QueryCheck { target: &target, fallback: fallback.as_deref() };
        let mut checked = match drafter.draft("user_prompt", &check).await {
            Err(problem) if problem.code == Code::DraftRefused && fallback.is_some() => {
                check.fall_back(&problem.message)
            }
            drafted => drafted?,
        };
        checked.notes.append(notes);
        Ok(checked.into_output())
    }
}

impl PlanQuery {
    /// Returns the IDs of the templates to choose from. The messages are upstream's.
    fn templates(&self) -> Result<Vec<String>> {
        match self.generation_type.as_deref().map(str::to_ascii_lowercase).as_deref() {
            None | Some("llmgenerated") => return Ok(Vec::new()),
            Some("user_templates") => {}
            Some(_) => {
                return Err(Error::invalid(format!(
                    "Invalid generation type: {}. The current supported types are llmGenerated and user_templates.",
                    excerpt(self.generation_type.as_deref().unwrap_or_default())
                )));
            }
        }
        let listed = self.search_templates.as_deref();
        let listed = listed.ok_or_else(|| {
            Error::invalid("search_templates field is required when generation_type is 'user_templates'")
        })?;
        let templates: Vec<SearchTemplate> = serde_json::from_str(listed)
            .map_err(|error| Error::bad_parameter("search_templates", listed, error))?;
        let lacking = |name| Error::invalid(format!("search_templates field entries must have a {name}"));
        let mut ids = Vec::new();
        for template in templates {
            ids.push(template.template_id.ok_or_else(|| lacking("template_id"))?);
            template.template_description.ok_or_else(|| lacking("template_description"))?;
        }
        Ok(ids)
    }
}

/// Upstream answers a missing index with a 400 here.
fn as_bad_request(mut error: Error) -> Error {
    if error.code == Code::IndexMissing {
        error.status = http::StatusCode::BAD_REQUEST;
    }
    error
}

/// Returns the source of the template that a reply names. The model can choose only among those listed.
async fn chosen_template(
    reply: &str,
    ids: &[String],
    context: &Context<'_>,
    notes: &mut Notes,
) -> Result<String> {
    let named =
        first_object(reply).map_or_else(|| reply.to_owned(), |object| to_text(&object["template_id"]));
    let named = named.trim_matches(|letter: char| letter.is_whitespace() || "\"'`".contains(letter));
    let Some(id) = ids.iter().find(|id| *id == named) else {
        notes.hint("The model chose none of the [search_templates], so it wrote the query without one.");
        return Ok(String::new());
    };
    match context.cluster.fetch::<Value>(Request::get(format!("_scripts/{}", uri::query_value(id)))).await {
        Err(error) if error.status.as_u16() == 404 => {
            notes.hint(format!("The template [{id}] is not stored, so the query was written without it."));
            Ok(String::new())
        }
        stored => Ok(to_text(&stored?["script"]["source"])),
    }
}

struct QueryCheck<'a> {
    target: &'a Target<'a>,
    fallback: Option<&'a str>,
}

impl QueryCheck<'_> {
    fn fall_back(&self, reason: &str) -> Checked {
        let text = self.fallback.unwrap_or(MATCH_ALL).to_owned();
        let stand_in =
            if self.fallback.is_some() { "the fallback_query" } else { "a query that matches everything" };
        let notes =
            Gap::Unchecked(format!("This is {stand_in}, and does not answer the question. {reason}")).into();
        Checked {
            data: json!({"body": first_object(&text), "is_fallback": true}),
            text,
            checks: Vec::new(),
            notes,
        }
    }
}

impl Check for QueryCheck<'_> {
    async fn check(&self, reply: &str) -> Result<Checked> {
        let Some(start) = reply.find('{') else { return Ok(self.fall_back("The model wrote no query.")) };
        let written = serde_json::Deserializer::from_str(&reply[start..]).into_iter::<Value>().next();
        let Some(Ok(written)) = written else { return Err(refused("The search body is not valid JSON.")) };
        let body = Value::from(SearchBody::try_from(written.to_string()).map_err(refused)?.0);
        let mut notes = Notes::default();
        let checks = self.target.check_search(&body, &mut notes).await?;
        Ok(Checked { text: body.to_string(), data: json!({"body": body}), checks, notes })
    }
}
