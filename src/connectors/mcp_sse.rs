//! MCP's older transport, which the MCP library has dropped: replies come on one stream of
//! server-sent events, whose first event says where to post requests.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue};
use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use sse_stream::{Sse, SseStream};
use url::Url;

use super::egress::Egress;
use super::failure::{reply_too_large, unreachable_service};
use crate::core::error::{Code, Error, Result};
use crate::core::limits::Limits;

pub struct SseTransport {
    client: reqwest::Client,
    headers: HeaderMap,
    messages_url: Url,
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
}

impl SseTransport {
    pub async fn connect(
        client: reqwest::Client,
        url: &Url,
        headers: HeaderMap,
        egress: &Egress,
        limits: Limits,
    ) -> Result<Self> {
        let request = client.get(url.clone()).headers(headers.clone());
        let response = request.header(ACCEPT, HeaderValue::from_static("text/event-stream")).send().await;
        let response = response.and_then(reqwest::Response::error_for_status).map_err(failure)?;
        // A connection lasts for one run, so the limit on a reply applies to all of it.
        let mut length = 0;
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(failure)?;
            length += chunk.len();
            if length > limits.reply_size { Err(reply_too_large(&limits)) } else { Ok(chunk) }
        });
        let mut events = SseStream::from_bytes_stream(chunks).boxed();
        let messages_url = loop {
            let ended =
                || Error::new(Code::BadReply, "The MCP server's stream named no endpoint for messages.");
            let event =
                events.next().await.ok_or_else(ended)?.map_err(|error| unreachable_service(&error))?;
            if event.event.as_deref() == Some("endpoint") {
                break url.join(&event.data.unwrap_or_default()).map_err(|_| ended())?;
            }
        };
        if messages_url.origin() != url.origin() {
            return Err(Error::invalid(
                "The MCP server wants its messages, and so the credentials, sent to another host.",
            ));
        }
        egress.require_allowed(&messages_url)?;
        Ok(Self { client, headers, messages_url, events })
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        let request =
            self.client.post(self.messages_url.clone()).headers(self.headers.clone()).json(&message);
        async {
            request.send().await.and_then(reqwest::Response::error_for_status).map(drop).map_err(failure)
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let event = self.events.next().await?.ok()?;
            if let Some(Ok(message)) = event.data.map(|data| serde_json::from_str(&data)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

fn failure(error: reqwest::Error) -> Error {
    unreachable_service(&error.without_url())
}
