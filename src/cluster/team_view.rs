//! How much of a plugin's data a caller is shown, when the plugin filters by backend role.

use http::StatusCode;
use serde_json::{Value, json};

use super::identity::User;
use super::lookup::CachedLookup;
use super::plugin::{ANOMALY_RESULTS, Plugin};
use super::request::Request;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;
use crate::expr::uri;

/// This holds a gap if the caller is, or may be, shown only their own team's data.
struct TeamView(Option<Gap>);

#[derive(Clone, Copy, PartialEq)]
enum Filtering {
    Off,
    On,
    Unknown,
}

impl CachedLookup<'_> {
    /// Returns a gap if the plugin may show the caller only their own team's data. It fails for a
    /// caller from whom the plugin hides everything, because the plugin would do so silently.
    pub(super) async fn team_view(&self, plugin: Plugin) -> Result<Option<Gap>> {
        Ok(self.cached_or_fetch(plugin.name(), self.fetch_team_view(plugin)).await?.0.clone())
    }

    async fn fetch_team_view(&self, plugin: Plugin) -> Result<TeamView> {
        let identity = self.identity().await?;
        let Some(user) = identity.restricted_user() else { return Ok(TeamView(None)) };
        let filtering = self.filtering(plugin, user).await?;
        if filtering == Filtering::Off {
            return Ok(TeamView(None));
        }
        let name = plugin.name();
        let setting = plugin.filter_setting();
        if user.backend_roles.is_empty() {
            return Err(Error::forbidden(format!(
                "{name} {} everything from [{}], who has no backend role ({setting}). Give the user a backend role.",
                if filtering == Filtering::On { "hides" } else { "may hide" },
                user.user_name,
            )));
        }
        let teams = user.backend_roles.join(", ");
        let sentence = if filtering == Filtering::On {
            format!("{name} shows only what is visible to [{teams}].")
        } else {
            format!(
                "{name} may show only what is visible to [{teams}]; reading {setting} needs cluster:monitor/state."
            )
        };
        Ok(TeamView(Some(Gap::PartialView(sentence))))
    }

    /// Fails if the monitor or detector is another team's. A search for its results finds nothing,
    /// but fetching it by its ID is refused.
    pub(super) async fn require_own(&self, route: &str, id: &str) -> Result<()> {
        let Some(id) = uri::segment(id) else { return Ok(()) };
        if self.identity().await?.restricted_user().is_none() {
            return Ok(());
        }
        match self.session.send(Request::get(format!("{route}/{id}"))).await?.success() {
            // Security's own refusal means only that the caller may not use this route.
            Err(error)
                if error.is_forbidden()
                    && !matches!(error.code, Code::ActionRefused | Code::SystemIndexRefused) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    async fn filtering(&self, plugin: Plugin, user: &User) -> Result<Filtering> {
        let target = "_cluster/settings?include_defaults=true&flat_settings=true&filter_path=*.*filter_by_backend_roles";
        match self.session.fetch::<Value>(Request::get(target)).await {
            Ok(settings) => {
                for layer in ["transient", "persistent", "defaults"] {
                    if let Some(value) = settings[layer][plugin.filter_setting()].as_str() {
                        return Ok(if value == "true" { Filtering::On } else { Filtering::Off });
                    }
                }
            }
            Err(error) if error.is_forbidden() => {}
            Err(error) => return Err(error),
        }
        // Each plugin has one request that fails in a telling way for a filtered caller.
        let probe = match plugin {
            Plugin::Alerting if !user.backend_roles.is_empty() => return Ok(Filtering::Unknown),
            Plugin::Alerting => Request::get("_plugins/_alerting/monitors/masthand-probe"),
            Plugin::AnomalyDetection => {
                Request::post(ANOMALY_RESULTS.route, &json!({"size": 0, "query": {"match_none": {}}}))
            }
        };
        Ok(match self.session.send(probe).await?.success() {
            Err(error) if error.code == Code::FilteredByBackendRole => Filtering::On,
            Err(error) if error.status != StatusCode::NOT_FOUND => Filtering::Unknown,
            _ => Filtering::Off,
        })
    }
}
