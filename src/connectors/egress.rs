//! The one check of where an outside call may go: by its URL, by the address dialled, and again
//! at each redirect.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use moka::sync::Cache;
use regex::RegexSet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Attempt, Policy};
use url::{Host, Url};

use super::client_config::ClientConfig;
use super::mutual_tls::MutualTls;
use crate::core::error::{Error, Result};

pub const DEFAULT_ENDPOINTS: [&str; 3] = [
    r"https://(api\.(openai\.com|anthropic\.com|cohere\.ai|deepseek\.com)|generativelanguage\.googleapis\.com)/.*",
    r"https://((runtime|api)\.sagemaker|bedrock(-runtime|-agent-runtime)?)\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com/.*",
    r"https://(textract|comprehend|rekognition(-fips)?)\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com/?",
];

#[derive(Clone, PartialEq)]
pub struct Trust {
    /// Regular expressions, one of which has to match the whole URL.
    pub endpoints: Vec<String>,
    pub private_addresses: bool,
}

pub struct Egress {
    pub trust: Trust,
    rules: Arc<Rules>,
    clients: Cache<ClientKey, reqwest::Client>,
}

/// Everything that a client is built from. Calls share connections only if all of it is the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ClientKey {
    may_use_tls: bool,
    is_insecure: bool,
    connection_timeout: u64,
    read_timeout: u64,
    redirects: Redirects,
    /// The digest of the certificates and the key for mutual TLS.
    certificates: Option<[u8; 32]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Redirects {
    /// Another origin would be sent the request's credentials.
    WithinOrigin,
    AnywhereTrusted,
}

struct Rules {
    endpoints: RegexSet,
    private_addresses: bool,
}

impl Egress {
    pub fn new(trust: Trust) -> Result<Self> {
        let endpoints = RegexSet::new(trust.endpoints.iter().map(|pattern| format!("^(?:{pattern})$")));
        let endpoints = endpoints.map_err(|error| {
            Error::invalid(format!("A trusted endpoint is not a regular expression: {error}"))
        })?;
        Ok(Self {
            rules: Arc::new(Rules { endpoints, private_addresses: trust.private_addresses }),
            trust,
            clients: Cache::new(64),
        })
    }

    /// Checks a URL as its author wrote it, which is all that can be checked before a call.
    pub fn require_trusted(&self, url: &str) -> Result<()> {
        self.rules.require_trusted(url)
    }

    /// Checks all that can be told from a whole URL. A host's name is checked when it is dialled.
    pub(super) fn require_allowed(&self, url: &Url) -> Result<()> {
        self.rules.check(url)
    }

    /// Returns a client for `url`, which refuses to go anywhere that is not trusted.
    pub(super) fn client(
        &self,
        url: &Url,
        config: &ClientConfig,
        mutual_tls: Option<&MutualTls>,
        redirects: Redirects,
    ) -> Result<reqwest::Client> {
        self.rules.check(url)?;
        if mutual_tls.is_some() {
            MutualTls::require_https(url)?;
        }
        let key = ClientKey {
            may_use_tls: url.scheme() == "https" || redirects == Redirects::AnywhereTrusted,
            is_insecure: config.skip_ssl_verification,
            connection_timeout: config.connection_timeout,
            read_timeout: config.read_timeout,
            redirects,
            certificates: mutual_tls.map(MutualTls::digest),
        };
        let build = || {
            let rules = self.rules.clone();
            let mut client = reqwest::Client::builder()
                // A proxy would dial the address, out of sight of the check.
                .no_proxy()
                .dns_resolver(Arc::new(Resolver(rules.clone())))
                .redirect(Policy::custom(move |attempt| rules.redirect(attempt, redirects)))
                .connect_timeout(Duration::from_secs(key.connection_timeout))
                .read_timeout(Duration::from_secs(key.read_timeout))
                .tls_danger_accept_invalid_certs(key.is_insecure);
            if let Some(mutual_tls) = mutual_tls {
                return mutual_tls.build(client);
            }
            if !key.may_use_tls {
                client = client.tls_certs_only([]);
            }
            client.build().map_err(|error| Error::internal(format!("Cannot set up a client: {error}")))
        };
        // Opening a keystore is slow, so other calls are not made to wait for it on the cache's lock.
        if let Some(client) = self.clients.get(&key) {
            return Ok(client);
        }
        let client = build()?;
        self.clients.insert(key, client.clone());
        Ok(client)
    }
}

