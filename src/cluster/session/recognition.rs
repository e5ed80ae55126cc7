//! Tells OpenSearch from other servers, and an unsecured cluster from one that only lacks the
//! Security plugin's route. Elasticsearch answers most requests well enough to pass for both.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::Value;

use super::{Outgoing, Session};
use crate::cluster::cache::Proof;
use crate::cluster::failure;
use crate::cluster::hosting::Hosting;
use crate::cluster::reply::Reply;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt};

const IDENTITY_ROUTE: &str = "_plugins/_security/authinfo";
const ROOT: &str = "";
/// A request waits this long for another one to recognise the cluster, and then asks for itself.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// A small `--max-reply-size` must not keep the cluster from being recognised.
const LEAST_REPLY_SIZE: usize = 64 << 10;
const TOPIC: &str = "recognition";

/// What a caller's last attempt to recognise the cluster found, if it proved nothing for everyone.
struct Attempt {
    refusal: Option<Error>,
}

/// What a server says of itself at its root.
enum Product {
    OpenSearch,
    /// This holds its name and version.
    Other(String),
    Untold(Error),
}

impl Session {
    /// Fails if the cluster is another product. A server that will not say is left to answer the
    /// request itself, as when the caller's password is wrong.
    pub(super) async fn require_opensearch(&self) -> Result<()> {
        if self.cluster.proofs.holds(Proof::OpenSearch) {
            return Ok(());
        }
        self.recognise().await
    }

