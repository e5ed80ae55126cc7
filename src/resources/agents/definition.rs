//! The agent document, as it is registered, stored and returned. Field order is upstream's, and so
//! are the messages that programs may match on.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::error::{Code, Error, Result};
use crate::expr::fields::Fields;
use crate::expr::fields::Parameters;
use crate::llm::Interface;

const MAX_NAME: usize = 128;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// As the author spelled it.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm: Option<Llm>,
    /// The provider and model that `llm` was made from. It never holds the credential.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Parameters>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemorySpec>,
    pub created_time: i64,
    pub last_updated_time: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_type: Option<String>,
    pub is_hidden: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioned_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Llm {
    pub model_id: String,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolSpec {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub attributes: Parameters,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
    pub include_output_in_agent_response: bool,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub config: Parameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime_resources: Option<Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MemorySpec {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_size: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_container_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Flow,
    ConversationalFlow,
    Conversational,
    /// Upstream's other kinds, which masthand cannot run.
    OnlyStored,
}

impl Definition {
    pub fn kind(&self) -> Result<Kind> {
        match self.kind.to_ascii_lowercase().as_str() {
            "flow" => Ok(Kind::Flow),
            "conversational_flow" => Ok(Kind::ConversationalFlow),
            "conversational" | "plan_execute_and_reflect" if self.llm.is_none() => {
                Err(Error::invalid("We need model information for the conversational agent type"))
            }
            "conversational" => Ok(Kind::Conversational),
            "plan_execute_and_reflect" | "ag_ui" => Ok(Kind::OnlyStored),
            _ => Err(Error::invalid("Invalid Agent Type")),
        }
    }

    /// Any other type of memory, such as the `demo` of upstream's examples, is only stored.
    pub fn has_memory(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.kind.eq_ignore_ascii_case("conversation_index"))
    }

    /// Maps merge key by key, and a list of tools that is not empty replaces the old one.
    pub fn updated(mut self, request: &Value) -> Result<Self> {
        let fields = Fields::of("the request body", request)?;
        if fields.text("type")?.is_some_and(|kind| kind != self.kind) {
            return Err(Error::invalid("Agent type cannot be updated"));
        }
        let tools: Vec<_> =
            fields.objects("tools")?.into_iter().map(ToolSpec::parse).collect::<Result<_>>()?;
        if let Some(name) = repeated_name(&tools) {
            return Err(Error::invalid(format!("Duplicate tool defined: {name}")));
        }
        if !tools.is_empty() {
            self.tools = tools;
        }
        if let Some(llm) = fields.object("llm")? {
            self.llm = Some(Llm::parse(llm, self.llm.take())?);
        }
        if let Some(memory) = fields.object("memory")? {
            self.memory = Some(MemorySpec::parse(memory, self.memory.as_ref())?);
        }
        self.name = valid_name(fields.text("name")?.unwrap_or(self.name))?;
        self.description = fields.text("description")?.or(self.description);
        self.model = provider_model(fields)?.or(self.model);
        self.app_type = fields.text("app_type")?.or(self.app_type);
        self.parameters.extend(fields.parameters("parameters")?);
        self.last_updated_time = jiff::Timestamp::now().as_millisecond();
        Ok(self)
    }

    pub fn parse(request: &Value) -> Result<Self> {
        let fields = Fields::of("the request body", request)?;
        let now = jiff::Timestamp::now().as_millisecond();
        let definition = Self {
            name: valid_name(
                fields.text("name")?.ok_or_else(|| Error::invalid("Agent name can't be null"))?,
            )?,
            kind: fields.text("type")?.ok_or_else(|| Error::invalid("Agent type can't be null"))?,
            description: fields.text("description")?,
            llm: fields.object("llm")?.map(|llm| Llm::parse(llm, None)).transpose()?,
            model: provider_model(fields)?,
            tools: fields.objects("tools")?.into_iter().map(ToolSpec::parse).collect::<Result<_>>()?,
            parameters: fields.parameters("parameters")?,
            memory: fields.object("memory")?.map(|memory| MemorySpec::parse(memory, None)).transpose()?,
            created_time: now,
            last_updated_time: now,
            app_type: fields.text("app_type")?,
            is_hidden: false,
            provisioned_by: fields.text("provisioned_by")?,
        };
        if repeated_name(&definition.tools).is_some() {
            return Err(Error::invalid("Duplicate tool defined in agent configuration"));
        }
        definition.parameters.get("_llm_interface").map(|name| Interface::named(name)).transpose()?;
        if definition
            .memory
            .as_ref()
            .is_some_and(|memory| memory.kind.eq_ignore_ascii_case("remote_agentic_memory"))
        {
            let message =
                "The remote agentic memory feature is not enabled. Use the memory type conversation_index.";
            return Err(Error::new(Code::Disabled, message));
        }
        // Upstream acts on these, so skipping them like unknown fields would mislead.
        let unsupported = ["context_management", "context_management_name"];
        match unsupported.iter().find(|name| fields.get(name).is_some()) {
            Some(name) => Err(Error::invalid(format!(
                "[{name}] is not supported: masthand keeps outputs within --model-budget instead. Leave it out."
            ))),
            None => Ok(definition),
        }
    }
}

fn provider_model(fields: Fields) -> Result<Option<Parameters>> {
    let mut model = fields.parameters("model")?;
    model.retain(|name, _| name == "model_id" || name == "model_provider");
    Ok(Some(model).filter(|model| !model.is_empty()))
}

fn valid_name(name: String) -> Result<String> {
    if name.trim().is_empty() || name.encode_utf16().count() > MAX_NAME {
        return Err(Error::invalid(format!(
            "Agent name cannot be empty or exceed max length of {MAX_NAME} characters"
        )));
    }
    Ok(name)
}

fn repeated_name(tools: &[ToolSpec]) -> Option<&str> {
    let mut seen = HashSet::new();
    tools.iter().map(ToolSpec::effective_name).find(|name| !seen.insert(*name))
}

impl Llm {
    /// Fields that are not given keep their value in `old`.
    fn parse(fields: Fields, old: Option<Self>) -> Result<Self> {
        let (old_id, mut parameters) =
            old.map_or_else(Default::default, |old| (Some(old.model_id), old.parameters));
        parameters.extend(fields.parameters("parameters")?);
        Ok(Self {
            model_id: fields
                .text("model_id")?
                .or(old_id)
                .ok_or_else(|| Error::invalid("model id is null"))?,
            parameters,
        })
    }
}

impl MemorySpec {
    /// Fields that are not given keep their value in `old`.
    fn parse(fields: Fields, old: Option<&Self>) -> Result<Self> {
        let kind = fields.text("type")?.or(old.map(|old| old.kind.clone()));
        Ok(Self {
            kind: kind
                .ok_or_else(|| Error::invalid("[memory] needs a [type], such as conversation_index"))?,
            window_size: fields.integer("window_size")?.or(old.and_then(|old| old.window_size)),
            session_id: fields.text("session_id")?.or(old.and_then(|old| old.session_id.clone())),
            memory_container_id: fields
                .text("memory_container_id")?
                .or(old.and_then(|old| old.memory_container_id.clone())),
        })
    }
}

impl ToolSpec {
    pub fn parse(fields: Fields) -> Result<Self> {
        let filled = |name| Ok::<_, Error>(fields.text(name)?.filter(|text| !text.is_empty()));
        Ok(Self {
            kind: fields.text("type")?.ok_or_else(|| Error::invalid("tool type is null"))?,
            name: filled("name")?,
            description: filled("description")?,
            attributes: fields.parameters("attributes")?,
            parameters: fields.parameters("parameters")?,
            include_output_in_agent_response: fields.flag("include_output_in_agent_response")?,
            config: fields.parameters("config")?,
            runtime_resources: fields
                .object("runtime_resources")?
                .and(fields.get("runtime_resources"))
                .cloned(),
        })
    }

    pub fn effective_name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.kind)
    }
}
