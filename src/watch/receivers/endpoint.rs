//! A URL that is a secret, as those of Slack and of most webhooks are.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Host, Url};

use super::failure::{Failure, FailureKind};
use super::redaction;
use crate::time::Time;
use crate::transport::body::read_reply;
use crate::transport::headers;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A longer reply is an error page, and not a reason.
const LONGEST_REASON: usize = 4096;

pub struct Endpoint {
    url: Url,
    http: reqwest::Client,
    /// This is a secret in the messages themselves, which a refusal may repeat.
    key: Option<SecretString>,
    /// This is the `Date` of the last reply that had one, and when it arrived.
    last_date: Mutex<Option<(Time, Instant)>>,
}

impl Endpoint {
    pub fn new(url: &SecretString) -> anyhow::Result<Self> {
        let url = Url::parse(url.expose_secret().trim()).ok().context("it is not a URL")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it must start with http:// or https://");
        // A redirect would turn the POST into a GET, and its success would pass for a delivery.
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("masthand/", env!("CARGO_PKG_VERSION")));
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(Host::Domain("localhost")),
        };
        if is_local {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        Ok(Self { url, http: http.build()?, key: None, last_date: Mutex::default() })
    }

    /// Adds a route to the URL, unless it has that already.
    pub(super) fn ending_in(mut self, route: &str) -> Self {
        let path = format!("{}{route}", self.url.path().trim_end_matches('/').trim_end_matches(route));
        self.url.set_path(&path);
        self
    }

    pub(super) fn hiding(self, key: SecretString) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Returns the time by the receiver's clock, or by this machine's until the receiver has answered.
    pub(super) fn now(&self) -> Time {
        match *self.last_date.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((date, arrived)) => Time::at(date.millis() + arrived.elapsed().as_millis() as i64),
            None => Time::now(),
        }
    }

    pub(super) async fn post(&self, body: &Value) -> Result<(), Failure> {
        self.send(self.http.post(self.url.clone()).json(body)).await
    }

    pub async fn get(&self) -> Result<(), Failure> {
        self.send(self.http.get(self.url.clone())).await
    }

    pub(super) async fn reach(&self) -> Result<(), Failure> {
        let status = self.http.head(self.url.clone()).send().await.map_err(no_answer)?.status();
        // A route that takes only messages objects to the method, or to the lack of a body.
        if status.is_success() || matches!(status.as_u16(), 400 | 405 | 411 | 415 | 422 | 501) {
            return Ok(());
        }
        let reason =
            format!("It answered {status} to a request without a message. masthand test-notify sends one.");
        Err(Failure { kind: FailureKind::of(status), reason, retry_after: None })
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<(), Failure> {
        let reply = request.send().await.map_err(no_answer)?;
        if let Some(date) = headers::date(reply.headers()) {
            *self.last_date.lock().unwrap_or_else(PoisonError::into_inner) =
                Some((Time::at(date.as_millisecond()), Instant::now()));
        }
        let status = reply.status();
        if status.is_success() {
            return Ok(());
        }
        let retry_after = headers::retry_after(reply.headers());
        let reason = match self.reason_in(reply).await {
            Some(reason) => format!("It answered {status}: {reason}"),
            None => format!("It answered {status}."),
        };
        Err(Failure { kind: FailureKind::of(status), reason, retry_after })
    }

    async fn reason_in(&self, reply: reqwest::Response) -> Option<String> {
        let body = read_reply(reqwest::Body::from(reply), LONGEST_REASON).await.ok()?;
        let mut text = String::from_utf8_lossy(&body.bytes).into_owned();
        if let Some(key) = &self.key {
            text = text.replace(key.expose_secret().trim(), "*");
        }
        let reason = redaction::quote(&text, &self.url);
        Some(reason).filter(|reason| !reason.is_empty() && !reason.starts_with('<'))
    }
}

fn no_answer(error: reqwest::Error) -> Failure {
    let reason = if error.is_timeout() {
        format!("It gave no answer within {TIMEOUT:?}.")
    } else {
        format!("It cannot be reached: {}.", anyhow::Error::new(error.without_url()).root_cause())
    };
    Failure { kind: FailureKind::Unavailable, reason, retry_after: None }
}
