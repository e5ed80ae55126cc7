//! The connector document, as it is registered, stored and returned. Its credential is kept apart.

use serde::{Deserialize, Serialize};

use super::{Egress, Values};
use crate::core::error::{Error, Result};
use crate::expr::fields::{Fields, Parameters};

const PROTOCOLS: [&str; 4] = ["aws_sigv4", "http", "mcp_sse", "mcp_streamable_http"];
const ACTIONS: [&str; 5] =
    ["PREDICT", "EXECUTE", "BATCH_PREDICT", "CANCEL_BATCH_PREDICT", "BATCH_PREDICT_STATUS"];
const BACKOFFS: [&str; 3] = ["constant", "exponential_equal_jitter", "exponential_full_jitter"];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Connector {
    pub name: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub protocol: String,
    pub parameters: Parameters,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// This and `headers` are for MCP servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub headers: Parameters,
    pub created_time: i64,
    pub last_updated_time: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_config: Option<ClientConfig>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Action {
    pub action_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub method: String,
    pub url: String,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub headers: Parameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pre_process_function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_process_function: Option<String>,
}

/// Times are in seconds unless named otherwise.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClientConfig {
    /// Only stored: `--max-runs` bounds connections.
    pub max_connection: u64,
    pub connection_timeout: u64,
    pub read_timeout: u64,
    pub retry_backoff_millis: u64,
    pub retry_timeout_seconds: u64,
    /// Negative for no limit.
    pub max_retry_times: i64,
    pub retry_backoff_policy: String,
    pub skip_ssl_verification: bool,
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
            retry_backoff_policy: BACKOFFS[0].to_owned(),
            skip_ssl_verification: false,
        }
    }
}

/// Upstream's rule for the names and descriptions of connectors, models and groups.
pub fn require_plain_text(what: &str, fields: Fields) -> Result<()> {
    let plain = |character: char| {
        character.is_alphanumeric() || character.is_whitespace() || ".,!?():@-_'/\"".contains(character)
    };
    for field in ["name", "description"] {
        if fields.text(field)?.is_some_and(|text| !text.chars().all(plain)) {
            return Err(Error::validation(format!(
                "{what} {field} can only contain letters, numbers, spaces, and basic punctuation (.,!?():@-_'/\")"
            )));
        }
    }
    Ok(())
}

fn one_of(name: &str, given: String, choices: &[&str]) -> Result<String> {
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(given.trim()));
    choice
        .map(|choice| (*choice).to_owned())
        .ok_or_else(|| Error::bad_parameter(name, &given, format!("expected one of {}", choices.join(", "))))
}

impl Connector {
    pub fn parse(fields: Fields) -> Result<Self> {
        let required =
            |name| fields.text(name)?.ok_or_else(|| Error::invalid(format!("Connector {name} is null")));
        let (name, version, protocol) = (required("name")?, required("version")?, required("protocol")?);
        let unsupported = |_| {
            Error::invalid(format!(
                "Unsupported connector protocol. Please use one of [{}]",
                PROTOCOLS.join(", ")
            ))
        };
        require_plain_text("Model connector", fields)?;
        if ["access_mode", "backend_roles", "add_all_backend_roles"]
            .iter()
            .any(|name| fields.get(name).is_some())
        {
            return Err(Error::invalid(
                "You cannot specify connector access control parameters: everyone who may use agents may use a connector.",
            ));
        }
        let now = jiff::Timestamp::now().as_millisecond();
        Ok(Self {
            name,
            version,
            description: fields.text("description")?,
            protocol: one_of("protocol", protocol, &PROTOCOLS).map_err(unsupported)?,
            parameters: fields.parameters("parameters")?,
            actions: fields.objects("actions")?.into_iter().map(Action::parse).collect::<Result<_>>()?,
            url: fields.text("url")?,
            headers: fields.parameters("headers")?,
            created_time: now,
            last_updated_time: now,
            client_config: fields.object("client_config")?.map(ClientConfig::parse).transpose()?,
        })
    }

