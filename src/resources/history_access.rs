//! Who may see what the watcher saw. It saw with its own account, which may see more than they can.

use std::sync::Arc;

use crate::cluster::{Identity, Session};
use crate::core::error::{Error, Result};

#[derive(Clone)]
pub enum HistoryAccess {
    Denied,
    /// The caller holds an API key that allows it, or can read the store anyway.
    Everywhere,
    /// Each secured cluster has to vouch for the caller, as an admin or as one who has one of `roles`.
    ByCluster {
        roles: Arc<[String]>,
        /// Whether the default cluster did so when the caller was admitted, which outlasts an outage.
        is_vouched_for: bool,
    },
}

impl HistoryAccess {
    /// `identity` is what the default cluster said of the caller, unless it could not be asked.
    pub fn by_cluster(identity: Option<&Identity>, roles: &Arc<[String]>) -> Self {
        if identity.is_some_and(|identity| !allows(identity, roles)) {
            return Self::Denied;
        }
        Self::ByCluster { roles: roles.clone(), is_vouched_for: identity.is_some() }
    }

    /// `is_secured` is what the watcher knows of the session's cluster.
    pub async fn require(&self, session: &Session, is_secured: bool) -> Result<()> {
        let is_allowed = match self {
            Self::Denied => false,
            Self::Everywhere => true,
            Self::ByCluster { roles, is_vouched_for } => {
                !is_secured
                    || (*is_vouched_for && session.is_on_default_cluster())
                    || allows(
                        &*session
                            .identity()
                            .await
                            .map_err(|error| error.during("Cannot tell who is calling"))?,
                        roles,
                    )
            }
        };
        if is_allowed {
            return Ok(());
        }
        Err(Error::forbidden("The history is shown only to admins, and to the roles in --history-roles."))
    }
}

fn allows(identity: &Identity, roles: &[String]) -> bool {
    identity.restricted_user().is_none_or(|user| user.roles.iter().any(|role| roles.contains(role)))
}
