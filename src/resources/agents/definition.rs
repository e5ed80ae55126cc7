//! The agent document, as it is stored and returned. Its fields are in upstream's order.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::secret::SECRET_PARAMETERS;
use crate::expr::parameters::Parameters;
use crate::resources::context_templates::ContextTemplate;

/// The parameter of a planning agent that names the agent which carries out its steps.
pub const EXECUTOR_ID: &str = "executor_agent_id";
const MASK: &str = "***";

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// The agent's type, as its author spelled it.
    #[serde(rename = "type")]
    pub type_name: String,
    pub description: Option<String>,
    pub llm: Option<Llm>,
    /// The provider and the model that `llm` was made from. It never holds the credential.
    pub model: Option<Parameters>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
    pub memory: Option<MemorySpec>,
    pub created_time: i64,
    pub last_updated_time: i64,
    pub app_type: Option<String>,
    pub is_hidden: bool,
    pub context_management_name: Option<String>,
    pub context_management: Option<ContextTemplate>,
    pub provisioned_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Llm {
    pub model_id: String,
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
}

/// One step of an agent, as it was registered.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolSpec {
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: Option<String>,
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub attributes: Parameters,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub parameters: Parameters,
    pub include_output_in_agent_response: bool,
    #[serde(skip_serializing_if = "Parameters::is_empty")]
    pub config: Parameters,
    pub runtime_resources: Option<Map<String, Value>>,
    /// These two are masthand's own. Upstream has neither.
    pub when: Option<When>,
    pub expect: Option<String>,
}

/// The step runs only if `value`, once it is filled, meets the condition in `is`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct When {
    pub value: String,
    pub is: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MemorySpec {
    #[serde(rename = "type")]
    pub type_name: String,
    pub window_size: Option<i64>,
    pub session_id: Option<String>,
    pub memory_container_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AgentType {
    Flow,
    ConversationalFlow,
    Conversational,
    ConversationalV2,
    PlanExecuteAndReflect,
}

/// Where an agent keeps its conversations.
#[derive(Clone, Copy, PartialEq)]
pub enum MemoryKind {
    ConversationIndex,
    Container,
}

impl AgentType {
    /// Whether a model chooses what runs.
    pub fn is_led_by_model(self) -> bool {
        !matches!(self, Self::Flow | Self::ConversationalFlow)
    }
}

impl Definition {
    pub fn agent_type(&self) -> Result<AgentType> {
        let agent_type = match self.type_name.to_ascii_lowercase().as_str() {
            "flow" => AgentType::Flow,
            "conversational_flow" => AgentType::ConversationalFlow,
            // What makes a run an AG-UI one is its request, which any agent with a model takes.
            "conversational" | "ag_ui" => AgentType::Conversational,
            "conversational_v2" => AgentType::ConversationalV2,
            "plan_execute_and_reflect" => AgentType::PlanExecuteAndReflect,
            _ => {
                return Err(Error::invalid(format!(
                    "Invalid Agent Type: [{}] is not one of flow, conversational_flow, conversational, \
                     conversational_v2, plan_execute_and_reflect, ag_ui",
                    excerpt(&self.type_name)
                )));
            }
        };
        // Upstream stores an `ag_ui` agent without a model, and refuses only its runs.
        if agent_type.is_led_by_model() && self.llm.is_none() && !self.type_name.eq_ignore_ascii_case("ag_ui")
        {
            return Err(Error::invalid("We need model information for the conversational agent type"));
        }
        if agent_type == AgentType::ConversationalV2 && self.memory_kind() != Some(MemoryKind::Container) {
            return Err(Error::invalid(
                "An agent of the type conversational_v2 needs a [memory] of the type agentic_memory.",
            ));
        }
        Ok(agent_type)
    }

    /// Any other type of memory, such as the `demo` of upstream's examples, is only stored.
    pub fn memory_kind(&self) -> Option<MemoryKind> {
        if self.has_memory_of_type("conversation_index") {
            return Some(MemoryKind::ConversationIndex);
        }
        self.has_memory_of_type("agentic_memory").then_some(MemoryKind::Container)
    }

    pub(super) fn has_memory_of_type(&self, type_name: &str) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.type_name.eq_ignore_ascii_case(type_name))
    }

    /// Returns the agent as a reply may show it.
    pub fn without_secrets(mut self) -> Self {
        for step in &mut self.tools {
            for (_, value) in step.secrets() {
                *value = MASK.to_owned();
            }
        }
        self
    }

    /// Fails if the agent can be stored, as an imported one is, but could never run.
    pub fn require_runnable(&self) -> Result<()> {
        if self.has_memory_of_type("remote_agentic_memory") {
            let message = "The remote agentic memory feature is not enabled. Use the memory type agentic_memory or conversation_index.";
            return Err(Error::new(Code::Disabled, message));
        }
        for step in self.tools.iter().filter(|step| step.has_keys()) {
            let is_masked = |(name, value): &(&String, &String)| is_secret(name) && *value == MASK;
            if let Some((name, _)) = step.registered().find(is_masked) {
                let message = format!(
                    "[{name}] is {MASK}, and no earlier step of this name has the key. Give it again."
                );
                return Err(Error::invalid(message).in_step(step.effective_name()));
            }
        }
        Ok(())
    }

    /// Returns the agent that carries out the steps which this one plans.
    pub fn executor(&self) -> Self {
        // The name has to stay within the limit of 128 UTF-16 units.
        let stem: String = self.name.chars().take(60).collect();
        let name = if self.name.encode_utf16().count() > 120 { &stem } else { &self.name };
        Self { name: format!("{name} (ReAct)"), type_name: "CONVERSATIONAL".to_owned(), ..self.clone() }
    }
}

impl ToolSpec {
    /// A step without a name goes by its type.
    pub fn effective_name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.type_name)
    }

    /// An agent that is fetched, edited and put back keeps the keys that it was not shown.
    pub(super) fn restore_secrets(&mut self, old_steps: &[Self]) {
        let Some(old) = old_steps.iter().find(|old| old.effective_name() == self.effective_name()) else {
            return;
        };
        for (name, value) in self.secrets().filter(|(_, value)| *value == MASK) {
            if let Some(secret) = old.config.get(name).or(old.parameters.get(name)) {
                value.clone_from(secret);
            }
        }
    }

    fn secrets(&mut self) -> impl Iterator<Item = (&String, &mut String)> {
        let has_keys = self.has_keys();
        let registered = self.parameters.iter_mut().chain(&mut self.config);
        registered.filter(move |(name, _)| has_keys && is_secret(name))
    }

    fn has_keys(&self) -> bool {
        self.type_name == "WebSearchTool"
    }

    /// Returns the step's `parameters`, then its `config`.
    pub fn registered(&self) -> impl Iterator<Item = (&String, &String)> {
        self.parameters.iter().chain(&self.config)
    }
}

fn is_secret(parameter: &str) -> bool {
    SECRET_PARAMETERS.contains(&parameter)
}
