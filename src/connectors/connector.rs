//! The connector document, as it is registered, stored and returned. Its credential is kept apart.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{serde_as, skip_serializing_none};

use super::client_config::ClientConfig;
use super::credential::Credential;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::lenient::{List, Object, Text, TextMap, Unread};
use crate::expr::parameters::{Parameters, parse_optional_flag};
use crate::time::now_in_millis;

const ACTION_TYPES: [&str; 5] =
    ["PREDICT", "EXECUTE", "BATCH_PREDICT", "CANCEL_BATCH_PREDICT", "BATCH_PREDICT_STATUS"];

#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Connector {
    pub name: String,
    pub version: String,
    pub description: Option<String>,
    pub protocol: Protocol,
    pub parameters: Parameters,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// This and `headers` are for MCP servers.
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub headers: Parameters,
    pub created_time: i64,
    pub last_updated_time: i64,
    pub client_config: Option<ClientConfig>,
    pub provisioned_by: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    AwsSigv4,
    #[default]
    Http,
    McpSse,
    McpStreamableHttp,
}

#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Action {
    pub action_type: String,
    pub name: Option<String>,
    pub method: String,
    pub url: String,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub headers: Parameters,
    pub request_body: Option<String>,
    pub pre_process_function: Option<String>,
    pub post_process_function: Option<String>,
}

/// A request to create or change a connector.
#[serde_as]
#[derive(Clone, Deserialize)]
pub struct ConnectorFields {
    /// This asks for OAuth, which masthand does not do.
    auth_config: Option<Value>,
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    version: Option<String>,
    #[serde_as(as = "Option<Text>")]
    description: Option<String>,
    #[serde_as(as = "Option<Text>")]
    protocol: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
    #[serde_as(as = "Option<TextMap>")]
    credential: Option<Parameters>,
    #[serde_as(as = "Option<List<Object>>")]
    actions: Option<Vec<ActionFields>>,
    #[serde_as(as = "Option<Text>")]
    url: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    headers: Option<Parameters>,
    #[serde_as(as = "Option<TextMap>")]
    client_config: Option<Parameters>,
    #[serde_as(as = "Option<Text>")]
    dry_run: Option<String>,
    access_mode: Option<Value>,
    backend_roles: Option<Value>,
    add_all_backend_roles: Option<Value>,
    #[serde_as(as = "Option<Text>")]
    provisioned_by: Option<String>,
    #[serde(flatten)]
    unread: Unread,
}

#[serde_as]
#[derive(Clone, Deserialize)]
struct ActionFields {
    #[serde_as(as = "Option<Text>")]
    action_type: Option<String>,
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    method: Option<String>,
    #[serde_as(as = "Option<Text>")]
    url: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    headers: Option<Parameters>,
    #[serde_as(as = "Option<Text>")]
    request_body: Option<String>,
    #[serde_as(as = "Option<Text>")]
    pre_process_function: Option<String>,
    #[serde_as(as = "Option<Text>")]
    post_process_function: Option<String>,
    #[serde(flatten)]
    unread: Unread,
}

impl ConnectorFields {
    pub fn credential(&self) -> Option<Credential> {
        self.credential.clone().map(Credential::from)
    }

    /// Returns a note on each part of the request that is not stored, though calls may need it.
    pub fn ignored_parts(&self) -> Notes {
        let mut notes = Notes::default();
        if self.auth_config.is_some() {
            notes.hint(
                "masthand fetches no OAuth tokens, so [auth_config] is ignored and calls go without one.",
            );
        }
        self.unread.add_note("a connector", &mut notes);
        for action in self.actions.iter().flatten() {
            action.unread.add_note("an action", &mut notes);
        }
        if let Some(config) = &self.client_config {
            ClientConfig::unread(config).add_note("[client_config]", &mut notes);
        }
        notes
    }

    pub fn is_for_mcp(&self) -> bool {
        matches!(
            self.protocol.as_deref().map(parse_protocol),
            Some(Ok(Protocol::McpSse | Protocol::McpStreamableHttp))
        )
    }

    pub fn is_dry_run(&self) -> Result<bool> {
        parse_optional_flag(self.dry_run.as_deref())
    }
}

