//! Who the Security plugin says the caller is, and how much the other plugins show them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::facts::Reading;
use super::watched::Plugin;
use super::{Request, Session};
use crate::error::{Error, Result};
use crate::expr::uri;

pub enum Identity {
    /// The cluster has no Security plugin.
    Unsecured,
    User(User),
}

#[derive(Deserialize)]
pub struct User {
    pub user_name: String,
    pub roles: Vec<String>,
    pub backend_roles: Vec<String>,
}

impl Identity {
    pub fn is_secured(&self) -> bool {
        matches!(self, Self::User(_))
    }

    /// The caller, unless the plugins show them everything. To both, `all_access` means admin.
    pub fn restricted_user(&self) -> Option<&User> {
        match self {
            Self::User(user) if !user.roles.iter().any(|role| role == "all_access") => Some(user),
            _ => None,
        }
    }
}

/// How much of a plugin's data the caller is shown.
pub enum View {
    Whole,
    /// One team's, or possibly so, with a sentence that says which.
    Team(String),
}

impl View {
    pub fn note(&self) -> Option<String> {
        match self {
            Self::Whole => None,
            Self::Team(note) => Some(note.clone()),
        }
    }
}

impl Session {
    pub async fn identity(&self) -> Result<Arc<Identity>> {
        Reading::new(self).identity().await
    }

    /// Security can be set to drop refused indexes from patterns and lists without a word.
    pub async fn notes_on_index_lists(&self) -> Result<Vec<String>> {
        let reading = Reading::new(self);
        let partial = reading.identity().await?.restricted_user().is_some()
            && reading.security_switch("not_fail_on_forbidden_enabled").await?;
        Ok(partial
            .then(|| {
                "Indexes that the caller may not read are left out (do_not_fail_on_forbidden).".to_owned()
            })
            .into_iter()
            .collect())
    }
}

impl Reading<'_> {
    /// One of the Security settings that every user may read.
    pub async fn security_switch(&self, name: &str) -> Result<bool> {
        if !self.identity().await?.is_secured() {
            return Ok(false);
        }
        let ask = self.session.fetch(Request::get("_plugins/_security/dashboardsinfo"));
        Ok(self.recall_or_learn(&self.facts().security_switches, "switches", ask).await?[name] == true)
    }

    pub async fn identity(&self) -> Result<Arc<Identity>> {
        self.recall_or_learn(&self.facts().identity, "identity", async {
            match self.session.fetch(Request::get("_plugins/_security/authinfo")).await {
                Ok(user) => Ok(Identity::User(user)),
                Err(error) if error.is_absent_route() => Ok(Identity::Unsecured),
                Err(error) => Err(error),
            }
        })
        .await
    }

    /// Fails for a caller from whom the plugin hides everything, since it would do so silently.
    pub async fn view(&self, plugin: Plugin) -> Result<Arc<View>> {
        self.recall_or_learn(&self.facts().view, plugin.name(), async {
            let identity = self.identity().await?;
            let Some(user) = identity.restricted_user() else { return Ok(View::Whole) };
            let (name, setting, teams) = (plugin.name(), plugin.filter_setting(), user.backend_roles.join(", "));
            match (self.is_filtered(plugin, user).await?, teams.is_empty()) {
                (Some(false), _) => Ok(View::Whole),
                (Some(true), false) => Ok(View::Team(format!("{name} shows only what is visible to [{teams}]."))),
                (None, false) => Ok(View::Team(format!(
                    "{name} may show only what is visible to [{teams}]; reading {setting} needs cluster:monitor/state."
                ))),
                (filtered, true) => Err(Error::forbidden(format!(
                    "{name} {} everything from [{}], who has no backend role ({setting}). Give the user a backend role.",
                    if filtered.is_some() { "hides" } else { "may hide" },
                    user.user_name,
                ))),
            }
        })
        .await
    }

    /// Another team's monitor or detector seems to have found nothing, but fetching it is refused.
    pub async fn require_own(&self, route: &str, id: &str) -> Result<()> {
        let Some(id) = uri::segment(id) else { return Ok(()) };
        if self.identity().await?.restricted_user().is_none() {
            return Ok(());
        }
        match self.session.send(Request::get(format!("{route}/{id}"))).await?.success() {
            // Security's own refusal means only that the caller may not use this route.
            Err(error) if error.is_forbidden() && error.kind != "security_exception" => Err(error),
            _ => Ok(()),
        }
    }

    async fn is_filtered(&self, plugin: Plugin, user: &User) -> Result<Option<bool>> {
        let target = "_cluster/settings?include_defaults=true&flat_settings=true&filter_path=*.*filter_by_backend_roles";
        match self.session.fetch::<Value>(Request::get(target)).await {
            Ok(settings) => {
                let layers = ["transient", "persistent", "defaults"];
                let value = layers.iter().find_map(|layer| settings[layer][plugin.filter_setting()].as_str());
                if let Some(value) = value {
                    return Ok(Some(value == "true"));
                }
            }
            Err(error) if error.is_forbidden() => {}
            Err(error) => return Err(error),
        }
        // Each plugin has one request that fails in a telling way for a filtered caller.
        let (probe, tell) = match plugin {
            Plugin::Alerting if !user.backend_roles.is_empty() => return Ok(None),
            Plugin::Alerting => (Request::get("_plugins/_alerting/monitors/masthand-probe"), "backend roles"),
            Plugin::AnomalyDetection => {
                let body = json!({"size": 0, "query": {"match_none": {}}});
                (Request::post(super::anomalies::RESULTS.route, &body), "BoolQuery")
            }
        };
        Ok(match self.session.send(probe).await?.success() {
            Err(error) if error.message.contains(tell) => Some(true),
            Err(error) if error.status != http::StatusCode::NOT_FOUND => None,
            _ => Some(false),
        })
    }
}
