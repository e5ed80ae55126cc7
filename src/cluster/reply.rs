//! What the cluster answered, read whole and within the limit on its size.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use serde::de::DeserializeOwned;

use super::failure;
use super::hosting::Hosting;
use crate::core::error::{Code, Error, Result};
use crate::core::memory::{Charge, tree_size};
use crate::core::{limits, work};
use crate::transport::body::{self, ReadFailure};

pub struct Reply {
    pub status: StatusCode,
    pub challenge: Option<HeaderValue>,
    pub hosting: Hosting,
    /// Elasticsearch sends `X-Elastic-Product` from 7.14 on.
    pub(super) has_elastic_header: bool,
    pub body: Vec<u8>,
    /// This covers the body and what is made from it.
    _charge: Charge,
}

/// Why one node gave no answer.
pub enum NodeFailure {
    /// Another node may still answer.
    Transport(reqwest::Error),
    /// Another node would fail in the same way.
    Final(Error),
}

impl Reply {
    pub(super) async fn read(response: reqwest::Response, limit: usize) -> Result<Self, NodeFailure> {
        let status = response.status();
        let hosting = Hosting::of(&response);
        let challenge = response.headers().get(WWW_AUTHENTICATE).cloned();
        let has_elastic_header = response.headers().contains_key("x-elastic-product");
        match body::read_reply(reqwest::Body::from(response), limit).await {
            Ok(whole) => Ok(Self {
                status,
                challenge,
                hosting,
                has_elastic_header,
                body: whole.bytes,
                _charge: whole.charge,
            }),
            Err(ReadFailure::Transport(error)) => Err(NodeFailure::Transport(error)),
            Err(ReadFailure::Refused(error)) => Err(NodeFailure::Final(error)),
            Err(ReadFailure::TooLarge) => {
                let limit = limits::size(limit);
                let message =
                    format!("The cluster's reply is larger than {limit} (--max-reply-size). Ask for less.");
                Err(NodeFailure::Final(Error::invalid(message)))
            }
        }
    }

    /// Turns any status but 2xx into an error.
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        Err(Error { challenge: self.challenge.map(Box::new), ..failure::from_reply(self.status, &self.body) })
    }

    /// Parses the body, and charges the request for a tree of all its values.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let _tree = work::linear(self.body.len(), || Charge::now(tree_size(&self.body)))?;
        self.summary()
    }

    /// Parses the body as a type that keeps only a few small members of it.
    pub(super) fn summary<T: DeserializeOwned>(&self) -> Result<T> {
        work::linear(self.body.len(), || serde_json::from_slice(&self.body)).map_err(unreadable)
    }

    pub(super) fn into_text(self) -> Result<String> {
        String::from_utf8(self.body).map_err(unreadable)
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    let advice = "Check that --cluster names OpenSearch itself.";
    Error::new(Code::BadReply, format!("The cluster's reply cannot be read ({cause}). {advice}"))
}
