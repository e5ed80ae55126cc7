//! Relays a client's own request to the cluster, streaming both ways.

use http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HOST};
use http::{HeaderMap, Method};

use super::account::Credentials;
use super::failure::Deadline;
use super::session::{Outgoing, Session};
use crate::core::error::{Code, Error, Result};
use crate::core::limits;
use crate::transport::body::{self, ReadFailure};

/// These headers describe one connection, not the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
];

/// Headers that start like these would let a caller borrow, or tamper with, masthand's own identity.
const IDENTIFYING: [&str; 6] =
    ["opendistro_security_", "securitytenant", "x-amz-", "x-proxy-", "x-forwarded-", "cookie"];
/// A body up to this size is held, so that it can be sent to another node.
const SMALL: usize = 1 << 20;

async fn read_whole(body: reqwest::Body, limit: usize) -> Result<reqwest::Body> {
    match body::read_request(body, limit).await {
        Ok(whole) => Ok(whole.bytes.into()),
        Err(ReadFailure::Refused(error)) => Err(error),
        Err(ReadFailure::Transport(error)) => {
            Err(Error::invalid(format!("The request cannot be read whole: {error}")))
        }
        Err(ReadFailure::TooLarge) => {
            let message = format!("The request is over {} (--max-request-size).", limits::size(limit));
            Err(Error::new(Code::TooLarge, message))
        }
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed: Vec<_> = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .map(str::to_owned)
        .collect();
    for name in listed.iter().flat_map(|names| names.split(',')).map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    headers
}

impl Session {
    /// A body is held in memory if it has to be signed, or if it is small and there is another node to try.
    fn needs_whole_body(&self, headers: &HeaderMap) -> bool {
        let length =
            headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        let options = &self.cluster.options;
        matches!(options.credentials, Credentials::Aws(_))
            || (options.nodes.len() > 1 && length.is_some_and(|length| length <= SMALL))
    }

    /// `target` is the path and query as they arrived, without the leading slash.
    pub async fn relay(
        &self,
        method: Method,
        target: &str,
        headers: HeaderMap,
        body: Option<reqwest::Body>,
    ) -> Result<http::Response<reqwest::Body>> {
        let mut headers = end_to_end(headers);
        headers.remove(HOST);
        headers.remove(AUTHORIZATION);
        if !self.forwards_credentials() {
            let names: Vec<_> = headers
                .keys()
                .filter(|name| IDENTIFYING.iter().any(|start| name.as_str().starts_with(start)))
                .cloned()
                .collect();
            for name in names {
                headers.remove(name);
            }
        }
        let body = match body {
            Some(body) if self.needs_whole_body(&headers) => {
                Some(read_whole(body, self.limits().request_size.max(SMALL)).await?)
            }
            other => other,
        };
        let deadline = Deadline {
            allowed: self.cluster.options.pass_through_timeout,
            setting: "--pass-through-timeout",
        };
        let outgoing = Outgoing { method, target, headers, body, deadline };
        let mut response =
            self.dispatch(outgoing, async |response| Ok(http::Response::from(response))).await?;
        *response.headers_mut() = end_to_end(std::mem::take(response.headers_mut()));
        *response.version_mut() = http::Version::default();
        Ok(response)
    }
}
