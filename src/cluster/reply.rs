//! What the cluster answered, read whole and within the limit on its size.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use serde::de::DeserializeOwned;

use super::failure;
use super::hosting::Hosting;
use crate::core::error::{Code, Error, Result};
use crate::core::limits;

pub struct Reply {
    pub status: StatusCode,
    pub challenge: Option<HeaderValue>,
    pub hosting: Hosting,
    pub body: Vec<u8>,
}

/// Why one node gave no answer.
pub enum NodeFailure {
    /// Another node may still answer.
    Transport(reqwest::Error),
    /// Another node would fail in the same way.
    Final(Error),
}

impl Reply {
    pub(super) async fn read(mut response: reqwest::Response, limit: usize) -> Result<Self, NodeFailure> {
        let too_large = || {
            let limit = limits::size(limit);
            let message =
                format!("The cluster's reply is larger than {limit} (--max-reply-size). Ask for less.");
            NodeFailure::Final(Error::invalid(message))
        };
        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Err(too_large());
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(NodeFailure::Transport)? {
            if body.len() + chunk.len() > limit {
                return Err(too_large());
            }
            // Reserved memory costs nothing until it is written to, whereas growing by steps leaves copies behind.
            if body.len() > 1 << 20 && body.capacity() < limit {
                let _ = body.try_reserve_exact(limit - body.len());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self {
            status: response.status(),
            hosting: Hosting::of(&response),
            challenge: response.headers().get(WWW_AUTHENTICATE).cloned(),
            body,
        })
    }

    /// Turns any status but 2xx into an error.
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        Err(Error { challenge: self.challenge.map(Box::new), ..failure::from_reply(self.status, &self.body) })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let advice = "Check that --cluster names OpenSearch itself.";
            Error::new(Code::BadReply, format!("The cluster's reply cannot be read ({error}). {advice}"))
        })
    }
}
