//! A model's guardrails, which refuse a request or a reply by patterns, by stop words or by a second model's verdict.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::{serde_as, skip_serializing_none};

use crate::cluster::Session;
use crate::connectors::{Guard, Passage, Side, select};
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::core::work;
use crate::expr::lenient::{List, Object, Text, Unread};
use crate::expr::pattern::{CompileBudget, Pattern};
use crate::expr::uri;

#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
pub struct Guardrails {
    #[serde_as(deserialize_as = "Option<Text>")]
    #[serde(default)]
    r#type: Option<String>,
    #[serde_as(deserialize_as = "Option<Object>")]
    #[serde(default)]
    input_guardrail: Option<Guardrail>,
    #[serde_as(deserialize_as = "Option<Object>")]
    #[serde(default)]
    output_guardrail: Option<Guardrail>,
    #[serde(flatten, skip_serializing)]
    unread: Unread,
}

/// The first two members are those of the type `local_regex`, and the others those of the type `model`.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
struct Guardrail {
    #[serde_as(deserialize_as = "Option<List<Object>>")]
    #[serde(default)]
    stop_words: Option<Vec<StopWords>>,
    #[serde_as(deserialize_as = "Option<List<Text>>")]
    #[serde(default)]
    regex: Option<Vec<String>>,
    model_id: Option<String>,
    response_filter: Option<String>,
    response_validation_regex: Option<String>,
    #[serde(flatten, skip_serializing)]
    unread: Unread,
}

#[derive(Clone, Serialize, Deserialize)]
struct StopWords {
    index_name: String,
    source_fields: Vec<String>,
}

/// Asks the model that a guardrail names as its judge.
#[async_trait]
pub(super) trait Judges: Sync {
    async fn ask_judge(&self, model_id: &str, question: &str, session: &Session) -> Result<Value>;
}

pub(super) struct Enforcer<'a> {
    pub guardrails: &'a Guardrails,
    pub judges: &'a dyn Judges,
}

impl Guardrails {
    /// Returns them as they are stored. One that could never be applied would fail every call, or let all pass.
    pub(super) fn checked(mut self) -> Result<Self> {
        let type_name = self.r#type.as_deref().unwrap_or("local_regex").trim().to_ascii_lowercase();
        if type_name != "local_regex" && type_name != "model" {
            return Err(Error::invalid(
                "The type of guardrails is required, can not be null. It is local_regex or model.",
            ));
        }
        for side in self.sides() {
            let has_judge = side.model_id.is_some();
            if has_judge != (type_name == "model") || has_judge != side.response_validation_regex.is_some() {
                return Err(Error::invalid(
                    "A guardrail of the type model has a model_id and a response_validation_regex, and no other has.",
                ));
            }
            compile(side.regex.iter().flatten().chain(&side.response_validation_regex))?;
        }
        self.r#type = Some(type_name);
        Ok(self)
    }

    pub(super) fn judge_ids(&self) -> impl Iterator<Item = &str> {
        self.sides().filter_map(|side| side.model_id.as_deref())
    }

    pub(super) fn note_ignored_parts(&self, notes: &mut Notes) {
        self.unread.add_note("[guardrails]", notes);
        for side in self.sides() {
            side.unread.add_note("a guardrail", notes);
        }
    }

    fn on(&self, side: Side) -> Option<&Guardrail> {
        match side {
            Side::Input => self.input_guardrail.as_ref(),
            Side::Output => self.output_guardrail.as_ref(),
        }
    }

    fn sides(&self) -> impl Iterator<Item = &Guardrail> {
        self.input_guardrail.iter().chain(&self.output_guardrail)
    }
}

#[async_trait]
impl Guard for Enforcer<'_> {
    fn checks(&self, side: Side) -> bool {
        self.guardrails.on(side).is_some()
    }

    /// A check that cannot be made fails the call.
    async fn check(&self, side: Side, passage: &Passage, session: &Session) -> Result<()> {
        let Some(guardrail) = self.guardrails.on(side) else { return Ok(()) };
        let subject = match side {
            Side::Input => "user input",
            Side::Output => "LLM output",
        };
        let is_refused = self.refuses(guardrail, passage, session).await;
        if is_refused
            .map_err(|error| error.during(format!("The guardrail for {subject} could not be applied")))?
        {
            return Err(Error::invalid(format!("guardrails triggered for {subject}")));
        }
        Ok(())
    }
}

impl Enforcer<'_> {
    async fn refuses(&self, guardrail: &Guardrail, passage: &Passage, session: &Session) -> Result<bool> {
        if any_matches(guardrail.regex.iter().flatten(), passage.readings.clone()).await? {
            return Ok(true);
        }
        for stop_words in guardrail.stop_words.iter().flatten() {
            if stop_words.are_in(&passage.readings, session).await? {
                return Ok(true);
            }
        }
        let (Some(model_id), Some(question)) = (&guardrail.model_id, &passage.for_judge) else {
            return Ok(false);
        };
        let reply = self.judges.ask_judge(model_id, question, session).await?;
        let mut verdict = reply.get("response").cloned();
        if let Some(path) = &guardrail.response_filter {
            verdict =
                select(reply.to_string(), "response_filter", path, *session.limits()).await?.or(verdict);
        }
        let verdict = verdict.unwrap_or(reply).to_string();
        Ok(!any_matches(&guardrail.response_validation_regex, [verdict].into()).await?)
    }
}

impl StopWords {
    /// The words are queries in the index's percolator field `query`.
    async fn are_in(&self, texts: &[String], session: &Session) -> Result<bool> {
        let index = uri::segment(&self.index_name)
            .ok_or_else(|| Error::bad_parameter("index_name", &self.index_name, "expected an index"))?;
        let document: Map<_, _> =
            self.source_fields.iter().map(|field| (field.clone(), texts.into())).collect();
        let search = json!({"size": 0, "query": {"percolate": {"field": "query", "document": document}}});
        let found =
            session.on_default_cluster().search::<Value>(&format!("{index}/_search"), &search).await?;
        if found.shards == 0 {
            return Err(Error::invalid(format!("No index is named [{}].", self.index_name)));
        }
        Ok(found.total > 0)
    }
}

fn compile<'a>(sources: impl IntoIterator<Item = &'a String>) -> Result<Vec<Pattern>> {
    let mut budget = CompileBudget::default();
    let mut patterns = Vec::new();
    for source in sources {
        // A dot matches a line break too, or one would be enough to get any words past `.*words.*`.
        let pattern = Pattern::whole(source, "s", &mut budget);
        budget.require_memory()?;
        patterns.push(pattern.map_err(|why| Error::bad_parameter("guardrails", source, why))?);
    }
    Ok(patterns)
}

async fn any_matches<'a>(
    sources: impl IntoIterator<Item = &'a String>,
    texts: Arc<[String]>,
) -> Result<bool> {
    let patterns = compile(sources)?;
    work::run(move |stop| {
        for pattern in &patterns {
            for text in texts.iter() {
                if pattern.is_match(text, stop)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    })
    .await
}
