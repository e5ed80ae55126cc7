//! The connections to one cluster's nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use url::Url;

use super::account::Credentials;
use super::cache::{FactCache, Proofs};
use super::page_ends::PageEnds;
use crate::core::error::{Error, Result};
use crate::core::limits::Limits;
use crate::core::reloadable::Reloadable;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT: &str = "default";

#[derive(Clone)]
pub struct Options {
    /// There is at least one node.
    pub nodes: Vec<Url>,
    pub timeout: Duration,
    pub pass_through_timeout: Duration,
    pub read_only: bool,
    /// Whether to read the plugins' indexes on a secured cluster that lacks the plugins.
    pub direct_reads: bool,
    /// These authorities are trusted in place of the system's.
    pub ca: Option<Vec<reqwest::Certificate>>,
    pub insecure: bool,
    pub credentials: Credentials,
    pub certificate: Option<reqwest::Identity>,
    pub limits: Limits,
}

pub struct Cluster {
    pub(super) name: String,
    pub(super) http: Reloadable<reqwest::Client>,
    pub(super) options: Options,
    pub(super) facts: FactCache,
    pub(super) proofs: Proofs,
    /// This is held while a request finds out what the cluster is, so that others need not ask too.
    pub(super) recognising: tokio::sync::Mutex<()>,
    pub(super) page_ends: PageEnds,
    /// The node to try first. It changes only when that node fails.
    preferred: AtomicUsize,
}

/// The clusters that a tool's `cluster` parameter can name.
pub struct Clusters {
    pub(super) default: Arc<Cluster>,
    named: BTreeMap<String, Arc<Cluster>>,
}

impl Clusters {
    /// Makes no connection, so that masthand starts while a cluster is down.
    pub fn new(default: Options, named: BTreeMap<String, Options>) -> reqwest::Result<Arc<Self>> {
        let named = named.into_iter().map(|(name, options)| Ok((name.clone(), Cluster::new(name, options)?)));
        Ok(Arc::new(Self {
            default: Cluster::new(DEFAULT.to_owned(), default)?,
            named: named.collect::<reqwest::Result<_>>()?,
        }))
    }

    /// Takes over the authorities and client certificates of the same clusters, as they have been read anew.
    pub fn adopt_certificates(&self, reloaded: &Self) {
        for cluster in self.all() {
            let is_the_same = |other: &&Arc<Cluster>| {
                other.name == cluster.name && other.options.nodes == cluster.options.nodes
            };
            if let Some(other) = reloaded.all().find(is_the_same) {
                cluster.http.set(other.http.get());
            }
        }
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        [&self.default].into_iter().chain(self.named.values())
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.all().map(|cluster| cluster.name.as_str()).collect()
    }

    pub(super) fn named(&self, name: &str) -> Result<Arc<Cluster>> {
        let found = self.all().find(|cluster| cluster.name.eq_ignore_ascii_case(name)).cloned();
        found.ok_or_else(|| {
            Error::bad_parameter(
                "cluster",
                name,
                format!("the known clusters are [{}]", self.names().join(", ")),
            )
        })
    }
}

impl Cluster {
    fn new(name: String, options: Options) -> reqwest::Result<Arc<Self>> {
        let mut http = reqwest::Client::builder()
            // A proxy or a redirect would take credentials somewhere other than the cluster.
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT.min(options.timeout / 2))
            .user_agent(concat!("masthand/", env!("CARGO_PKG_VERSION")))
            .tls_info(true)
            .tls_danger_accept_invalid_certs(options.insecure);
        if let Some(authorities) = &options.ca {
            http = http.tls_certs_only(authorities.clone());
        } else if options.nodes.iter().all(|node| node.scheme() == "http") {
            // This spares reading the system's certificates, the slowest part of starting.
            http = http.tls_certs_only([]);
        }
        if let Some(certificate) = &options.certificate {
            http = http.identity(certificate.clone());
        }
        Ok(Arc::new(Self {
            name,
            http: Reloadable::new(http.build()?),
            options,
            facts: FactCache::default(),
            proofs: Proofs::default(),
            recognising: tokio::sync::Mutex::default(),
            page_ends: PageEnds::default(),
            preferred: AtomicUsize::new(0),
        }))
    }

    /// Returns every node with its position, the preferred one first.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (usize, &Url)> {
        let nodes = &self.options.nodes;
        nodes.iter().enumerate().cycle().skip(self.preferred.load(Ordering::Relaxed)).take(nodes.len())
    }

    /// Moves the preference on to the next node, unless another request has done so already.
    pub(super) fn avoid(&self, node: usize) {
        let _ = self.preferred.compare_exchange(
            node,
            (node + 1) % self.options.nodes.len(),
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
    }
}
