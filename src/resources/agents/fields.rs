//! Requests that register or change an agent. Their messages are upstream's, because programs match on them.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value};
use serde_with::serde_as;

use super::definition::{Definition, Llm, MemorySpec, ToolSpec, When};
use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::lenient::{List, Object, Text, TextMap};
use crate::expr::parameters::{Parameters, parse_integer, parse_optional_flag};
use crate::llm::Interface;
use crate::resources::context_templates::ContextTemplate;
use crate::resources::models::ProviderModel;
use crate::time::now_in_millis;

const LONGEST_NAME: usize = 128;

/// The keys that mean something at each level. The last three of an agent's are there when it is fetched.
pub const AGENT_KEYS: &[&str] = &[
    "name",
    "type",
    "description",
    "llm",
    "model",
    "tools",
    "parameters",
    "memory",
    "app_type",
    "context_management",
    "context_management_name",
    "provisioned_by",
    "created_time",
    "last_updated_time",
    "is_hidden",
];
pub const STEP_KEYS: &[&str] = &[
    "type",
    "name",
    "description",
    "attributes",
    "parameters",
    "include_output_in_agent_response",
    "config",
    "runtime_resources",
    // Flow Framework's templates have this, and upstream skips it.
    "alias",
    "when",
    "expect",
];
pub const LLM_KEYS: &[&str] = &["model_id", "parameters"];
pub const MODEL_KEYS: &[&str] = &["model_id", "model_provider", "model_parameters", "credential"];
pub const MEMORY_KEYS: &[&str] = &["type", "window_size", "session_id", "memory_container_id"];

#[serde_as]
#[derive(Clone, Deserialize)]
pub struct AgentFields {
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    r#type: Option<String>,
    #[serde_as(as = "Option<Text>")]
    description: Option<String>,
    #[serde_as(as = "Option<Object>")]
    llm: Option<LlmFields>,
    #[serde_as(as = "Option<Object>")]
    pub model: Option<ProviderModel>,
    #[serde_as(as = "Option<List<Object>>")]
    tools: Option<Vec<StepFields>>,
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
    #[serde_as(as = "Option<Object>")]
    memory: Option<MemoryFields>,
    #[serde_as(as = "Option<Text>")]
    app_type: Option<String>,
    #[serde_as(as = "Option<Text>")]
    provisioned_by: Option<String>,
    #[serde_as(as = "Option<Object>")]
    context_management: Option<ContextTemplate>,
    #[serde_as(as = "Option<Text>")]
    pub context_management_name: Option<String>,
}

#[serde_as]
#[derive(Clone, Deserialize)]
struct LlmFields {
    #[serde_as(as = "Option<Text>")]
    model_id: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
}

#[serde_as]
#[derive(Clone, Deserialize)]
struct MemoryFields {
    #[serde_as(as = "Option<Text>")]
    r#type: Option<String>,
    #[serde_as(as = "Option<Text>")]
    window_size: Option<String>,
    #[serde_as(as = "Option<Text>")]
    session_id: Option<String>,
    #[serde_as(as = "Option<Text>")]
    memory_container_id: Option<String>,
}

#[serde_as]
#[derive(Clone, Deserialize)]
pub struct StepFields {
    #[serde_as(as = "Option<Text>")]
    r#type: Option<String>,
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    description: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    attributes: Option<Parameters>,
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
    #[serde_as(as = "Option<Text>")]
    include_output_in_agent_response: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    config: Option<Parameters>,
    #[serde_as(as = "Option<Object>")]
    runtime_resources: Option<Map<String, Value>>,
    /// A `when` that is null has to be told from none, because its step would otherwise always run.
    #[serde(default, with = "serde_with::rust::double_option")]
    when: Option<Option<Value>>,
    #[serde(default, with = "serde_with::rust::double_option")]
    expect: Option<Option<Value>>,
}

impl AgentFields {
    /// Points the agent at the model that was registered for its `model`.
    pub fn use_model(&mut self, model_id: String, interface: Interface) {
        let parameters = self.model.as_ref().and_then(|model| model.model_parameters.clone());
        self.llm = Some(LlmFields { model_id: Some(model_id), parameters });
        self.parameters
            .get_or_insert_default()
            .insert("_llm_interface".to_owned(), interface.name().to_owned());
    }

