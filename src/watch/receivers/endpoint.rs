//! A URL that is a secret, as those of Slack and of most webhooks are.

use std::time::Duration;

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Endpoint {
    url: Url,
    http: reqwest::Client,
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
        Ok(Self { url, http: http.build()? })
    }

    /// Adds a route to the URL, unless it has that already.
    pub(super) fn ending_in(mut self, route: &str) -> Self {
        let path = format!("{}{route}", self.url.path().trim_end_matches('/').trim_end_matches(route));
        self.url.set_path(&path);
        self
    }

    pub(super) async fn post(&self, body: &Value) -> Result<(), String> {
        send(self.http.post(self.url.clone()).json(body)).await
    }

    pub async fn get(&self) -> Result<(), String> {
        send(self.http.get(self.url.clone())).await
    }
}

/// The reply's body is never quoted, because an error page tends to repeat the path.
async fn send(request: reqwest::RequestBuilder) -> Result<(), String> {
    match request.send().await.map_err(reqwest::Error::without_url) {
        Ok(reply) if reply.status().is_success() => Ok(()),
        Ok(reply) => Err(format!("It answered {}.", reply.status())),
        Err(error) if error.is_timeout() => Err(format!("It gave no answer within {TIMEOUT:?}.")),
        Err(error) => Err(format!("It cannot be reached: {}.", anyhow::Error::new(error).root_cause())),
    }
}
