//! Decides a caller's standing: by their API key, or by asking the cluster who they are.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::StatusCode;
use moka::sync::Cache;

use super::Keys;
use crate::agent::{Caller, Standing};
use crate::cluster::{Identity, Session};
use crate::error::{Error, Result};

/// How long after the cluster last vouched for a caller they are admitted without it.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
/// How long to wait for the cluster when there is something to fall back on.
const PATIENCE: Duration = Duration::from_secs(2);
/// Shared by everyone who sends no credentials, so it must own nothing.
const ANONYMOUS: &str = "opendistro_security_anonymous";

pub enum Admission {
    ByCluster(ByCluster),
    ByKey(Keys),
}

pub struct ByCluster {
    roles: Vec<String>,
    on_loopback: bool,
    known: Cache<[u8; 32], Arc<Identity>>,
    seen_secured: AtomicBool,
    salt: RandomState,
}

impl Admission {
    /// `roles` are those that allow stored resources.
    pub fn by_cluster(roles: Vec<String>, on_loopback: bool) -> Self {
        let known = Cache::builder().max_capacity(10_000).time_to_live(OUTAGE_GRACE).build();
        Self::ByCluster(ByCluster {
            roles,
            on_loopback,
            known,
            seen_secured: AtomicBool::new(false),
            salt: RandomState::new(),
        })
    }

    pub async fn admit(&self, session: Session) -> Result<Caller> {
        match self {
            Self::ByCluster(admission) => admission.admit(session).await,
            Self::ByKey(keys) => {
                keys.standing(session.authorization()).map(|standing| Caller::new(session, standing))
            }
        }
    }

    /// A request that carries the caller's own credentials is for the cluster to judge.
    pub async fn for_pass_through(&self, session: Session) -> Result<Session> {
        match self {
            Self::ByCluster(_) => Ok(session),
            Self::ByKey(_) => Ok(self.admit(session).await?.cluster),
        }
    }
}

impl ByCluster {
    async fn admit(&self, session: Session) -> Result<Caller> {
        let key = session.fingerprint();
        let known = self.known.get(&key);
        let fallback =
            known.as_ref().map(|identity| self.standing(identity)).or_else(|| self.guest(&session));
        let answer = match fallback {
            Some(_) => tokio::time::timeout(PATIENCE, session.identity())
                .await
                .unwrap_or_else(|_| Err(Error::internal("too slow"))),
            None => session.identity().await,
        };
        let standing = match answer {
            Ok(identity) => {
                self.seen_secured.store(identity.is_secured(), Ordering::Relaxed);
                let standing = self.standing(&identity);
                // Most requests rest on an answer that is remembered, and so already here.
                if !known.is_some_and(|known| Arc::ptr_eq(&known, &identity)) {
                    self.known.insert(key, identity);
                }
                standing
            }
            Err(error) if error.status == StatusCode::UNAUTHORIZED => {
                self.seen_secured.store(true, Ordering::Relaxed);
                self.known.invalidate(&key);
                return Err(error);
            }
            Err(error) => {
                // What was learnt of an unsecured cluster is void once it has been seen secured.
                let outdated = |standing: &Standing| {
                    matches!(standing, Standing::Admin(None)) && self.seen_secured.load(Ordering::Relaxed)
                };
                fallback
                    .filter(|standing| !outdated(standing))
                    .ok_or_else(|| error.during("Cannot tell who is calling"))?
            }
        };
        Ok(Caller::new(session, standing))
    }

    fn guest(&self, session: &Session) -> Option<Standing> {
        // Salted, because the name is stored and must not help anyone guess a password.
        let name = || format!("guest:{:x}", self.salt.hash_one(session.fingerprint()));
        (self.on_loopback && !self.seen_secured.load(Ordering::Relaxed))
            .then(|| Standing::Guest(session.authorization().map(|_| name())))
    }

    fn standing(&self, identity: &Identity) -> Standing {
        let Identity::User(user) = identity else { return Standing::Admin(None) };
        let name = user.user_name.clone();
        match user.roles.iter().any(|role| self.roles.contains(role)) && name != ANONYMOUS {
            true if identity.restricted_user().is_none() => Standing::Admin(Some(name)),
            true => Standing::Member(name),
            false => Standing::Reader { name, roles_needed: self.roles.join(", ") },
        }
    }
}
