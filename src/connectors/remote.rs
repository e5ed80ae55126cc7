//! Calls a connector's action: signing, retries, and reading the reply whole or as it streams.

use std::sync::Arc;
use std::time::Instant;

use backon::Retryable;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use serde_json::Value;
use sse_stream::SseStream;

use super::client_config::ClientConfig;
use super::connector::{Action, Connector, Protocol};
use super::credential::Credential;
use super::egress::Egress;
use super::payload::Payload;
use super::processing::{process_reply, process_request};
use crate::core::body::{self, ReadFailure};
use crate::core::effect::{Call, Effect, Permit};
use crate::core::error::{Code, Error, Result};
use crate::core::limits::{self, Limits};
use crate::core::memory::{COPIES, Charge, tree_size};
use crate::core::sigv4;
use crate::expr::json::parse_tree;
use crate::expr::template::Variables;
use crate::llm::{Interface, StreamAssembler};

/// The names of the built-in post-process functions start with this. Any other is a Painless script.
pub(super) const BUILT_IN_POST_PROCESS: &str = "connector.post_process.";

/// A connector that is ready to be called.
#[derive(Clone)]
pub struct Remote {
    pub connector: Connector,
    pub credential: Credential,
    pub egress: Arc<Egress>,
    pub limits: Limits,
}

/// One action with its values, and the permit to send it.
pub(super) struct Invocation<'a> {
    pub action: &'a Action,
    pub payload: Payload<'a>,
    pub effect: Effect,
    pub permit: &'a Permit,
}

impl Remote {
    /// Checks what has to hold before a connector is stored.
    pub fn check(&self) -> Result<()> {
        let connector = &self.connector;
        if connector.is_mcp() {
            let url = connector
                .url
                .as_deref()
                .ok_or_else(|| Error::invalid("MCP Connector url is null or blank"))?;
            return self.egress.require_trusted(url);
        }
        if self.credential.is_empty() {
            return Err(Error::invalid("Connector credential is null or empty list"));
        }
        if connector.actions.is_empty() {
            return Err(Error::invalid("No actions configured for this connector"));
        }
        self.signing()?;
        let nothing = Variables::new(self.limits.template_size);
        for action in &connector.actions {
            self.egress.require_trusted(&Payload::new(connector, &nothing).partly_filled(&action.url)?)?;
        }
        Ok(())
    }

    /// Calls any action. masthand cannot know what one sets off, so it counts as a write.
    pub async fn call(&self, action: &str, variables: &Variables<'_>, permit: &Permit) -> Result<Value> {
        let action = self.connector.action(action)?;
        let payload = Payload::new(&self.connector, variables);
        self.call_whole(&Invocation { action, payload, effect: Effect::Writes, permit }).await
    }

    /// Returns the method and URL of an action, or `None` for a GET.
    pub fn write_target(&self, action: &str, variables: &Variables<'_>) -> Result<Option<String>> {
        let action = self.connector.action(action)?;
        if action.method == Method::GET.as_str() {
            return Ok(None);
        }
        Ok(Some(format!("{} {}", action.method, Payload::new(&self.connector, variables).url(&action.url)?)))
    }

    /// Asks the model, and returns its reply after `response_filter`, always as an object.
    pub async fn ask(&self, variables: &Variables<'_>, permit: &Permit) -> Result<Value> {
        self.call_whole(&self.prediction(variables, permit)?).await
    }

    /// Does the same, and hands each piece of the model's text over as it arrives.
    pub async fn ask_streaming(
        &self,
        variables: &Variables<'_>,
        permit: &Permit,
        interface: Interface,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Value> {
        let invocation = self.prediction(variables, permit)?;
        require_no_script(&invocation)?;
        let mut request: Value = serde_json::from_str(&self.body_of(&invocation).await?).unwrap_or_default();
        let assembler =
            request.as_object_mut().and_then(|request| interface.provider().start_stream(request));
        let Some(assembler) = assembler else { return self.call_whole(&invocation).await };
        let response = self.send(&invocation, request.to_string()).await?;
        let content_type = response.headers().get(CONTENT_TYPE);
        if content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            self.read_stream(response, assembler, on_words).await
        } else {
            process_reply(self.read_json(response).await?, &invocation.payload, &self.limits).await
        }
    }

