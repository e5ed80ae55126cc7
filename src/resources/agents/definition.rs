//! The agent document, as it is stored and returned. Its fields are in upstream's order.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::core::error::{Error, Result, excerpt};
use crate::expr::parameters::Parameters;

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
    /// This is one of upstream's other types, which masthand stores but cannot run.
    OnlyStored,
}

impl Definition {
    pub fn agent_type(&self) -> Result<AgentType> {
        match self.type_name.to_ascii_lowercase().as_str() {
            "flow" => Ok(AgentType::Flow),
            "conversational_flow" => Ok(AgentType::ConversationalFlow),
            "conversational" | "plan_execute_and_reflect" if self.llm.is_none() => {
                Err(Error::invalid("We need model information for the conversational agent type"))
            }
            "conversational" => Ok(AgentType::Conversational),
            "plan_execute_and_reflect" | "ag_ui" => Ok(AgentType::OnlyStored),
            _ => Err(Error::invalid(format!(
                "Invalid Agent Type: [{}] is not one of flow, conversational_flow, conversational, plan_execute_and_reflect, ag_ui",
                excerpt(&self.type_name)
            ))),
        }
    }

    /// Any other type of memory, such as the `demo` of upstream's examples, is only stored.
    pub fn has_memory(&self) -> bool {
        self.has_memory_of_type("conversation_index")
    }

    pub(super) fn has_memory_of_type(&self, type_name: &str) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.type_name.eq_ignore_ascii_case(type_name))
    }
}

impl ToolSpec {
    /// A step without a name goes by its type.
    pub fn effective_name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.type_name)
    }

    /// Returns the step's `parameters`, then its `config`.
    pub fn registered(&self) -> impl Iterator<Item = (&String, &String)> {
        self.parameters.iter().chain(&self.config)
    }
}
