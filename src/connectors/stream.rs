//! Reads a model's streamed reply, as server-sent events or in AWS's binary framing.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_types::event_stream::Message;
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use sse_stream::SseStream;

use super::credential::Credential;
use super::failure::{reply_too_large, unreachable_service};
use crate::core::error::{Code, Error, Result};
use crate::core::limits::Limits;
use crate::core::memory::{COPIES, Charge, tree_size};
use crate::llm::{StreamAssembler, error_status};

#[derive(Clone, Copy)]
pub enum Framing {
    ServerSentEvents,
    Aws,
}

impl Framing {
    /// Returns `None` if the server sent its reply whole, as some do whatever they are asked.
    pub fn of(response: &reqwest::Response) -> Option<Self> {
        let content_type = response.headers().get(CONTENT_TYPE)?.as_bytes();
        if content_type.starts_with(b"application/vnd.amazon.eventstream") {
            return Some(Self::Aws);
        }
        content_type.starts_with(b"text/event-stream").then_some(Self::ServerSentEvents)
    }
}

pub struct StreamReader<'a> {
    pub assembler: Box<dyn StreamAssembler>,
    pub credential: &'a Credential,
    pub on_words: &'a mut (dyn FnMut(&str) + Send),
}

impl StreamReader<'_> {
    pub async fn read(
        mut self,
        response: reqwest::Response,
        framing: Framing,
        limits: &Limits,
    ) -> Result<Value> {
        let mut charge = Charge::default();
        let mut length = 0;
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| unreachable_service(&error))?;
            length += chunk.len();
            if length > limits.reply_size {
                return Err(reply_too_large(limits));
            }
            charge.grow_now(length * COPIES).map(|()| chunk)
        });
        match framing {
            Framing::ServerSentEvents => self.read_events(chunks).await?,
            Framing::Aws => self.read_frames(chunks).await?,
        }
        let unfinished = || Error::new(Code::BadReply, "The model's stream ended before its answer did.");
        self.assembler.finish().ok_or_else(unfinished)
    }

    async fn read_events(&mut self, chunks: impl Stream<Item = Result<Bytes>> + Unpin) -> Result<()> {
        let mut events = SseStream::from_bytes_stream(chunks);
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| unreachable_service(&error))?;
            if let Some(data) = event.data.filter(|data| data != "[DONE]") {
                self.add(self.parse(data)?)?;
            }
        }
        Ok(())
    }

    /// Each frame becomes an object whose one key is its type, as in AWS's own description of the stream.
    async fn read_frames(&mut self, mut chunks: impl Stream<Item = Result<Bytes>> + Unpin) -> Result<()> {
        let mut decoder = MessageFrameDecoder::new();
        let mut unread = BytesMut::new();
        while let Some(chunk) = chunks.next().await {
            unread.extend_from_slice(&chunk?);
            while let DecodedFrame::Complete(frame) =
                decoder.decode_frame(&mut unread).map_err(|error| unreachable_service(&error))?
            {
                let payload = self.parse(String::from_utf8_lossy(frame.payload()).into_owned())?;
                self.add(match header(&frame, ":event-type") {
                    Some(event) => json!({event: payload}),
                    None => json!({"error": {"type": header(&frame, ":exception-type"), "message": payload["message"]}}),
                })?;
            }
        }
        Ok(())
    }

    fn parse(&self, text: String) -> Result<Value> {
        let _tree = Charge::now(tree_size(text.as_bytes()))?;
        serde_json::from_str(&self.credential.redact(text)).map_err(|error| unreachable_service(&error))
    }

    fn add(&mut self, chunk: Value) -> Result<()> {
        if let Some(error) = chunk.get("error").filter(|error| !error.is_null()) {
            // The status decides whether the call is tried again, as it would have before the stream began.
            let status = StatusCode::from_u16(error_status(error)).unwrap_or(StatusCode::BAD_GATEWAY);
            return Err(Error::relayed(status, format!("Error from remote service: {error}")));
        }
        let words = self.assembler.add(&chunk);
        if !words.is_empty() {
            (self.on_words)(&words);
        }
        Ok(())
    }
}

fn header<'a>(frame: &'a Message, name: &str) -> Option<&'a str> {
    let header = frame.headers().iter().find(|header| header.name().as_str() == name)?;
    Some(header.value().as_string().ok()?.as_str())
}