    /// Asking a model changes nothing, unless its connector asks with a method that is meant to.
    pub(super) fn prediction<'a>(
        &'a self,
        variables: &'a Variables<'a>,
        permit: &'a Permit,
    ) -> Result<Invocation<'a>> {
        let action = self.connector.action("predict")?;
        let effect = if matches!(action.method.as_str(), "GET" | "POST") {
            Effect::CallsOutside
        } else {
            Effect::Writes
        };
        Ok(Invocation { action, payload: Payload::new(&self.connector, variables), effect, permit })
    }

    pub(super) async fn call_whole(&self, invocation: &Invocation<'_>) -> Result<Value> {
        require_no_script(invocation)?;
        process_reply(self.fetch(invocation).await?, &invocation.payload, &self.limits).await
    }

    /// Returns the service's reply as it came.
    pub(super) async fn fetch(&self, invocation: &Invocation<'_>) -> Result<Value> {
        self.read_json(self.send(invocation, self.body_of(invocation).await?).await?).await
    }

    async fn body_of(&self, Invocation { action, payload, .. }: &Invocation<'_>) -> Result<String> {
        let body = match &action.request_body {
            Some(template) => payload.body(template)?,
            None => payload.get("http_body").unwrap_or_default().to_owned(),
        };
        process_request(body, payload, &self.limits).await
    }

    pub(super) fn config(&self) -> ClientConfig {
        self.connector.client_config.clone().unwrap_or_default()
    }

    /// Returns a response whose status is a success, trying again after failures that may pass.
    async fn send(&self, invocation: &Invocation<'_>, body: String) -> Result<reqwest::Response> {
        let Invocation { action, payload, effect, permit } = invocation;
        let mut body_charge = Charge::default();
        body_charge.grow(body.len() * COPIES).await?;
        let method: Method = action.method.parse().unwrap_or_default();
        let url = payload.url(&action.url)?;
        let config = self.config();
        let client = self.egress.client(&url, &config)?;
        let mut headers = payload.headers(&action.headers, &self.credential)?;
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        permit.admit(Call {
            effect: *effect,
            destination: url.host_str().unwrap_or_default().to_owned(),
            method: method.clone(),
            path: self.credential.redact(url.path().to_owned()),
        })?;

        let attempt = || async {
            let mut request = reqwest::Request::new(method.clone(), url.clone());
            *request.headers_mut() = headers.clone();
            *request.body_mut() = (!body.is_empty()).then(|| body.clone().into());
            if let Some(Signing { keys, region, service }) = self.signing()? {
                sigv4::sign(&mut request, keys, region, service)
                    .map_err(|error| Error::invalid(format!("Cannot sign the request: {error}")))?;
            }
            let response =
                client.execute(request).await.map_err(|error| unreachable_service(&error.without_url()))?;
            self.require_success(response).await
        };
        let started = Instant::now();
        let may_pass = |error: &Error| {
            (error.status == StatusCode::TOO_MANY_REQUESTS || error.status.is_server_error())
                && started.elapsed().as_secs() < config.retry_timeout_seconds
        };
        attempt.retry(config.backoff()).when(may_pass).await
    }

    /// Returns what requests are signed with, if they are signed.
    fn signing(&self) -> Result<Option<Signing<'_>>> {
        if self.connector.protocol != Protocol::AwsSigv4 {
            return Ok(None);
        }
        let secret = |name| self.credential.expose(name);
        let (Some(access_key), Some(secret_key)) = (secret("access_key"), secret("secret_key")) else {
            return Err(Error::invalid("Missing credential: give access_key and secret_key"));
        };
        let setting = |name: &'static str| {
            let value = self.connector.parameters.get(name).map(String::as_str).or(secret(name));
            value.ok_or_else(|| Error::invalid(format!("Missing {}", name.replace('_', " "))))
        };
        let token = secret("session_token").map(str::to_owned);
        let keys = sigv4::Keys::new(access_key, secret_key, token, None, "masthand");
        Ok(Some(Signing { keys, region: setting("region")?, service: setting("service_name")? }))
    }

    async fn require_success(&self, response: reqwest::Response) -> Result<reqwest::Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let quoted: String = self.read_text(response).await.unwrap_or_default().chars().take(2000).collect();
        let message = format!("Error from remote service: {quoted}");
        Err(if status.as_u16() >= 400 {
            Error::relayed(status, message)
        } else {
            Error::new(Code::BadReply, message)
        })
    }

    async fn read_text(&self, response: reqwest::Response) -> Result<String> {
        match body::read_reply(reqwest::Body::from(response), self.limits.reply_size).await {
            Ok(whole) => Ok(self.credential.redact(String::from_utf8_lossy(&whole.bytes).into_owned())),
            Err(ReadFailure::TooLarge) => Err(self.reply_too_large()),
            Err(ReadFailure::Refused(error)) => Err(error),
            Err(ReadFailure::Transport(error)) => Err(unreachable_service(&error)),
        }
    }

    fn reply_too_large(&self) -> Error {
        let limit = limits::size(self.limits.reply_size);
        Error::new(
            Code::RemoteUnreachable,
            format!("The remote service's reply is larger than {limit} (--max-reply-size)."),
        )
    }

    async fn read_json(&self, response: reqwest::Response) -> Result<Value> {
        let text = self.read_text(response).await?;
        if text.trim().is_empty() {
            return Err(Error::new(Code::BadReply, "Remote service returned empty response body"));
        }
        Ok(parse_tree(&text)?.unwrap_or_else(|| text.into()))
    }

    async fn read_stream(
        &self,
        response: reqwest::Response,
        mut assembler: Box<dyn StreamAssembler>,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Value> {
        let mut charge = Charge::default();
        let mut length = 0;
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| unreachable_service(&error))?;
            length += chunk.len();
            if length > self.limits.reply_size {
                return Err(self.reply_too_large());
            }
            charge.grow_now(length * COPIES).map(|()| chunk)
        });
        let mut events = SseStream::from_bytes_stream(chunks);
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| unreachable_service(&error))?;
            let Some(data) = event.data.filter(|data| data != "[DONE]") else { continue };
            let _tree = Charge::now(tree_size(data.as_bytes()))?;
            let chunk: Value = serde_json::from_str(&self.credential.redact(data))
                .map_err(|error| unreachable_service(&error))?;
            if !chunk["error"].is_null() {
                return Err(Error::new(
                    Code::BadReply,
                    format!("Error from remote service: {}", chunk["error"]),
                ));
            }
            if let Some(words) = assembler.add(&chunk) {
                on_words(words);
            }
        }
        assembler
            .finish()
            .ok_or_else(|| Error::new(Code::BadReply, "The model's stream ended before its answer did."))
    }
}

