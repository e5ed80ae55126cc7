//! Keeps web pages from using a browser to reach a server that trusts its own machine.

use http::header::{HOST, ORIGIN};
use http::{HeaderMap, Request};
use url::{Host, Url};

use crate::core::error::{Error, Result};

/// Which `Host` headers are answered.
pub enum HostPolicy {
    Any,
    /// Addresses, `localhost` and these names are answered. Any other name may have been pointed here by a page.
    LocalAnd(Vec<String>),
}

/// `is_page` says which paths a link on another site may lead to.
pub fn guard<B>(request: &Request<B>, policy: &HostPolicy, is_page: fn(&str) -> bool) -> Result<()> {
    let is_followed_link = request.method() == http::Method::GET
        && request.headers().get("sec-fetch-dest").is_some_and(|place| place == "document")
        && is_page(request.uri().path());
    check(request.headers(), is_followed_link, policy)
}

fn check(headers: &HeaderMap, is_followed_link: bool, policy: &HostPolicy) -> Result<()> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = text(HOST.as_str()).unwrap_or("localhost");
    let foreign_origin = text(ORIGIN.as_str())
        .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| from != host));
    // Browsers send no `Origin` with a plain GET, but they do send this.
    if foreign_origin
        || (!is_followed_link && matches!(text("sec-fetch-site"), Some("cross-site" | "same-site")))
    {
        return Err(Error::forbidden("masthand does not answer web pages from another origin."));
    }
    let HostPolicy::LocalAnd(names) = policy else { return Ok(()) };
    match Url::parse(&format!("http://{host}")).ok().as_ref().and_then(Url::host) {
        Some(Host::Ipv4(_) | Host::Ipv6(_) | Host::Domain("localhost")) => Ok(()),
        Some(Host::Domain(name)) if names.iter().any(|allowed| allowed.eq_ignore_ascii_case(name)) => Ok(()),
        _ => Err(Error::forbidden(format!(
            "masthand listens on loopback and does not answer for [{host}]. Add it to --allowed-hosts."
        ))),
    }
}