impl Rules {
    fn require_trusted(&self, url: &str) -> Result<()> {
        if self.endpoints.is_match(url)
            || url.strip_suffix('/').is_some_and(|bare| self.endpoints.is_match(bare))
        {
            return Ok(());
        }
        Err(Error::invalid(
            "Connector URL is not matching the trusted connector endpoint regex. Add it to --trusted-endpoints.",
        ))
    }

    fn check(&self, url: &Url) -> Result<()> {
        self.require_trusted(url.as_str())?;
        if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some()
        {
            return Err(Error::invalid(
                "A connector's URL starts with http:// or https:// and holds no credentials.",
            ));
        }
        match url.host() {
            Some(Host::Ipv4(address)) => self.require_reachable(&address.to_string(), address.into()),
            Some(Host::Ipv6(address)) => self.require_reachable(&address.to_string(), address.into()),
            _ => Ok(()),
        }
    }

    fn require_reachable(&self, host: &str, address: IpAddr) -> Result<()> {
        let (link_local, private) = match address.to_canonical() {
            IpAddr::V4(ip) => {
                let shared = ip.octets()[0] == 100 && ip.octets()[1] & 0xc0 == 64;
                (ip.is_link_local(), ip.is_private() || ip.is_loopback() || ip.octets()[0] == 0 || shared)
            }
            IpAddr::V6(ip) => {
                let site_local = ip.segments()[0] & 0xffc0 == 0xfec0;
                (
                    ip.is_unicast_link_local(),
                    ip.is_loopback() || ip.is_unspecified() || ip.is_unique_local() || site_local,
                )
            }
        };
        let advice = match (link_local, private && !self.private_addresses) {
            // Clouds hand out a machine's credentials there.
            (true, _) => "Link-local addresses are never called.",
            (_, true) => "To allow that, start masthand with --private-endpoints.",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("Remote inference host name has private ip address: {host}. {advice}")))
    }

    fn redirect(&self, attempt: Attempt, redirects: Redirects) -> reqwest::redirect::Action {
        let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        let may_follow = attempt.previous().len() <= 5 && (stays || redirects == Redirects::AnywhereTrusted);
        match self.check(attempt.url()) {
            Ok(()) if may_follow => attempt.follow(),
            Ok(()) => {
                attempt.error(Error::invalid("The remote service redirects to another host, or too often."))
            }
            Err(error) => attempt.error(error.during("The remote service redirects")),
        }
    }
}

struct Resolver(Arc<Rules>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rules = self.0.clone();
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            addresses.iter().try_for_each(|address| rules.require_reachable(name.as_str(), address.ip()))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(endpoints: &[&str], private_addresses: bool, url: &str) -> bool {
        let trust = Trust {
            endpoints: endpoints.iter().map(|pattern| pattern.to_string()).collect(),
            private_addresses,
        };
        Egress::new(trust).unwrap().rules.check(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn the_defaults_trust_the_providers_and_no_lookalike() {
        for url in [
            "https://api.openai.com/v1/x",
            "https://bedrock-runtime.us-gov-west-1.amazonaws.com/model/a/converse",
        ] {
            assert!(allows(&DEFAULT_ENDPOINTS, false, url), "{url}");
        }
        for url in [
            "http://api.openai.com/",
            "https://api.openai.com.example/",
            "https://api.openai.com@a.example/",
            "https://bedrock.a.s3.amazonaws.com/",
        ] {
            assert!(!allows(&DEFAULT_ENDPOINTS, true, url), "{url}");
        }
    }

    #[test]
    fn private_addresses_need_leave_however_they_are_spelled() {
        for host in
            ["10.0.0.1", "0x7f.1", "0.0.0.0", "100.64.0.1", "[::1]", "[::ffff:192.168.0.1]", "[fd00::1]"]
        {
            let url = format!("http://{host}/");
            assert!(!allows(&[".*"], false, &url) && allows(&[".*"], true, &url), "{url}");
        }
        assert!(!allows(&[".*"], true, "http://169.254.0.1/") && !allows(&[".*"], true, "http://[fe80::1]/"));
    }
}