struct Signing<'a> {
    keys: sigv4::Keys,
    region: &'a str,
    service: &'a str,
}

/// A pre-process script is skipped for a call with plain parameters, unless the call asks for it.
fn require_no_script(Invocation { action, payload, .. }: &Invocation) -> Result<()> {
    let is_asked_for = payload.get("pre_process_function.process_remote_inference_input") == Some("true");
    match (&action.pre_process_function, &action.post_process_function) {
        (Some(function), _) if is_asked_for => Err(unsupported_function("pre_process_function", function)),
        (_, Some(function)) if !function.starts_with(BUILT_IN_POST_PROCESS) => {
            Err(unsupported_function("post_process_function", function))
        }
        _ => Ok(()),
    }
}

pub(super) fn unsupported_function(field: &str, function: &str) -> Error {
    if function.starts_with("connector.") {
        return Error::bad_parameter(field, function, "masthand lacks this built-in function");
    }
    Error::invalid(format!(
        "The connector's {field} is a Painless script, which masthand cannot run. Use a built-in function, response_filter or output_processors."
    ))
}

/// A refusal by the rules on where calls may go keeps its own words.
fn unreachable_service(error: &(dyn std::error::Error + 'static)) -> Error {
    let mut cause = error;
    loop {
        if let Some(refusal) = cause.downcast_ref::<Error>() {
            return refusal.clone();
        }
        match cause.source() {
            Some(deeper) => cause = deeper,
            None => {
                return Error::new(
                    Code::RemoteUnreachable,
                    format!("Error communicating with remote model: {cause}"),
                );
            }
        }
    }
}