    /// `parameters` merge by key. Any other field that is given is replaced whole.
    pub fn updated(self, changes: Fields) -> Result<Self> {
        let mut document = serde_json::json!(self);
        changes.iter().for_each(|(name, value)| document[name] = value.clone());
        let mut parameters = self.parameters;
        parameters.extend(changes.parameters("parameters")?);
        Ok(Self {
            parameters,
            created_time: self.created_time,
            ..Self::parse(Fields::of("the connector", &document)?)?
        })
    }

    pub fn is_mcp(&self) -> bool {
        self.protocol.starts_with("mcp_")
    }

    /// What has to hold before it is stored.
    pub fn check(&self, credential: &Parameters, egress: &Egress) -> Result<()> {
        if self.is_mcp() {
            return egress.require_trusted(
                self.url.as_deref().ok_or_else(|| Error::invalid("MCP Connector url is null or blank"))?,
            );
        }
        if credential.is_empty() {
            return Err(Error::invalid("Connector credential is null or empty list"));
        }
        if self.actions.is_empty() {
            return Err(Error::invalid("No actions configured for this connector"));
        }
        self.aws_scope(credential)?;
        self.actions.iter().try_for_each(|action| {
            egress.require_trusted(&Values::default().over(self).with_defaults(&action.url)?)
        })
    }

    /// The region and service to sign for, if requests are signed.
    pub(super) fn aws_scope<'a>(&'a self, credential: &'a Parameters) -> Result<Option<(&'a str, &'a str)>> {
        if self.protocol != "aws_sigv4" {
            return Ok(None);
        }
        if !credential.contains_key("access_key") || !credential.contains_key("secret_key") {
            return Err(Error::invalid("Missing credential: give access_key and secret_key"));
        }
        let setting = |name: &str| {
            self.parameters
                .get(name)
                .or(credential.get(name))
                .ok_or_else(|| Error::invalid(format!("Missing {}", name.replace('_', " "))))
        };
        Ok(Some((setting("region")?, setting("service_name")?)))
    }

    /// By its name, or else its type.
    pub fn action(&self, wanted: &str) -> Result<&Action> {
        let named = self.actions.iter().find(|action| action.name.as_deref() == Some(wanted));
        named
            .or_else(|| self.actions.iter().find(|action| action.action_type.eq_ignore_ascii_case(wanted)))
            .ok_or_else(|| {
                Error::bad_parameter("connector_action", wanted, "the connector has no such action")
            })
    }
}

impl Action {
    fn parse(fields: Fields) -> Result<Self> {
        let required = |name: &str| {
            fields
                .text(name)?
                .ok_or_else(|| Error::invalid(format!("{} can't be null", name.replace('_', " "))))
        };
        Ok(Self {
            action_type: one_of("action_type", required("action_type")?, &ACTIONS)?,
            name: fields.text("name")?,
            url: required("url")?,
            method: one_of("method", required("method")?, &["POST", "GET", "PUT", "DELETE"])?,
            headers: fields.parameters("headers")?,
            request_body: fields.text("request_body")?,
            pre_process_function: fields.text("pre_process_function")?,
            post_process_function: fields.text("post_process_function")?,
        })
    }
}

impl ClientConfig {
    fn parse(fields: Fields) -> Result<Self> {
        let usual = Self::default();
        let amount = |name, default| match fields.integer(name)? {
            None => Ok(default),
            Some(number @ 1..=100_000_000) => Ok(number as u64),
            Some(number) => Err(Error::bad_parameter(name, &number.to_string(), "expected 1 to 100000000")),
        };
        let policy = fields.text("retry_backoff_policy")?.unwrap_or(usual.retry_backoff_policy);
        Ok(Self {
            max_connection: amount("max_connection", usual.max_connection)?,
            connection_timeout: amount("connection_timeout", usual.connection_timeout)?,
            read_timeout: amount("read_timeout", usual.read_timeout)?,
            retry_backoff_millis: amount("retry_backoff_millis", usual.retry_backoff_millis)?,
            retry_timeout_seconds: amount("retry_timeout_seconds", usual.retry_timeout_seconds)?,
            max_retry_times: fields.integer("max_retry_times")?.unwrap_or(0),
            retry_backoff_policy: one_of("retry_backoff_policy", policy, &BACKOFFS)?,
            skip_ssl_verification: fields.flag("skip_ssl_verification")?,
        })
    }
}
