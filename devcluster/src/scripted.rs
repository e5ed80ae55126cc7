//! A model, or an MCP server, that says what it is told to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// One request that is expected, and its answer.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exchange {
    /// The `method`, `path`, `headers` and `body`. Only scenarios check it.
    pub received: Value,
    /// Without one, the reply breaks off.
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    /// A string is sent as it is.
    pub sent: Value,
    /// These are sent in place of `sent`, for a format that is not text.
    pub bytes: Vec<u8>,
    pub delay_ms: u64,
}

impl Exchange {
    pub fn ok(sent: Value) -> Self {
        Self { status: Some(200), sent, ..Self::default() }
    }

    /// A stream of server-sent events.
    pub fn events(chunks: &[Value]) -> Self {
        let text: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
        Self { headers: vec![("content-type".into(), "text/event-stream".into())], ..Self::ok(text.into()) }
    }
}

/// Whether a request belongs to MCP, whose clients differ in their IDs and greetings.
pub fn is_mcp(request: &Value) -> bool {
    request["path"].as_str().is_some_and(|path| path.starts_with("/mcp"))
}

#[derive(Default)]
struct Script {
    to_come: VecDeque<Exchange>,
    received: Vec<Value>,
}

type Shared = Arc<Mutex<Script>>;

pub struct Scripted {
    pub url: String,
    script: Shared,
    _stop: oneshot::Sender<()>,
}

fn lock(script: &Shared) -> MutexGuard<'_, Script> {
    script.lock().expect("no holder panics")
}

impl Scripted {
    pub fn start() -> Result<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let (url, script) = (format!("http://{}", listener.local_addr()?), Shared::default());
        let router =
            Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(script.clone());
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a bound listener");
                tokio::select! {
                    _ = axum::serve(listener, router) => {}
                    _ = stopped => {}
                }
            })
        });
        Ok(Self { url, script, _stop: stop })
    }

    /// Replaces the answers to come, and forgets what was received.
    pub fn expect(&self, exchanges: impl IntoIterator<Item = Exchange>) {
        *lock(&self.script) = Script { to_come: exchanges.into_iter().collect(), received: Vec::new() };
    }

    /// The requests since [`Self::expect`], shaped like [`Exchange::received`].
    pub fn received(&self) -> Vec<Value> {
        lock(&self.script).received.clone()
    }
}

async fn answer(
    State(script): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let headers: Value = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().ok())).collect();
    let mut request = json!({"method": method.as_str(), "path": uri.to_string(), "headers": headers});
    if !body.is_empty() {
        request["body"] =
            serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
    }
    let next = {
        let mut script = lock(&script);
        script.received.push(request.clone());
        let fits = |exchange: &Exchange| match is_mcp(&request) {
            true => {
                is_mcp(&exchange.received) && exchange.received["body"]["method"] == request["body"]["method"]
            }
            false => !is_mcp(&exchange.received),
        };
        script.to_come.iter().position(fits).and_then(|position| script.to_come.remove(position))
    };
    let Some(Exchange { status, headers, mut sent, bytes, delay_ms, .. }) = next else {
        return (StatusCode::IM_A_TEAPOT, "the script has no answer to this").into_response();
    };
    tokio::time::sleep(Duration::from_millis(delay_ms)).await;
    if sent.get("jsonrpc").is_some() {
        sent["id"] = request["body"]["id"].take();
    }
    let mut response = match (status, sent) {
        (None, _) => {
            Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>("broken off")])).into_response()
        }
        _ if !bytes.is_empty() => bytes.into_response(),
        (_, Value::String(text)) => text.into_response(),
        (_, Value::Null) => ().into_response(),
        (_, json) => axum::Json(json).into_response(),
    };
    *response.status_mut() = StatusCode::from_u16(status.unwrap_or(200)).expect("a status");
    for (name, value) in headers {
        response
            .headers_mut()
            .insert(name.parse::<axum::http::HeaderName>().expect("a name"), value.parse().expect("a value"));
    }
    response
}
