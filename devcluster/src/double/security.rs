//! The Security plugin: who is calling, and what its built-in roles allow.

use axum::http::Method;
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
    /// System indexes refuse everyone, admins included, who lacks `system:admin/system_index`.
    pub system_index_permissions: bool,
    /// Switched on after the detectors were made, which hides them all.
    pub resource_sharing: bool,
    pub allow_anonymous: bool,
    /// Security has not loaded its configuration yet.
    pub starting: bool,
    /// Requires a client certificate, and signs its holder in as this user.
    pub certificate_user: Option<User>,
}

#[derive(Clone)]
pub struct User {
    pub name: &'static str,
    pub roles: &'static [&'static str],
    pub backend_roles: &'static [&'static str],
}

const SYSTEM_INDEX: &str = "system:admin/system_index";
/// Among the plugins' indexes, those with these prefixes are system indexes.
const SYSTEM_PREFIXES: [&str; 3] =
    [".opendistro-alerting-", ".opendistro-anomaly-", ".opendistro-ism-config"];
const ANONYMOUS: User = User {
    name: "opendistro_security_anonymous",
    roles: &["own_index"],
    backend_roles: &["opendistro_security_anonymous_backendrole"],
};

impl User {
    pub const PASSWORD: &str = "correct horse";

    fn may(&self, action: &str, path: &str) -> bool {
        let is_read_of = |plugin: &str| {
            action.starts_with(plugin)
                && ["/get", "/search", "/explain"].iter().any(|verb| action.ends_with(verb))
        };
        self.roles.iter().any(|role| match *role {
            "all_access" | "*" => action != SYSTEM_INDEX,
            "alerting_read_access" => is_read_of("cluster:admin/opendistro/alerting/"),
            "anomaly_read_access" => is_read_of("cluster:admin/opendistro/ad/"),
            "snapshot_management_read_access" => {
                is_read_of("cluster:admin/opensearch/snapshot_management/")
                    || ["cluster:admin/repository/get", "cluster:admin/snapshot/get"].contains(&action)
            }
            "cluster_monitor" => action.starts_with("cluster:monitor/"),
            "readall" => action.starts_with("indices:data/read/"),
            // Stands for a custom role: one action, perhaps `on` indexes with one prefix.
            custom => {
                let (granted, prefix) = custom.split_once(" on ").unwrap_or((custom, ""));
                let is_granted =
                    granted.strip_suffix('*').map_or(granted == action, |start| action.starts_with(start));
                is_granted && path[1..].starts_with(prefix.trim_end_matches('*'))
            }
        })
    }
}