    fn recognise(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let cluster = &self.cluster;
            let wait = LONGEST_WAIT.min(self.deadline(Duration::ZERO).allowed / 4);
            let _turn = tokio::time::timeout(wait, cluster.recognising.lock()).await;
            if cluster.proofs.holds(Proof::OpenSearch) {
                return Ok(());
            }
            if let Some((_, attempt)) = cluster.facts.get::<Attempt>(self.fingerprint(), TOPIC) {
                return attempt.refusal.clone().map_or(Ok(()), Err);
            }
            let asked = Instant::now();
            let refusal = match self.ask_who_is_calling().await {
                Err(error) if error.is_silence() || error.code == Code::Throttled => return Err(error),
                Err(error) if error.code == Code::NotOpenSearch => Some(error),
                _ => None,
            };
            cluster.facts.insert(
                self.fingerprint(),
                TOPIC,
                asked,
                Arc::new(Attempt { refusal: refusal.clone() }),
            );
            refusal.map_or(Ok(()), Err)
        })
    }

    /// Returns what the Security plugin says of the caller, or `None` if the cluster is an
    /// OpenSearch that keeps nobody out.
    pub(in crate::cluster) async fn ask_who_is_calling(&self) -> Result<Option<Value>> {
        let proofs = &self.cluster.proofs;
        let reply = self.probe(IDENTITY_ROUTE).await?;
        let resembles_elasticsearch = resembles_elasticsearch(&reply);
        // Serverless has neither this route nor a root.
        if reply.hosting == Hosting::AmazonServerless {
            proofs.add(Proof::OpenSearch);
        }
        let error = match self.json_of(reply) {
            Ok(user) if user["user_name"].is_string() => {
                proofs.add(Proof::OpenSearch);
                return Ok(Some(user));
            }
            Ok(_) => unrecognised("its Security route names no user"),
            Err(error) => error,
        };
        // Another product may have taken the place of the one that was recognised.
        if resembles_elasticsearch {
            proofs.clear();
        }
        let lacks_route = error.code == Code::RouteAbsent;
        if lacks_route && proofs.holds(Proof::Unsecured) {
            return Ok(None);
        }
        if !lacks_route && proofs.holds(Proof::OpenSearch) {
            return Err(error);
        }
        // A second try with a wrong password would bring the user closer to being locked out.
        let product = if matches!(error.code, Code::Unauthenticated | Code::AccountRefused) {
            Product::Untold(error.clone())
        } else {
            self.ask_product().await?
        };
        match product {
            Product::OpenSearch => proofs.add(Proof::OpenSearch),
            Product::Other(name) => return Err(self.unsupported(&name)),
            Product::Untold(_) if resembles_elasticsearch => return Err(self.unsupported("Elasticsearch")),
            Product::Untold(at_root) => return Err(if lacks_route { at_root } else { error }),
        }
        if !lacks_route {
            return Err(error);
        }
        self.require_no_other_security().await?;
        proofs.add(Proof::Unsecured);
        Ok(None)
    }

    async fn ask_product(&self) -> Result<Product> {
        let reply = self.probe(ROOT).await?;
        let resembles_elasticsearch = resembles_elasticsearch(&reply);
        let product = match self.json_of(reply) {
            Ok(root) => product_in(&root),
            Err(error) => Product::Untold(error),
        };
        Ok(match product {
            Product::Untold(_) if resembles_elasticsearch => Product::Other("Elasticsearch".to_owned()),
            product => product,
        })
    }

    /// Fails if the cluster has users of its own, through a plugin such as Search Guard. Such a cluster
    /// refuses a stranger at its root, but tells them that a route is absent. A proxy that asks for a
    /// login refuses both, and whoever it lets through has the whole cluster.
    async fn require_no_other_security(&self) -> Result<()> {
        if !self.forwards_credentials() || self.authorization.is_none() {
            return Ok(());
        }
        let stranger = Self { authorization: None, ..self.clone() };
        if stranger.probe(ROOT).await?.status.is_success() {
            return Ok(());
        }
        match stranger.probe(IDENTITY_ROUTE).await?.success() {
            Err(error) if error.code == Code::RouteAbsent => Err(Error::forbidden(
                "The cluster asks for a login, but not through OpenSearch's Security plugin, so it cannot say \
                 what a caller's roles are. Give masthand an [account] and [[api_keys]].",
            )),
            _ => Ok(()),
        }
    }

    /// No tool chose such a request, so it needs no permit and is left out of the audit log.
    async fn probe(&self, target: &str) -> Result<Reply> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        let deadline = self.deadline(Duration::ZERO);
        let outgoing = Outgoing { method: Method::GET, target, headers, body: None, deadline };
        let limit = self.limits().reply_size.max(LEAST_REPLY_SIZE);
        self.try_nodes(outgoing, Effect::Reads, |response| Reply::read(response, limit)).await
    }

    fn json_of(&self, reply: Reply) -> Result<Value> {
        self.unless_turned_away(reply)?.success()?.json()
    }

    fn unsupported(&self, product: &str) -> Error {
        let message = format!(
            "The server at {} is {product}, which is not supported. masthand works only with OpenSearch.",
            self.address()
        );
        Error::new(Code::NotOpenSearch, message)
    }
}

fn resembles_elasticsearch(reply: &Reply) -> bool {
    // Some proxies give OpenSearch this header to please Elastic's clients, so the root outranks it.
    // Elasticsearch's own 401 is told by its challenge.
    (reply.has_elastic_header && reply.status != http::StatusCode::UNAUTHORIZED)
        || failure::is_from_elasticsearch(reply.status, reply.challenge.as_ref(), &reply.body)
}

/// With `compatibility.override_main_response_version`, OpenSearch gives Elasticsearch's version and no
/// distribution, but keeps its own tagline.
fn product_in(root: &Value) -> Product {
    let tagline = root["tagline"].as_str().unwrap_or_default();
    if root["version"]["distribution"] == "opensearch" || tagline.contains("OpenSearch") {
        return Product::OpenSearch;
    }
    let Some(version) = root["version"]["number"].as_str() else {
        return Product::Untold(unrecognised("its root names no version"));
    };
    let name =
        if tagline == "You Know, for Search" { "Elasticsearch" } else { "another product, of version" };
    Product::Other(format!("{name} {}", excerpt(version).escape_debug()))
}

fn unrecognised(why: &str) -> Error {
    let advice = "Check that --cluster names OpenSearch itself.";
    Error::new(Code::BadReply, format!("The server is not recognised, because {why}. {advice}"))
}
