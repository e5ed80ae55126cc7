//! The table of error codes. Logic branches on a code, never on an error's wording.

use http::StatusCode;
use serde::{Deserialize, Serialize};

/// Captures store these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    // The request is at fault.
    /// A request or a definition cannot be used as it is.
    Invalid,
    /// A parameter is missing, or has a value that it cannot have.
    BadParameter,
    /// A request breaks a rule that upstream checks before it acts.
    Validation,
    /// A field has the wrong JSON type.
    WrongShape,
    BodyMissing,
    BadJson,
    TruncatedJson,
    BadNumber,
    /// The request is well formed, but the resource's state or schema rules it out.
    Rejected,
    TooLarge,
    UnsupportedEncoding,
    SlowClient,

    // The caller may not do this.
    Unauthenticated,
    Forbidden,
    /// The model or the feature is switched off, and upstream answers that with a 403.
    Disabled,

    // The resource is missing or busy.
    NotFound,
    /// A memory or a message is missing, which upstream reports under a type of its own.
    MemoryNotFound,
    InUse,
    Cancelled,
    Throttled,

    // masthand cannot do it.
    Unsupported,
    Internal,
    /// Upstream reports these refusals as a nameless 500, and programs expect that.
    Failed,
    DiskFull,
    StoreUnavailable,

    // The cluster, or an outside service, gave no usable answer.
    Unreachable,
    Timeout,
    ConnectionBroke,
    BadReply,
    /// The cluster is another product, such as Elasticsearch.
    NotOpenSearch,
    AccountRefused,
    RemoteUnreachable,
    NoClusterManager,
    PluginAbsent,
    IndexMissing,
    IndexClosed,
    ShardLost,

    // The cluster answered with an error, which keeps the cluster's own status and type.
    /// The error is one that no logic tells apart from others.
    Relayed,
    /// The cluster has no such route, as when a plugin is not installed.
    RouteAbsent,
    /// Amazon's service does not offer the route to anyone, whatever their credentials.
    RouteBlocked,
    /// The Security plugin refused the action.
    ActionRefused,
    /// The Security plugin refused Alerting's search route, so only its list route is left.
    MonitorSearchRefused,
    /// The Security plugin refused a system index, for which it names no action.
    SystemIndexRefused,
    /// The Alerting plugin failed and kept the cause to itself.
    AlertingFailed,
    /// A plugin answered in a way that it does only when it filters the caller by backend role.
    FilteredByBackendRole,
    /// A date in a query does not fit the format of its field.
    BadDate,
    IndexExists,
    /// The cluster does not know a setting of ML Commons, so it lacks that plugin.
    MlSettingUnknown,
    UriTooLong,
    /// A Painless script does not compile.
    ScriptBroken,
    /// The cluster does not know a type of query, as when the plugin that adds it is not installed.
    QueryUnknown,
    /// A generated query or draft did not pass its checks.
    DraftRefused,
}

impl Code {
    /// Returns the HTTP status, and the name that OpenSearch gives this type of error.
    pub(super) fn status_and_type(self) -> (StatusCode, &'static str) {
        use StatusCode as Status;
        match self {
            Self::Invalid | Self::BadParameter => (Status::BAD_REQUEST, "illegal_argument_exception"),
            Self::Validation => (Status::BAD_REQUEST, "action_request_validation_exception"),
            Self::WrongShape => (Status::BAD_REQUEST, "parsing_exception"),
            Self::BodyMissing => (Status::BAD_REQUEST, "parse_exception"),
            Self::BadJson => (Status::BAD_REQUEST, "json_parse_exception"),
            Self::TruncatedJson => (Status::BAD_REQUEST, "json_e_o_f_exception"),
            Self::BadNumber => (Status::BAD_REQUEST, "number_format_exception"),
            Self::Rejected => (Status::BAD_REQUEST, "status_exception"),
            Self::TooLarge => (Status::PAYLOAD_TOO_LARGE, "content_too_long_exception"),
            Self::UnsupportedEncoding => (Status::UNSUPPORTED_MEDIA_TYPE, "status_exception"),
            Self::SlowClient => (Status::REQUEST_TIMEOUT, "status_exception"),

            Self::Unauthenticated => (Status::UNAUTHORIZED, "security_exception"),
            Self::Forbidden => (Status::FORBIDDEN, "security_exception"),
            Self::Disabled => (Status::FORBIDDEN, "status_exception"),

            Self::NotFound => (Status::NOT_FOUND, "status_exception"),
            Self::MemoryNotFound => (Status::NOT_FOUND, "resource_not_found_exception"),
            Self::InUse => (Status::CONFLICT, "status_exception"),
            Self::Cancelled => (Status::CONFLICT, "task_cancelled_exception"),
            Self::Throttled => (Status::TOO_MANY_REQUESTS, "status_exception"),

            Self::Unsupported => (Status::NOT_IMPLEMENTED, "status_exception"),
            Self::Internal => (Status::INTERNAL_SERVER_ERROR, "illegal_state_exception"),
            Self::Failed => (Status::INTERNAL_SERVER_ERROR, "exception"),
            Self::DiskFull => (Status::INSUFFICIENT_STORAGE, "status_exception"),
            Self::StoreUnavailable => (Status::SERVICE_UNAVAILABLE, "status_exception"),

            Self::Unreachable => (Status::SERVICE_UNAVAILABLE, "connect_exception"),
            Self::Timeout => (Status::GATEWAY_TIMEOUT, "timeout_exception"),
            Self::ConnectionBroke => (Status::BAD_GATEWAY, "transport_exception"),
            Self::BadReply | Self::NotOpenSearch => (Status::BAD_GATEWAY, "status_exception"),
            Self::AccountRefused => (Status::BAD_GATEWAY, "security_exception"),
            Self::RemoteUnreachable => (Status::INTERNAL_SERVER_ERROR, "status_exception"),
            Self::NoClusterManager => (Status::SERVICE_UNAVAILABLE, "status_exception"),
            Self::PluginAbsent => (Status::NOT_IMPLEMENTED, "status_exception"),
            Self::IndexMissing => (Status::NOT_FOUND, "index_not_found_exception"),
            Self::IndexClosed => (Status::SERVICE_UNAVAILABLE, "index_closed_exception"),
            Self::ShardLost => (Status::SERVICE_UNAVAILABLE, "no_shard_available_action_exception"),

            Self::Relayed => (Status::BAD_GATEWAY, "status_exception"),
            Self::RouteBlocked => (Status::FORBIDDEN, "status_exception"),
            Self::RouteAbsent => (Status::BAD_REQUEST, "status_exception"),
            Self::ActionRefused | Self::MonitorSearchRefused | Self::SystemIndexRefused => {
                (Status::FORBIDDEN, "security_exception")
            }
            Self::AlertingFailed => (Status::INTERNAL_SERVER_ERROR, "alerting_exception"),
            Self::FilteredByBackendRole => (Status::FORBIDDEN, "status_exception"),
            Self::BadDate => (Status::BAD_REQUEST, "illegal_argument_exception"),
            Self::IndexExists => (Status::BAD_REQUEST, "resource_already_exists_exception"),
            Self::MlSettingUnknown => (Status::BAD_REQUEST, "settings_exception"),
            Self::ScriptBroken => (Status::BAD_REQUEST, "script_exception"),
            Self::QueryUnknown => (Status::BAD_REQUEST, "parsing_exception"),
            Self::DraftRefused => (Status::BAD_REQUEST, "illegal_argument_exception"),
            Self::UriTooLong => (Status::BAD_REQUEST, "too_long_http_line_exception"),
        }
    }
}
