//! Reads pages and search engines' replies, under the same rules on addresses as a connector.

use std::sync::Arc;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, Method};
use url::Url;

use super::client_config::ClientConfig;
use super::egress::{Egress, Redirects};
use super::failure::unreachable_service;
use crate::core::effect::{Call, Effect, Permit};
use crate::core::error::{Code, Error, Result};
use crate::transport::body::{self, ReadFailure};

const TIME_PER_PAGE: Duration = Duration::from_secs(10);
const LARGEST_PAGE: usize = 2 << 20;

pub struct Web(pub Arc<Egress>);

pub struct Page {
    /// This is such as `text/html`, and empty if the server did not say.
    pub media_type: String,
    pub text: String,
}

impl Web {
    /// A request with `secret_headers`, even empty ones, is never redirected to another host.
    pub async fn get(&self, url: &Url, secret_headers: Option<HeaderMap>, permit: &Permit) -> Result<Page> {
        let redirects =
            if secret_headers.is_some() { Redirects::WithinOrigin } else { Redirects::AnywhereTrusted };
        let client = self.0.client(url, &ClientConfig::default(), None, redirects)?;
        permit.admit(Call {
            effect: Effect::CallsOutside,
            destination: url.host_str().unwrap_or_default().to_owned(),
            method: Method::GET,
            path: url.path().to_owned(),
        })?;
        let request = client.get(url.clone()).timeout(TIME_PER_PAGE).header(USER_AGENT, "masthand");
        let sent = request.headers(secret_headers.unwrap_or_default()).send().await;
        let response = sent.map_err(|error| unreachable_service(&error.without_url()))?;
        if !response.status().is_success() {
            return Err(Error::new(Code::BadReply, format!("The server answered {}.", response.status())));
        }
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.and_then(|text| text.parse::<mime::Mime>().ok());
        let whole = match body::read_reply(reqwest::Body::from(response), LARGEST_PAGE).await {
            Ok(whole) => whole,
            Err(ReadFailure::TooLarge) => {
                return Err(Error::new(Code::BadReply, "The page is larger than 2 MB."));
            }
            Err(ReadFailure::Refused(error)) => return Err(error),
            Err(ReadFailure::Transport(error)) => return Err(unreachable_service(&error)),
        };
        let charset = content_type.as_ref().and_then(|content_type| content_type.get_param(mime::CHARSET));
        let encoding =
            charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes())).unwrap_or(UTF_8);
        Ok(Page {
            media_type: content_type
                .map(|content_type| content_type.essence_str().to_owned())
                .unwrap_or_default(),
            text: encoding.decode(&whole.bytes).0.into_owned(),
        })
    }
}
