//! The addresses of the console's pages, for messages to link to.

use anyhow::{Result, bail};
use url::{Host, Url};

use super::notice::Notice;
use crate::expr::uri::query_value;

/// Without a known address, messages have no links.
#[derive(Default)]
pub struct Links {
    /// It has no final slash.
    server: Option<String>,
}

impl Links {
    /// The URL may be the server's or the console's. An error does not repeat it, since it may hold a password.
    pub fn to(public_url: Option<&str>) -> Result<Self> {
        let Some(text) = public_url.map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(Self::default());
        };
        let Some(url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            bail!("expected a URL such as https://masthand.internal:9292");
        };
        if !url.username().is_empty() || url.password().is_some() {
            bail!("it must not hold a login, because every message repeats it");
        }
        if !matches!(url.path().trim_end_matches('/'), "" | "/_masthand") {
            bail!("it cannot have a path, because the console is always at /_masthand/");
        }
        Ok(Self { server: Some(url.origin().ascii_serialization()) })
    }

    /// Uses the URL that the server listens on if none was given. `0.0.0.0` is no address to link to.
    pub fn fall_back_to(&mut self, listening_on: &str) {
        let is_reachable = match Url::parse(listening_on).ok().as_ref().and_then(Url::host) {
            Some(Host::Ipv4(address)) => !address.is_unspecified(),
            Some(Host::Ipv6(address)) => !address.is_unspecified(),
            _ => false,
        };
        if self.server.is_none() && is_reachable {
            self.server = Some(listening_on.to_owned());
        }
    }

    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }

    /// A later episode has the same ID as this finding, so the link names the incident too.
    pub(super) fn finding(&self, cluster: &str, notice: &Notice) -> Option<String> {
        let page = self.page(&format!("findings/{}", query_value(&notice.finding.id)), cluster)?;
        Some(format!("{page}&incident={}", query_value(notice.incident())))
    }

    pub(super) fn overview(&self, cluster: &str) -> Option<String> {
        self.page("", cluster)
    }

    fn page(&self, path: &str, cluster: &str) -> Option<String> {
        Some(format!("{}/_masthand/{path}?cluster={}", self.server.as_ref()?, query_value(cluster)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_goes_to_the_public_url_or_else_to_an_address_that_can_be_opened() {
        let link = |public_url, listening_on| {
            let mut links = Links::to(public_url).unwrap();
            links.fall_back_to(listening_on);
            links.overview("eu 1")
        };
        let given = link(Some(" https://ops.example/_masthand/ "), "http://127.0.0.1:1");
        assert_eq!(given.unwrap(), "https://ops.example/_masthand/?cluster=eu%201");
        assert_eq!(link(None, "http://[::1]:1").unwrap(), "http://[::1]:1/_masthand/?cluster=eu%201");
        assert_eq!(link(None, "http://0.0.0.0:1"), None);
        for wrong in ["ops.example:9292", "https://me:s3cret@ops.example", "https://ops.example/tools"] {
            assert!(Links::to(Some(wrong)).is_err_and(|error| !error.to_string().contains("s3cret")));
        }
    }
}
