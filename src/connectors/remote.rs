//! Calls a connector's action: signing, retries, and reading the reply whole or as it streams.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::Retryable;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::client_config::ClientConfig;
use super::connector::{Action, Connector, Protocol};
use super::credential::Credential;
use super::egress::{Egress, Redirects};
use super::failure::{Failure, reply_too_large, retry_after, unreachable_service};
use super::guard::{CallContext, Passage, Side};
use super::mutual_tls::MutualTls;
use super::payload::Payload;
use super::pre_process::without_unused_media;
use super::processing::{process_reply, process_request};
use super::stream::{Framing, StreamReader};
use crate::core::effect::{Call, Effect};
use crate::core::error::{Code, Error, Result};
use crate::core::limits::Limits;
use crate::core::memory::{COPIES, Charge};
use crate::expr::json::parse_tree;
use crate::expr::template::Variables;
use crate::llm::{self, Interface};
use crate::transport::body::{self, ReadFailure};
use crate::transport::sigv4;

/// A connector's own parameter of this name holds fields for every request. No call can set it.
pub const REQUEST_FIELDS: &str = "_request_fields";

/// A connector that is ready to be called.
#[derive(Clone)]
pub struct Remote {
    pub connector: Connector,
    pub credential: Credential,
    pub egress: Arc<Egress>,
    pub limits: Limits,
}

/// One action with its values, ready to be sent.
pub(super) struct Invocation<'a> {
    pub action: &'a Action,
    pub payload: Payload<'a>,
    pub effect: Effect,
    pub context: CallContext<'a>,
}

impl Remote {
    /// Checks what has to hold before a connector is stored.
    pub fn check(&self) -> Result<()> {
        let connector = &self.connector;
        let nothing = Variables::new(self.limits.template_size);
        let payload = Payload::new(connector, &nothing);
        if let Some(mutual_tls) = MutualTls::of(&self.config(), &self.credential)? {
            let urls = connector.actions.iter().map(|action| &action.url).chain(&connector.url);
            // A URL that a call has to complete is checked then.
            for url in urls.filter_map(|url| payload.url(url).ok()) {
                MutualTls::require_https(&url)?;
            }
            mutual_tls.build(reqwest::Client::builder())?;
        }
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
        for action in &connector.actions {
            self.egress.require_trusted(&payload.partly_filled(&action.url)?)?;
        }
        Ok(())
    }