/// Applies upstream's rule for the names and descriptions of connectors, models and groups.
pub fn require_plain_text(what: &str, name: Option<&str>, description: Option<&str>) -> Result<()> {
    let is_plain = |character: char| {
        character.is_alphanumeric() || character.is_whitespace() || ".,!?():@-_'/\"".contains(character)
    };
    for (field, text) in [("name", name), ("description", description)] {
        if text.is_some_and(|text| !text.chars().all(is_plain)) {
            return Err(Error::validation(format!(
                "{what} {field} can only contain letters, numbers, spaces, and basic punctuation (.,!?():@-_'/\")"
            )));
        }
    }
    Ok(())
}

impl Connector {
    pub fn new(fields: ConnectorFields) -> Result<Self> {
        for (name, value) in
            [("name", &fields.name), ("version", &fields.version), ("protocol", &fields.protocol)]
        {
            if value.is_none() {
                return Err(Error::invalid(format!("Connector {name} is null")));
            }
        }
        let created = Self::default().updated(fields)?;
        Ok(Self { created_time: created.last_updated_time, ..created })
    }

    /// `parameters` merge by key. Any other field that is given is replaced whole.
    pub fn updated(mut self, changes: ConnectorFields) -> Result<Self> {
        require_plain_text("Model connector", changes.name.as_deref(), changes.description.as_deref())?;
        if changes.access_mode.is_some()
            || changes.backend_roles.is_some()
            || changes.add_all_backend_roles.is_some()
        {
            return Err(Error::invalid(
                "You cannot specify connector access control parameters: everyone who may use agents may use a connector.",
            ));
        }
        if let Some(protocol) = &changes.protocol {
            self.protocol = parse_protocol(protocol)?;
        }
        if let Some(actions) = changes.actions {
            self.actions = actions.into_iter().map(Action::new).collect::<Result<_>>()?;
        }
        if let Some(config) = &changes.client_config {
            self.client_config = Some(ClientConfig::parse(config)?);
        }
        self.name = changes.name.unwrap_or(self.name);
        self.version = changes.version.unwrap_or(self.version);
        self.description = changes.description.or(self.description);
        self.provisioned_by = changes.provisioned_by.or(self.provisioned_by);
        self.url = changes.url.or(self.url);
        self.headers = changes.headers.unwrap_or(self.headers);
        self.parameters.extend(changes.parameters.unwrap_or_default());
        self.last_updated_time = now_in_millis();
        Ok(self)
    }

    pub fn is_mcp(&self) -> bool {
        matches!(self.protocol, Protocol::McpSse | Protocol::McpStreamableHttp)
    }

    /// Finds an action by its name, or else by its type.
    pub fn action(&self, wanted: &str) -> Result<&Action> {
        let named = self.actions.iter().find(|action| action.name.as_deref() == Some(wanted));
        named
            .or_else(|| self.actions.iter().find(|action| action.action_type.eq_ignore_ascii_case(wanted)))
            .ok_or_else(|| {
                Error::bad_parameter("connector_action", wanted, "the connector has no such action")
            })
    }
}

fn parse_protocol(text: &str) -> Result<Protocol> {
    serde_json::from_value(text.trim().to_ascii_lowercase().into()).map_err(|_| {
        Error::invalid("Unsupported connector protocol. Please use one of [aws_sigv4, http, mcp_sse, mcp_streamable_http]")
    })
}

impl Action {
    pub fn is_prediction(&self) -> bool {
        self.action_type == "PREDICT"
    }

    fn new(fields: ActionFields) -> Result<Self> {
        let required = |name: &str, value: Option<String>| {
            value.ok_or_else(|| Error::invalid(format!("{} can't be null", name.replace('_', " "))))
        };
        let one_of = |name: &str, value: Option<String>, choices: &[&str]| {
            let given = required(name, value)?;
            let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(given.trim()));
            let refusal =
                || Error::bad_parameter(name, &given, format!("expected one of {}", choices.join(", ")));
            choice.map(|choice| (*choice).to_owned()).ok_or_else(refusal)
        };
        Ok(Self {
            action_type: one_of("action_type", fields.action_type, &ACTION_TYPES)?,
            name: fields.name,
            url: required("url", fields.url)?,
            method: one_of("method", fields.method, &["POST", "GET", "PUT", "DELETE"])?,
            headers: fields.headers.unwrap_or_default(),
            request_body: fields.request_body,
            pre_process_function: fields.pre_process_function,
            post_process_function: fields.post_process_function,
        })
    }
}
