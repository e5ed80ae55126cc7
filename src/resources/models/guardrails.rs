//! A model's guardrails, which refuse a request or a reply by patterns, by stop words or by a second model's verdict.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::{serde_as, skip_serializing_none};

use crate::cluster::Session;
use crate::connectors::{Guard, select};
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::core::work;
use crate::expr::lenient::{List, Object, Text};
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

    /// Warns of patterns that refuse less than their author is likely to think.
    pub(super) fn add_warnings(&self, notes: &mut Notes) {
        if self.input_guardrail.as_ref().is_some_and(|input| input.model_id.is_some()) {
            notes.hint(
                "The input's judge sees only the parameter [question]. A call without one is not judged.",
            );
        }
        for pattern in self.sides().flat_map(|side| side.regex.iter().flatten()) {
            if !pattern.contains("(?s") && !pattern.contains("(?is") && !pattern.contains("\\n") {
                notes.hint(
                    "A guardrail's pattern has to match the whole JSON body, which may have several lines. \
                     Write it as (?s).*words.*",
                );
            }
        }
    }

    fn sides(&self) -> impl Iterator<Item = &Guardrail> {
        self.input_guardrail.iter().chain(&self.output_guardrail)
    }
}

#[async_trait]
impl Guard for Enforcer<'_> {
    async fn check_request(&self, body: &str, question: Option<&str>, session: &Session) -> Result<()> {
        self.apply(&self.guardrails.input_guardrail, "user input", body, question, session).await
    }

    async fn check_reply(&self, body: &str, session: &Session) -> Result<()> {
        self.apply(&self.guardrails.output_guardrail, "LLM output", body, Some(body), session).await
    }

    fn checks_replies(&self) -> bool {
        self.guardrails.output_guardrail.is_some()
    }
}

impl Enforcer<'_> {
    /// A check that cannot be made fails the call, where upstream lets it pass.
    async fn apply(
        &self,
        guardrail: &Option<Guardrail>,
        subject: &str,
        body: &str,
        for_judge: Option<&str>,
        session: &Session,
    ) -> Result<()> {
        let Some(guardrail) = guardrail else { return Ok(()) };
        let is_refused = self.refuses(guardrail, body, for_judge, session).await;
        if is_refused
            .map_err(|error| error.during(format!("The guardrail for {subject} could not be applied")))?
        {
            return Err(Error::invalid(format!("guardrails triggered for {subject}")));
        }
        Ok(())
    }

    async fn refuses(
        &self,
        guardrail: &Guardrail,
        body: &str,
        for_judge: Option<&str>,
        session: &Session,
    ) -> Result<bool> {
        if any_matches(guardrail.regex.iter().flatten(), body).await? {
            return Ok(true);
        }
        for stop_words in guardrail.stop_words.iter().flatten() {
            if stop_words.are_in(body, session).await? {
                return Ok(true);
            }
        }
        let (Some(model_id), Some(question)) = (&guardrail.model_id, for_judge) else { return Ok(false) };
        let reply = self.judges.ask_judge(model_id, question, session).await?;
        let mut verdict = reply.get("response").cloned();
        if let Some(path) = &guardrail.response_filter {
            verdict =
                select(reply.to_string(), "response_filter", path, *session.limits()).await?.or(verdict);
        }
        let verdict = verdict.unwrap_or(reply).to_string();
        Ok(!any_matches(&guardrail.response_validation_regex, &verdict).await?)
    }
}

impl StopWords {
    /// The words are queries in the index's percolator field `query`.
    async fn are_in(&self, text: &str, session: &Session) -> Result<bool> {
        let index = uri::segment(&self.index_name)
            .ok_or_else(|| Error::bad_parameter("index_name", &self.index_name, "expected an index"))?;
        let document: Map<_, _> =
            self.source_fields.iter().map(|field| (field.clone(), text.into())).collect();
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
        let pattern = Pattern::whole(source, "", &mut budget);
        budget.require_memory()?;
        patterns.push(pattern.map_err(|why| Error::bad_parameter("guardrails", source, why))?);
    }
    Ok(patterns)
}

async fn any_matches<'a>(sources: impl IntoIterator<Item = &'a String>, text: &str) -> Result<bool> {
    let patterns = compile(sources)?;
    let text = text.to_owned();
    work::run(move |stop| {
        for pattern in &patterns {
            if pattern.is_match(&text, stop)? {
                return Ok(true);
            }
        }
        Ok(false)
    })
    .await
}