    /// Asks for a stream, and hands each piece of the model's text over as it arrives. Returns `None`
    /// if the reply can only be had whole.
    pub(super) async fn fetch_streaming(
        &self,
        invocation: &Invocation<'_>,
        interface: Interface,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Option<Value>> {
        let mut body: Value = serde_json::from_str(&self.body_of(invocation).await?).unwrap_or_default();
        let usual_url = invocation.payload.url(&invocation.action.url)?;
        let mut url = usual_url.clone();
        let provider = interface.provider();
        if !body.as_object_mut().is_some_and(|body| provider.ask_for_stream(body, &mut url)) {
            return Ok(None);
        }
        let has_own_route = url != usual_url;
        let body = self.with_operators_fields(body.to_string())?;
        let mut has_words = false;
        let mut pass_on = |words: &str| {
            has_words = true;
            on_words(words);
        };
        match self.stream(invocation, url, body, interface, &mut pass_on).await {
            // A route for streams takes a permission of its own, and not every model has one.
            Err(error) if has_own_route && !has_words && matches!(error.status.as_u16(), 400 | 403 | 404) => {
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    async fn stream(
        &self,
        invocation: &Invocation<'_>,
        url: Url,
        body: String,
        interface: Interface,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Value> {
        let outgoing = self.outgoing(invocation, url, body).await?;
        let on_words = tokio::sync::Mutex::new(on_words);
        let attempt = || async {
            let response = self.send(&outgoing).await?;
            let Some(framing) = Framing::of(&response) else {
                let reply = self.read_json(response, invocation).await?;
                return Ok(process_reply(reply, &invocation.payload, &self.limits).await?);
            };
            let (mut on_words, mut has_streamed) = (on_words.lock().await, false);
            let mut pass_on = |words: &str| {
                has_streamed = true;
                on_words(words);
            };
            let reader = StreamReader {
                assembler: interface.provider().assembler(),
                credential: &self.credential,
                on_words: &mut pass_on,
            };
            reader
                .read(response, framing, &self.limits)
                .await
                .map_err(|error| Failure { has_streamed, ..error.into() })
        };
        self.with_retries(attempt).await
    }

    /// Returns the service's reply as it came.
    pub(super) async fn fetch_from(
        &self,
        invocation: &Invocation<'_>,
        url: Url,
        body: String,
    ) -> Result<Value> {
        let outgoing = self.outgoing(invocation, url, body).await?;
        match self.with_retries(|| self.send(&outgoing)).await {
            Ok(response) => self.read_json(response, invocation).await,
            Err(error) => {
                // Some services quote what the model wrote in their error.
                if matches!(error.code, Code::Relayed | Code::BadReply) {
                    invocation.context.check(Side::Output, || Passage::of_error(&error.message)).await?;
                }
                Err(error)
            }
        }
    }

    pub(super) async fn body_of(
        &self,
        Invocation { action, payload, .. }: &Invocation<'_>,
    ) -> Result<String> {
        let body = match &action.request_body {
            Some(template) => payload.body(template)?,
            None => payload.get("http_body").unwrap_or_default().to_owned(),
        };
        let body = without_unused_media(action, body)?;
        process_request(self.with_operators_fields(body)?, payload, &self.limits).await
    }

    fn with_operators_fields(&self, body: String) -> Result<String> {
        match self.connector.parameters.get(REQUEST_FIELDS) {
            Some(fields) => with_fields(&body, fields),
            None => Ok(body),
        }
    }

    pub(super) fn config(&self) -> ClientConfig {
        self.connector.client_config.clone().unwrap_or_default()
    }

    pub(super) fn client(&self, url: &Url) -> Result<reqwest::Client> {
        let config = self.config();
        let mutual_tls = MutualTls::of(&config, &self.credential)?;
        self.egress.client(url, &config, mutual_tls.as_ref(), Redirects::WithinOrigin)
    }

    /// Admits a call, once however often it is tried.
    async fn outgoing(&self, invocation: &Invocation<'_>, url: Url, body: String) -> Result<Outgoing> {
        let Invocation { action, payload, effect, context } = invocation;
        context.check(Side::Input, || Passage::of_request(&body, action, payload)).await?;
        let mut charge = Charge::default();
        charge.grow(body.len() * COPIES).await?;
        let method: Method = action.method.parse().unwrap_or_default();
        let client = self.client(&url)?;
        let mut headers = payload.headers(&action.headers, &self.credential)?;
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        context.session.permit.admit(Call {
            effect: *effect,
            destination: url.host_str().unwrap_or_default().to_owned(),
            method: method.clone(),
            path: self.credential.redact(url.path().to_owned()),
        })?;
        Ok(Outgoing { client, method, url, headers, body, _charge: charge })
    }

    /// Returns a response whose status is a success.
    async fn send(&self, outgoing: &Outgoing) -> Result<reqwest::Response, Failure> {
        let Outgoing { client, method, url, headers, body, .. } = outgoing;
        let mut request = reqwest::Request::new(method.clone(), url.clone());
        *request.headers_mut() = headers.clone();
        *request.body_mut() = (!body.is_empty()).then(|| body.clone().into());
        if let Some(Signing { keys, region, service }) = self.signing()? {
            sigv4::sign(&mut request, keys, region, service)
                .map_err(|error| Error::invalid(format!("Cannot sign the request: {error}")))?;
        }
        let response =
            client.execute(request).await.map_err(|error| unreachable_service(&error.without_url()))?;
        let retry_after = retry_after(response.headers());
        self.require_success(response).await.map_err(|error| Failure { retry_after, ..error.into() })
    }

    /// Tries again after failures that may pass, no sooner than the service asks.
    async fn with_retries<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let config = self.config();
        let started = Instant::now();
        let may_pass = |Failure { error, retry_after, has_streamed }: &Failure| {
            let next_try = started.elapsed().saturating_add(retry_after.unwrap_or_default());
            (error.status == StatusCode::TOO_MANY_REQUESTS || error.status.is_server_error())
                && next_try.as_secs() < config.retry_timeout_seconds
                && !has_streamed
        };
        let pause = |failure: &Failure, planned: Option<Duration>| {
            Some(planned?.max(failure.retry_after.unwrap_or_default()))
        };
        attempt.retry(config.backoff()).when(may_pass).adjust(pause).await.map_err(|mut failure| {
            if let Some(wait) = failure.retry_after {
                failure.error.message += &format!(" It asks to be tried again in {} s.", wait.as_secs());
            }
            failure.error
        })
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
            Err(ReadFailure::TooLarge) => Err(reply_too_large(&self.limits)),
            Err(ReadFailure::Refused(error)) => Err(error),
            Err(ReadFailure::Transport(error)) => Err(unreachable_service(&error)),
        }
    }

    async fn read_json(&self, response: reqwest::Response, invocation: &Invocation<'_>) -> Result<Value> {
        let Invocation { action, context, .. } = invocation;
        let text = self.read_text(response).await?;
        if text.trim().is_empty() {
            return Err(Error::new(Code::BadReply, "Remote service returned empty response body"));
        }
        let reply = match parse_tree(&text)? {
            Some(reply) => reply,
            None if action.is_prediction() => llm::read_other_than_json(text.clone())?,
            None => text.as_str().into(),
        };
        context.check(Side::Output, || Passage::of_reply(&text, &reply)).await?;
        Ok(reply)
    }
}

/// A request that is ready to be sent, as often as it takes.
struct Outgoing {
    client: reqwest::Client,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: String,
    _charge: Charge,
}

/// Adds the operator's fields to a request. An object is merged, and a null removes its field.
fn with_fields(body: &str, fields: &str) -> Result<String> {
    fn merge(into: &mut Value, fields: Value) {
        match (into, fields) {
            (Value::Object(members), Value::Object(fields)) => {
                for (name, field) in fields {
                    match field {
                        Value::Null => _ = members.shift_remove(&name),
                        _ => merge(members.entry(name).or_insert(Value::Null), field),
                    }
                }
            }
            (into, field) => *into = field,
        }
    }
    let unusable =
        || Error::invalid(format!("[{REQUEST_FIELDS}] and the request's body both have to be JSON objects."));
    let object = |text| parse_tree(text)?.filter(Value::is_object).ok_or_else(unusable);
    let mut body = object(body)?;
    merge(&mut body, object(fields)?);
    Ok(body.to_string())
}

struct Signing<'a> {
    keys: sigv4::Keys,
    region: &'a str,
    service: &'a str,
}
