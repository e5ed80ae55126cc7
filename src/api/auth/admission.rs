//! Decides who a caller is and which role they have: by their API key, or by asking the cluster.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use moka::sync::Cache;

use super::keys::Keys;
use crate::cluster::{Identity, Session};
use crate::core::error::{Code, Error, Result};
use crate::core::owner::Owner;
use crate::resources::{Caller, HistoryAccess, Role};

/// How long after the cluster last vouched for a caller they are admitted without it.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);
/// How long to wait for the cluster when there is something to fall back on.
const PATIENCE: Duration = Duration::from_secs(2);
/// Everyone who sends no credentials shares this user, so it must own nothing.
const ANONYMOUS: &str = "opendistro_security_anonymous";

/// Who a caller is, and what they may do.
type Standing = (Owner, Role, HistoryAccess);

pub enum Admission {
    ByCluster(ByCluster),
    ByKey { keys: Keys, read_keys_see_history: bool },
}

pub struct ByCluster {
    /// The cluster's roles that allow stored resources.
    member_roles: Vec<String>,
    /// The roles that allow only reading some of them.
    reader_roles: Vec<String>,
    history_roles: Arc<[String]>,
    on_loopback: bool,
    /// What the cluster last said of each caller, by the fingerprint of their credentials.
    known: Cache<[u8; 32], Arc<Identity>>,
    seen_secured: AtomicBool,
    salt: RandomState,
}

impl Admission {
    pub fn by_key(keys: Keys, history_roles: &[String]) -> Self {
        Self::ByKey {
            keys,
            read_keys_see_history: history_roles.iter().any(|role| role.eq_ignore_ascii_case("read")),
        }
    }

    pub fn by_cluster(
        member_roles: Vec<String>,
        reader_roles: Vec<String>,
        history_roles: Vec<String>,
        on_loopback: bool,
    ) -> Self {
        Self::ByCluster(ByCluster {
            member_roles,
            reader_roles,
            history_roles: history_roles.into(),
            on_loopback,
            known: Cache::builder().max_capacity(10_000).time_to_live(OUTAGE_GRACE).build(),
            seen_secured: AtomicBool::new(false),
            salt: RandomState::new(),
        })
    }

    pub fn admit(&self, session: Session) -> BoxFuture<'_, Result<Caller>> {
        Box::pin(async move {
            let (owner, role, history_access) = match self {
                Self::ByCluster(admission) => admission.identify(&session).await?,
                Self::ByKey { keys, read_keys_see_history } => {
                    let (owner, role) = keys.holder(session.authorization())?;
                    let sees_history = matches!(role, Role::Admin) || *read_keys_see_history;
                    (
                        owner,
                        role,
                        if sees_history { HistoryAccess::Everywhere } else { HistoryAccess::Denied },
                    )
                }
            };
            Ok(Caller::new(session, owner, role, history_access))
        })
    }

    /// A request that carries the caller's own credentials is left for the cluster to judge.
    pub async fn for_pass_through(&self, session: Session) -> Result<Session> {
        match self {
            Self::ByCluster(_) => Ok(session),
            Self::ByKey { .. } => Ok(self.admit(session).await?.cluster),
        }
    }
}

impl ByCluster {
    async fn identify(&self, session: &Session) -> Result<Standing> {
        let fingerprint = session.fingerprint();
        let known = self.known.get(&fingerprint);
        let answer = if known.is_some() || self.admits_guests() {
            let late = |_| {
                Err(Error::new(Code::Timeout, format!("The cluster gave no answer within {PATIENCE:?}.")))
            };
            tokio::time::timeout(PATIENCE, session.identity()).await.unwrap_or_else(late)
        } else {
            session.identity().await
        };
        match answer {
            Ok(identity) => {
                self.seen_secured.store(identity.is_secured(), Ordering::Relaxed);
                // Most answers come from the cluster's cache of facts, and so are here already.
                if !known.is_some_and(|known| Arc::ptr_eq(&known, &identity)) {
                    self.known.insert(fingerprint, identity.clone());
                }
                Ok(self.standing(&identity))
            }
            Err(error) if error.code == Code::NotOpenSearch => {
                // Nobody is admitted on an earlier answer, or as a guest if this server falls silent.
                self.seen_secured.store(true, Ordering::Relaxed);
                self.known.invalidate_all();
                Err(error)
            }
            Err(error) if error.code == Code::Unauthenticated => {
                self.seen_secured.store(true, Ordering::Relaxed);
                self.known.invalidate(&fingerprint);
                Err(error)
            }
            Err(error) => {
                // Only Security refuses this question, so the cluster has users.
                if error.is_forbidden() {
                    self.seen_secured.store(true, Ordering::Relaxed);
                }
                self.during_outage(known, session).ok_or_else(|| error.during("Cannot tell who is calling"))
            }
        }
    }

    fn during_outage(&self, known: Option<Arc<Identity>>, session: &Session) -> Option<Standing> {
        // What was learnt of an unsecured cluster is void once it has been seen secured.
        if let Some(identity) = known
            && (identity.is_secured() || !self.seen_secured.load(Ordering::Relaxed))
        {
            return Some(self.standing(&identity));
        }
        if !self.admits_guests() {
            return None;
        }
        // The hash is salted, because it is stored and must not help anyone guess a password.
        let credentials =
            session.authorization().map(|_| format!("{:x}", self.salt.hash_one(session.fingerprint())));
        let history_access = HistoryAccess::by_cluster(None, &self.history_roles);
        Some((Owner::Guest(credentials.unwrap_or_default()), Role::Member, history_access))
    }

    fn admits_guests(&self) -> bool {
        self.on_loopback && !self.seen_secured.load(Ordering::Relaxed)
    }

    fn standing(&self, identity: &Identity) -> Standing {
        let history_access = HistoryAccess::by_cluster(Some(identity), &self.history_roles);
        let Identity::User(user) = identity else { return (Owner::Operator, Role::Admin, history_access) };
        let has_one_of = |roles: &[String]| {
            user.user_name != ANONYMOUS && user.roles.iter().any(|role| roles.contains(role))
        };
        let role = if !has_one_of(&self.member_roles) {
            let roles_needed = self.member_roles.join(", ");
            if has_one_of(&self.reader_roles) {
                Role::Reader { roles_needed }
            } else {
                Role::ToolsOnly { roles_needed }
            }
        } else if identity.restricted_user().is_none() {
            Role::Admin
        } else {
            Role::Member
        };
        (Owner::User(user.user_name.clone()), role, history_access)
    }
}
