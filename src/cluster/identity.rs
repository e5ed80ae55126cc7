//! Who the Security plugin says the caller is, and how that plugin is set up.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::lookup::CachedLookup;
use super::request::Request;
use super::session::Session;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;

pub enum Identity {
    /// The cluster is OpenSearch, said itself that it has no Security plugin, and has no other kind of login.
    Unsecured,
    User(User),
}

#[derive(Deserialize)]
pub struct User {
    pub user_name: String,
    pub roles: Vec<String>,
    pub backend_roles: Vec<String>,
}

/// The Security settings that every user may read.
#[derive(Deserialize)]
struct SecuritySettings(Value);

impl Identity {
    pub fn is_secured(&self) -> bool {
        matches!(self, Self::User(_))
    }

    /// Any further role can change what an admin sees, by filtering documents or by granting system indexes.
    fn is_plain_admin(&self) -> bool {
        let Self::User(user) = self else { return true };
        self.restricted_user().is_none()
            && user.roles.iter().all(|role| matches!(role.as_str(), "all_access" | "own_index"))
    }

    /// Returns the caller, unless the plugins show them everything. To both plugins, `all_access` means admin.
    pub fn restricted_user(&self) -> Option<&User> {
        match self {
            Self::User(user) if !user.roles.iter().any(|role| role == "all_access") => Some(user),
            _ => None,
        }
    }
}

impl Session {
    pub async fn identity(&self) -> Result<Arc<Identity>> {
        CachedLookup::new(self).identity().await
    }

    /// Whether the cluster has just said that it shows this caller everything. This asks it nothing.
    pub fn is_known_to_be_unrestricted(&self) -> bool {
        CachedLookup::new(self)
            .cached::<Identity>("identity")
            .is_some_and(|identity| identity.is_plain_admin())
    }

    /// Returns a gap if Security is set to drop refused indexes from patterns and lists without saying so.
    pub async fn hidden_indexes(&self) -> Result<Option<Gap>> {
        let lookup = CachedLookup::new(self);
        let hides = lookup.identity().await?.restricted_user().is_some()
            && lookup.security_setting_is_on("not_fail_on_forbidden_enabled").await?;
        let sentence = "Indexes that the caller may not read are left out (do_not_fail_on_forbidden).";
        Ok(hides.then(|| Gap::PartialView(sentence.to_owned())))
    }
}

impl CachedLookup<'_> {
    pub async fn identity(&self) -> Result<Arc<Identity>> {
        let fetch = async {
            let Some(user) = self.session.ask_who_is_calling().await? else { return Ok(Identity::Unsecured) };
            serde_json::from_value(user).map(Identity::User).map_err(|error| {
                Error::new(
                    Code::BadReply,
                    format!("The cluster's account of the caller cannot be read: {error}"),
                )
            })
        };
        self.cached_or_fetch("identity", fetch).await
    }

    pub(super) async fn security_setting_is_on(&self, name: &str) -> Result<bool> {
        if !self.identity().await?.is_secured() {
            return Ok(false);
        }
        let fetch = self.session.fetch::<SecuritySettings>(Request::get("_plugins/_security/dashboardsinfo"));
        Ok(self.cached_or_fetch("security", fetch).await?.0[name] == true)
    }
}
