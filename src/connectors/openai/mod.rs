//! Asks again in the way that one of OpenAI's models wants, when it refuses a chat completion.
//!
//! The refusal decides, and not the model's name or host. So a new model needs no new release, a
//! gateway works too, and a server such as Ollama is only ever sent the usual request.

mod responses;

use serde_json::{Map, Value};
use url::Url;

use super::presets::QUESTION_MESSAGE;
use super::remote::{Invocation, REQUEST_FIELDS, Remote};
use crate::core::error::{Code, Error, Result};
use crate::llm::Interface;

type Request = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
enum Refusal {
    /// The model takes tools, or any request at all, only on the Responses API.
    Route,
    /// The limit on tokens has another name.
    MaxTokens,
    Temperature,
    /// An organisation has to be verified to get streams from some models.
    Stream,
}

impl Refusal {
    fn in_error(error: &Error) -> Option<Self> {
        if error.code != Code::Relayed || !matches!(error.status.as_u16(), 400 | 404) {
            return None;
        }
        [
            ("v1/responses", Self::Route),
            ("'max_completion_tokens' instead", Self::MaxTokens),
            ("'temperature' does not support", Self::Temperature),
            ("'temperature' is not supported", Self::Temperature),
            ("verified to stream", Self::Stream),
        ]
        .into_iter()
        .find_map(|(words, refusal)| error.message.contains(words).then_some(refusal))
    }
}

impl Remote {
    /// Returns the service's reply. A request is changed only if masthand made its connector.
    pub(super) async fn fetch(&self, invocation: &Invocation<'_>) -> Result<Value> {
        let url = invocation.payload.url(&invocation.action.url)?;
        let body = self.body_of(invocation).await?;
        let request = self.is_openai_preset().then(|| serde_json::from_str::<Request>(&body));
        let Some(Ok(request)) = request else { return self.fetch_from(invocation, url, body).await };
        if responses::is_continued_in(&body) {
            return self.fetch_response(invocation, &url, &request).await;
        }
        Box::pin(self.fetch_completion(invocation, &url, request)).await
    }

    /// Whether a stream is of no use, because an earlier turn had to go to the Responses API.
    pub(super) fn continues_a_response(&self, invocation: &Invocation<'_>) -> bool {
        self.is_openai_preset()
            && invocation.payload.get("_interactions").is_some_and(responses::is_continued_in)
    }

    /// Whether [`Self::fetch`] may get the answer that a request for a stream was refused.
    pub(super) fn may_overcome(&self, error: &Error) -> bool {
        self.is_openai_preset() && Refusal::in_error(error).is_some()
    }

    fn is_openai_preset(&self) -> bool {
        let parameters = &self.connector.parameters;
        parameters.contains_key(QUESTION_MESSAGE)
            && parameters.get("_llm_interface").is_some_and(|name| name == Interface::OpenAi.name())
    }

    /// Each change removes its own cause, so the loop ends after a few.
    async fn fetch_completion(
        &self,
        invocation: &Invocation<'_>,
        url: &Url,
        mut request: Request,
    ) -> Result<Value> {
        let mut on_responses_api = None;
        loop {
            let body = Value::Object(request.clone()).to_string();
            let error = match self.fetch_from(invocation, url.clone(), body).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match Refusal::in_error(&error) {
                Some(Refusal::MaxTokens) if let Some(limit) = request.shift_remove("max_tokens") => {
                    request.entry("max_completion_tokens").or_insert(limit);
                }
                Some(Refusal::Temperature)
                    if !self.is_chosen(invocation, "temperature")
                        && request.shift_remove("temperature").is_some() => {}
                Some(Refusal::Route) if on_responses_api.is_none() => {
                    // A gateway may lack that route, or a key the right to it. Most models then still
                    // take tools here if they do not reason.
                    let may_go_without_reasoning =
                        error.message.contains("'none'") && !request.contains_key("reasoning_effort");
                    match self.fetch_response(invocation, url, &request).await {
                        Err(failure) if may_go_without_reasoning && is_lasting(&failure) => {
                            on_responses_api = Some(failure)
                        }
                        outcome => return outcome,
                    }
                    request.insert("reasoning_effort".to_owned(), "none".into());
                }
                _ => return Err(on_responses_api.unwrap_or(error)),
            }
        }
    }

    async fn fetch_response(
        &self,
        invocation: &Invocation<'_>,
        url: &Url,
        request: &Request,
    ) -> Result<Value> {
        let mut request = request.clone();
        // A model that reasons takes no temperature.
        if !self.is_chosen(invocation, "temperature") {
            request.shift_remove("temperature");
        }
        let (url, body) = responses::request(url, request);
        let reply = self.fetch_from(invocation, url, body.to_string()).await;
        reply
            .and_then(|reply| responses::as_completion(&reply))
            .map_err(|error| error.during("The model wants OpenAI's Responses API"))
    }

    /// Whether a person set this field of the request, so that it must not be dropped in silence.
    fn is_chosen(&self, invocation: &Invocation<'_>, field: &str) -> bool {
        let settings =
            [invocation.action.request_body.as_ref(), self.connector.parameters.get(REQUEST_FIELDS)];
        settings.into_iter().flatten().any(|text| text.contains(&format!("\"{field}\"")))
    }
}

fn is_lasting(error: &Error) -> bool {
    error.code == Code::BadReply || (error.status.is_client_error() && error.status.as_u16() != 429)
}
