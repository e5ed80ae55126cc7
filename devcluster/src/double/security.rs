//! The Security plugin: who is calling, and what its built-in roles allow.

use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Call, Failure, Outcome};

#[derive(Clone, Default)]
pub struct Security {
    pub users: Vec<User>,
    /// `filter_by_backend_roles`, in both plugins.
    pub filter_by_backend_roles: bool,
    /// `do_not_fail_on_forbidden` with `_empty`: a refused search finds nothing in zero shards.
    pub refuse_silently: bool,
}

#[derive(Clone)]
pub struct User {
    pub name: &'static str,
    pub roles: &'static [&'static str],
    pub backend_roles: &'static [&'static str],
}

impl User {
    pub const PASSWORD: &str = "correct horse";

    fn may(&self, action: &str) -> bool {
        self.roles.iter().any(|role| match *role {
            "all_access" => true,
            "alerting_read_access" => action.starts_with("cluster:admin/opendistro/alerting/"),
            "anomaly_read_access" => action.starts_with("cluster:admin/opendistro/ad/"),
            "cluster_monitor" => action.starts_with("cluster:monitor/"),
            "readall" => action.starts_with("indices:data/read/"),
            // Stands for a custom role that grants one action.
            single => single == action,
        })
    }
}

impl Call<'_> {
    /// The caller, or `None` without Security.
    fn user(&self) -> Outcome<Option<&User>> {
        let Some(security) = &self.shared.setup.security else { return Ok(None) };
        let given = self.request.headers.get(AUTHORIZATION);
        let header_of = |user: &User| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", user.name, User::PASSWORD)))
        };
        let user = security.users.iter().find(|user| given.is_some_and(|given| *given == header_of(user)));
        user.map(Some).ok_or(Failure(401, "Unauthorized".into()))
    }

    pub(super) fn require(&self, action: &str) -> Outcome<()> {
        match self.user()? {
            Some(user) if !user.may(action) => {
                let (name, roles) = (user.name, user.backend_roles.join(", "));
                let reason = format!(
                    "no permissions for [{action}] and User [name={name}, backend_roles=[{roles}], requestedTenant=null]"
                );
                Err(Failure::new(403, "security_exception", &reason))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn require_for_core_route(&self) -> Outcome<()> {
        let action = match &self.path {
            // An absent route answers before authentication.
            path if path.starts_with("/_plugins/") => return Ok(()),
            _ if self.is_direct_read() => "indices:data/read/search",
            path if path.starts_with("/_cluster/health") => "cluster:monitor/health",
            path if path.starts_with("/_cluster/state") => "cluster:monitor/state",
            path if path.starts_with("/_nodes") => "cluster:monitor/nodes/stats",
            path if path.contains("/_stats") => "indices:monitor/stats",
            _ => "indices:admin/any",
        };
        self.require(action)
    }

    pub(super) fn is_silently_refused(&self) -> bool {
        self.shared.setup.security.as_ref().is_some_and(|security| security.refuse_silently)
            && self.is_direct_read()
            && self.require_for_core_route().is_err_and(|failure| failure.0 == 403)
    }

    /// The backend roles to which the plugins limit this caller, if they do.
    pub(super) fn filtered_to(&self) -> Outcome<Option<&'static [&'static str]>> {
        let filtering =
            self.shared.setup.security.as_ref().is_some_and(|security| security.filter_by_backend_roles);
        let user = self.user()?.filter(|user| filtering && !user.roles.contains(&"all_access"));
        Ok(user.map(|user| user.backend_roles))
    }

    pub(super) fn shares_a_backend_role(&self, owner: &Value) -> Outcome<bool> {
        let theirs = || owner["backend_roles"].as_array().into_iter().flatten();
        Ok(self.filtered_to()?.is_none_or(|mine| mine.iter().any(|role| theirs().any(|other| other == role))))
    }
}

pub fn authinfo(call: &Call<'_>) -> Outcome {
    let user = call.user()?;
    Ok(json!(user.map(
        |user| json!({"user_name": user.name, "roles": user.roles, "backend_roles": user.backend_roles})
    )))
}

pub fn dashboardsinfo(call: &Call<'_>) -> Outcome {
    call.user()?;
    let silent = call.shared.setup.security.as_ref().is_some_and(|security| security.refuse_silently);
    Ok(json!({"not_fail_on_forbidden_enabled": silent, "resource_sharing_enabled": false}))
}

/// `GET _cluster/settings`, reduced to the two settings that the plugins would add.
pub fn filter_settings(call: &Call<'_>) -> Outcome {
    call.require("cluster:monitor/state")?;
    let on = call.shared.setup.security.as_ref().is_some_and(|security| security.filter_by_backend_roles);
    Ok(json!({if on { "persistent" } else { "defaults" }: {
        "plugins.alerting.filter_by_backend_roles": on.to_string(),
        "plugins.anomaly_detection.filter_by_backend_roles": on.to_string(),
    }}))
}
