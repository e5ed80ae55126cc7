//! Relays a client's own request to the cluster, streaming both ways.

use http::header::{AUTHORIZATION, CONNECTION, HOST};
use http::{HeaderMap, Method};

use super::Session;
use crate::error::Result;

/// These describe one connection, not the message.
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
        let deadline = self.cluster.options.pass_through_timeout;
        let complete = |request: reqwest::RequestBuilder| match body {
            Some(body) => request.headers(headers).body(body),
            None => request.headers(headers),
        };
        let mut response = http::Response::from(self.dispatch(method, target, deadline, complete).await?);
        *response.headers_mut() = end_to_end(std::mem::take(response.headers_mut()));
        *response.version_mut() = http::Version::default();
        Ok(response)
    }
}