    /// Returns the same change for the executor of the `planner` that it has been made to.
    pub fn for_executor_of(self, planner: &Definition) -> Self {
        Self { name: Some(planner.executor().name), r#type: None, ..self }
    }

    fn require_usable_context_management(&self) -> Result<()> {
        match &self.context_management {
            Some(_) if self.context_management_name.is_some() => {
                Err(Error::invalid("Cannot specify both context_management_name and context_management"))
            }
            Some(template) => template.require_usable_in_agent(),
            None => Ok(()),
        }
    }

    pub fn into_definition(self) -> Result<Definition> {
        self.require_usable_context_management()?;
        let now = now_in_millis();
        let definition = Definition {
            name: valid_name(self.name.ok_or_else(|| Error::invalid("Agent name can't be null"))?)?,
            type_name: self.r#type.ok_or_else(|| Error::invalid("Agent type can't be null"))?,
            description: self.description,
            llm: self.llm.map(|llm| llm.over(None)).transpose()?,
            model: self.model.and_then(|model| model.names()),
            tools: steps(self.tools)?,
            parameters: self.parameters.unwrap_or_default(),
            memory: self.memory.map(|memory| memory.over(None)).transpose()?,
            created_time: now,
            last_updated_time: now,
            app_type: self.app_type,
            is_hidden: false,
            context_management_name: self.context_management_name,
            context_management: self.context_management,
            provisioned_by: self.provisioned_by,
        };
        if repeated_name(&definition.tools).is_some() {
            return Err(Error::invalid("Duplicate tool defined in agent configuration"));
        }
        if let Some(name) = definition.parameters.get("_llm_interface") {
            Interface::named(name)?;
        }
        Ok(definition)
    }

    /// Maps merge key by key, and a list of tools that is not empty replaces the old one.
    pub fn apply_to(self, mut agent: Definition) -> Result<Definition> {
        self.require_usable_context_management()?;
        if self.context_management.is_some() || self.context_management_name.is_some() {
            agent.context_management = self.context_management;
            agent.context_management_name = self.context_management_name;
        }
        if self.r#type.is_some_and(|type_name| type_name != agent.type_name) {
            return Err(Error::invalid("Agent type cannot be updated"));
        }
        let mut tools = steps(self.tools)?;
        for step in &mut tools {
            step.restore_secrets(&agent.tools);
        }
        if let Some(name) = repeated_name(&tools) {
            return Err(Error::invalid(format!("Duplicate tool defined: {name}")));
        }
        if !tools.is_empty() {
            agent.tools = tools;
        }
        if let Some(llm) = self.llm {
            agent.llm = Some(llm.over(agent.llm.take())?);
        }
        if let Some(memory) = self.memory {
            agent.memory = Some(memory.over(agent.memory.take())?);
        }
        agent.name = valid_name(self.name.unwrap_or(agent.name))?;
        agent.description = self.description.or(agent.description);
        agent.model = self.model.and_then(|model| model.names()).or(agent.model);
        agent.provisioned_by = self.provisioned_by.or(agent.provisioned_by);
        agent.app_type = self.app_type.or(agent.app_type);
        agent.parameters.extend(self.parameters.unwrap_or_default());
        agent.last_updated_time = now_in_millis();
        Ok(agent)
    }
}

impl LlmFields {
    /// A field that is not given keeps its value in `old`.
    fn over(self, old: Option<Llm>) -> Result<Llm> {
        let (old_id, mut parameters) =
            old.map_or_else(Default::default, |old| (Some(old.model_id), old.parameters));
        parameters.extend(self.parameters.unwrap_or_default());
        let model_id = self.model_id.or(old_id).ok_or_else(|| Error::invalid("model id is null"))?;
        Ok(Llm { model_id, parameters })
    }
}

impl MemoryFields {
    /// A field that is not given keeps its value in `old`.
    fn over(self, old: Option<MemorySpec>) -> Result<MemorySpec> {
        let old = old.as_ref();
        let type_name = self.r#type.or(old.map(|old| old.type_name.clone()));
        let window_size = self.window_size.map(|text| parse_integer("window_size", &text)).transpose()?;
        Ok(MemorySpec {
            type_name: type_name
                .ok_or_else(|| Error::invalid("[memory] needs a [type], such as conversation_index"))?,
            window_size: window_size.or(old.and_then(|old| old.window_size)),
            session_id: self.session_id.or(old.and_then(|old| old.session_id.clone())),
            memory_container_id: self
                .memory_container_id
                .or(old.and_then(|old| old.memory_container_id.clone())),
        })
    }
}

impl StepFields {
    pub fn into_spec(self) -> Result<ToolSpec> {
        Ok(ToolSpec {
            type_name: self.r#type.ok_or_else(|| Error::invalid("tool type is null"))?,
            name: self.name.filter(|name| !name.is_empty()),
            description: self.description.filter(|description| !description.is_empty()),
            attributes: self.attributes.unwrap_or_default(),
            parameters: self.parameters.unwrap_or_default(),
            include_output_in_agent_response: parse_optional_flag(
                self.include_output_in_agent_response.as_deref(),
            )?,
            config: self.config.unwrap_or_default(),
            runtime_resources: self.runtime_resources,
            when: self.when.map(|when| read_when(&when.unwrap_or_default())).transpose()?,
            expect: self.expect.map(|expect| scalar("expect", &expect.unwrap_or_default())).transpose()?,
        })
    }
}

fn read_when(when: &Value) -> Result<When> {
    let has_both_keys_alone = when
        .as_object()
        .is_some_and(|keys| keys.len() == 2 && keys.contains_key("value") && keys.contains_key("is"));
    if !has_both_keys_alone {
        return Err(Error::invalid(
            r#"[when] has the keys [value] and [is], as in {"value": "${parameters.health.output}", "is": "red"}"#,
        ));
    }
    Ok(When { value: scalar("value", &when["value"])?, is: scalar("is", &when["is"])? })
}

fn scalar(key: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(_) | Value::Number(_) | Value::Bool(_) => Ok(to_text(value)),
        _ => Err(Error::invalid(format!(
            r#"[{key}] is one value, such as "green", ">0" or "contains:red". Put "null" in quotes."#
        ))),
    }
}

fn steps(tools: Option<Vec<StepFields>>) -> Result<Vec<ToolSpec>> {
    tools.into_iter().flatten().map(StepFields::into_spec).collect()
}

fn valid_name(name: String) -> Result<String> {
    if name.trim().is_empty() || name.encode_utf16().count() > LONGEST_NAME {
        let message = format!("Agent name cannot be empty or exceed max length of {LONGEST_NAME} characters");
        return Err(Error::invalid(message));
    }
    Ok(name)
}

fn repeated_name(tools: &[ToolSpec]) -> Option<&str> {
    let mut seen = HashSet::new();
    tools.iter().map(ToolSpec::effective_name).find(|name| !seen.insert(*name))
}