impl Call<'_> {
    /// The caller, or `None` without Security.
    fn user(&self) -> Outcome<Option<&User>> {
        let Some(security) = &self.shared.setup.security else { return Ok(None) };
        if security.starting {
            return Err(Failure(503, "OpenSearch Security not initialized.".into()));
        }
        let given = self.request.headers.get(AUTHORIZATION);
        let without_password =
            security.certificate_user.as_ref().or(security.allow_anonymous.then_some(&ANONYMOUS));
        let header_of = |user: &User| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", user.name, User::PASSWORD)))
        };
        let user = security.users.iter().find(|user| given.is_some_and(|given| *given == header_of(user)));
        user.or(without_password.filter(|_| given.is_none()))
            .map(Some)
            .ok_or(Failure(401, "Unauthorized".into()))
    }

    pub(super) fn require(&self, action: &str) -> Outcome<()> {
        match self.user()? {
            Some(user) if !user.may(action, &self.path) => {
                let (name, roles) = (user.name, user.backend_roles.join(", "));
                let reason = format!(
                    "no permissions for [{action}] and User [name={name}, backend_roles=[{roles}], requestedTenant=null]"
                );
                Err(Failure::new(403, "security_exception", &reason))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn security(&self) -> Security {
        self.shared.setup.security.clone().unwrap_or_default()
    }

    pub(super) fn may_read_system_indexes(&self) -> bool {
        self.may_read_system_index(&self.path[1..])
    }

    fn may_read_system_index(&self, index: &str) -> bool {
        self.security().system_index_permissions
            && self
                .user()
                .is_ok_and(|user| user.is_some_and(|user| user.may(SYSTEM_INDEX, &format!("/{index}"))))
    }

    pub(super) fn require_system_index_permission(&self, index: &str) -> Outcome<()> {
        if self.security().system_index_permissions && !self.may_read_system_index(index) {
            return Err(system_index_refusal());
        }
        Ok(())
    }

    /// Security refuses the inner action of `_field_caps` for each index, and OpenSearch passes over those.
    pub(super) fn is_refused_field_caps(&self) -> bool {
        self.path.ends_with("/_field_caps") && self.require("indices:data/read/field_caps[index]").is_err()
    }

    /// Refuses a change to the settings of a system index, or of any list or pattern that includes one.
    pub(super) async fn protect_system_indexes(&self) -> Outcome<()> {
        let setup = &self.shared.setup;
        let Some(indexes) = self.path[1..].strip_suffix("/_settings") else { return Ok(()) };
        let is_protecting = setup.security.is_some() && setup.protected_prefix.is_some();
        if !is_protecting || self.request.method != Method::PUT || self.may_read_system_indexes() {
            return Ok(());
        }
        let target = format!("{indexes}/_settings/index.uuid?expand_wildcards=all");
        let matched = self.node(Method::GET, &target, None).await?;
        let mut names = matched.as_object().into_iter().flat_map(|all| all.keys());
        if names.any(|name| SYSTEM_PREFIXES.iter().any(|prefix| name.starts_with(prefix))) {
            return Err(system_index_refusal());
        }
        Ok(())
    }

    pub(super) fn require_for_core_route(&self) -> Outcome<()> {
        let action = match &self.path {
            // An absent route answers before authentication.
            path if path.starts_with("/_plugins/") || path.starts_with("/_insights/") => return Ok(()),
            path if self.is_direct_read() && path.starts_with("/.opendistro") => {
                self.require("indices:data/read/search")?;
                return self.require_system_index_permission(&path[1..]);
            }
            _ if self.is_direct_read() => "indices:data/read/search",
            path if path == "/" => "cluster:monitor/main",
            path if path.starts_with("/_cluster/allocation/explain") => "cluster:monitor/allocation/explain",
            path if path.starts_with("/_cluster/pending_tasks") => "cluster:monitor/task",
            path if path.starts_with("/_tasks") => "cluster:monitor/tasks/lists",
            path if path.starts_with("/_resolve/index") => "indices:admin/resolve/index",
            path if path.ends_with("/_field_caps") => "indices:data/read/field_caps",
            path if path.starts_with("/_cat/shards") => {
                self.require("cluster:monitor/shards")?;
                "indices:monitor/stats"
            }
            path if self.request.method != Method::GET && !path.ends_with("/_search") => "indices:admin/any",
            path if path.starts_with("/_cluster/settings") || path.starts_with("/_cat/plugins") => {
                "cluster:monitor/state"
            }
            path if path.starts_with("/_cat/indices") || path.contains("/_settings") => {
                "indices:monitor/settings/get"
            }
            path if path.starts_with("/_cluster/health") => "cluster:monitor/health",
            path if path.starts_with("/_cluster/state") => {
                let indexes = path.split('/').nth(4).unwrap_or_default().split(',');
                for index in
                    indexes.filter(|index| SYSTEM_PREFIXES.iter().any(|prefix| index.starts_with(prefix)))
                {
                    self.require_system_index_permission(index)?;
                }
                "cluster:monitor/state"
            }
            path if path.starts_with("/_nodes") => "cluster:monitor/nodes/stats",
            path if path.contains("/_stats") => "indices:monitor/stats",
            _ => "indices:admin/any",
        };
        self.require(action)
    }

    pub(super) fn is_silently_refused(&self) -> bool {
        self.security().refuse_silently
            && self.is_direct_read()
            && self.require_for_core_route().is_err_and(|failure| failure.0 == 403)
    }

    /// The backend roles to which the plugins limit this caller, if they do.
    pub(super) fn filtered_to(&self) -> Outcome<Option<&'static [&'static str]>> {
        let filtering = self.security().filter_by_backend_roles;
        let user = self.user()?.filter(|user| filtering && !user.roles.contains(&"all_access"));
        Ok(user.map(|user| user.backend_roles))
    }

    pub(super) fn shares_a_backend_role(&self, owner: &Value) -> Outcome<bool> {
        let theirs = || owner["backend_roles"].as_array().into_iter().flatten();
        Ok(self.filtered_to()?.is_none_or(|mine| mine.iter().any(|role| theirs().any(|other| other == role))))
    }
}

/// This refusal names no action.
fn system_index_refusal() -> Failure {
    Failure::new(403, "security_exception", "no permissions for [] and User")
}

/// Even `all_access` is refused the certificates, which take a role for Security's own API.
pub fn certificates(call: &Call<'_>) -> Outcome {
    call.user()?;
    Err(Failure(403, json!({"status": "FORBIDDEN", "message": "Access denied"})))
}

pub fn authinfo(call: &Call<'_>) -> Outcome {
    let user = call.user()?;
    Ok(json!(user.map(
        |user| json!({"user_name": user.name, "roles": user.roles, "backend_roles": user.backend_roles})
    )))
}

pub fn dashboardsinfo(call: &Call<'_>) -> Outcome {
    call.user()?;
    let Security { refuse_silently, resource_sharing, .. } = call.security();
    Ok(
        json!({"not_fail_on_forbidden_enabled": refuse_silently, "resource_sharing_enabled": resource_sharing}),
    )
}

/// `GET _cluster/settings`, reduced to the two settings that the plugins would add.
pub fn filter_settings(call: &Call<'_>) -> Outcome {
    call.require("cluster:monitor/state")?;
    let on = call.security().filter_by_backend_roles;
    Ok(json!({if on { "persistent" } else { "defaults" }: {
        "plugins.alerting.filter_by_backend_roles": on.to_string(),
        "plugins.anomaly_detection.filter_by_backend_roles": on.to_string(),
    }}))
}
