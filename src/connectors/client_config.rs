//! A connector's `client_config`: its time-outs, its TLS, and how its calls are retried.

use std::time::Duration;

use backon::ExponentialBuilder;
use serde::{Deserialize, Serialize};

use crate::core::error::{Error, Result};
use crate::expr::lenient::Unread;
use crate::expr::parameters::{Parameters, given, parse_integer, parse_optional_flag};

/// Times are in seconds, unless their names say otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClientConfig {
    /// This is only stored, because `--max-runs` bounds the connections.
    pub max_connection: u64,
    pub connection_timeout: u64,
    pub read_timeout: u64,
    pub retry_backoff_millis: u64,
    pub retry_timeout_seconds: u64,
    /// A negative number means no limit.
    pub max_retry_times: i64,
    pub retry_backoff_policy: BackoffPolicy,
    pub skip_ssl_verification: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mutual_tls_enabled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keystore_type: Option<KeystoreType>,
}

/// The form in which a credential holds the client's certificate and key.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum KeystoreType {
    #[default]
    Pem,
    Pkcs12,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackoffPolicy {
    Constant,
    ExponentialEqualJitter,
    ExponentialFullJitter,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            max_connection: 30,
            connection_timeout: 30,
            read_timeout: 30,
            retry_backoff_millis: 200,
            retry_timeout_seconds: 30,
            max_retry_times: 0,
            retry_backoff_policy: BackoffPolicy::Constant,
            skip_ssl_verification: false,
            mutual_tls_enabled: false,
            keystore_type: None,
        }
    }
}

impl ClientConfig {
    pub(super) fn parse(fields: &Parameters) -> Result<Self> {
        let usual = Self::default();
        let integer = |name| given(fields, name).map(|text| parse_integer(name, text)).transpose();
        let amount = |name, default| match integer(name)? {
            None => Ok(default),
            Some(number @ 1..=100_000_000) => Ok(number as u64),
            Some(number) => Err(Error::bad_parameter(name, &number.to_string(), "expected 1 to 100000000")),
        };
        Ok(Self {
            max_connection: amount("max_connection", usual.max_connection)?,
            connection_timeout: amount("connection_timeout", usual.connection_timeout)?,
            read_timeout: amount("read_timeout", usual.read_timeout)?,
            retry_backoff_millis: amount("retry_backoff_millis", usual.retry_backoff_millis)?,
            retry_timeout_seconds: amount("retry_timeout_seconds", usual.retry_timeout_seconds)?,
            max_retry_times: integer("max_retry_times")?.unwrap_or(usual.max_retry_times),
            retry_backoff_policy: given(fields, "retry_backoff_policy")
                .map_or(Ok(usual.retry_backoff_policy), parse_policy)?,
            skip_ssl_verification: parse_optional_flag(given(fields, "skip_ssl_verification"))?,
            mutual_tls_enabled: parse_optional_flag(given(fields, "mutual_tls_enabled"))?,
            keystore_type: given(fields, "keystore_type").map(parse_keystore_type).transpose()?,
        })
    }

    /// Returns those of the fields that [`Self::parse`] does not read.
    pub(super) fn unread(fields: &Parameters) -> Unread {
        let every_field =
            Self { mutual_tls_enabled: true, keystore_type: Some(KeystoreType::Pem), ..Self::default() };
        let known = serde_json::json!(every_field);
        fields.keys().filter(|name| known.get(name).is_none()).cloned().collect()
    }

    /// Returns the pauses between tries. With either kind of jitter, each pause is from half of
    /// its nominal length to all of it.
    pub(super) fn backoff(&self) -> ExponentialBuilder {
        let first = Duration::from_millis(self.retry_backoff_millis);
        let backoff = ExponentialBuilder::new()
            .without_max_delay()
            .with_max_times(usize::try_from(self.max_retry_times).unwrap_or(usize::MAX))
            .with_total_delay(Some(Duration::from_secs(self.retry_timeout_seconds)));
        match self.retry_backoff_policy {
            BackoffPolicy::Constant => backoff.with_min_delay(first).with_factor(1.0),
            BackoffPolicy::ExponentialEqualJitter | BackoffPolicy::ExponentialFullJitter => {
                backoff.with_min_delay(first / 2).with_jitter()
            }
        }
    }
}

fn parse_policy(text: &str) -> Result<BackoffPolicy> {
    serde_json::from_value(text.trim().to_ascii_lowercase().into()).map_err(|_| {
        let expected = "expected one of constant, exponential_equal_jitter, exponential_full_jitter";
        Error::bad_parameter("retry_backoff_policy", text, expected)
    })
}

fn parse_keystore_type(text: &str) -> Result<KeystoreType> {
    serde_json::from_value(text.trim().to_ascii_uppercase().into())
        .map_err(|_| Error::bad_parameter("keystore_type", text, "expected PEM or PKCS12"))
}
