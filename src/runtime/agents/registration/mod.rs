//! Registers and changes agents, together with the model and the executor that one may need.

mod chosen_id;

use chosen_id::IdField;
use serde_json::Value;

use super::agent::Agent;
use super::unknown_names;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::expr::lenient;
use crate::expr::parameters::given;
use crate::resources::Caller;
use crate::resources::agents::{AgentFields, AgentType, EXECUTOR_ID};
use crate::resources::models::Resource;
use crate::runtime::Engine;
use crate::store::Revision;

impl Engine {
    /// Returns the new ID, with notes on what will not work as it was written.
    pub async fn register_agent(&self, request: &Value, caller: &Caller) -> Result<(String, Notes)> {
        caller.require_author()?;
        let mut request = request.clone();
        let chosen_id = self.take_chosen_id(IdField::Agent, &mut request, caller).await?;
        let mut fields: AgentFields = lenient::read(&request)?;
        if let Some(model) = fields.model.clone() {
            fields.use_model(String::new(), model.interface()?);
        }
        // The agent is checked first, so that one which is refused leaves no model behind.
        let mut agent = Agent::build(fields.clone().into_definition()?, &self.limits)?;
        self.require_context_template(&fields, caller).await?;
        let mut made_model = None;
        if let Some(model) = fields.model.clone() {
            let model_id = self.models.register_for_agent(&model, caller).await?;
            fields.use_model(model_id.clone(), model.interface()?);
            made_model = Some(model_id);
            agent.definition = fields.into_definition()?;
        }
        let mut made_executor = None;
        if agent.agent_type == AgentType::PlanExecuteAndReflect
            && given(&agent.definition.parameters, EXECUTOR_ID).is_none()
        {
            let executor_id = self.agents.insert(None, &agent.definition.executor(), caller).await?;
            agent.definition.parameters.insert(EXECUTOR_ID.to_owned(), executor_id.clone());
            made_executor = Some(executor_id);
        }
        let mut notes = unknown_names::in_request(&request);
        if let Some(template) = &agent.definition.context_management {
            notes.append(template.warnings());
        }
        match self.agents.insert(chosen_id, &agent.definition, caller).await {
            // Another request has taken the ID since it was checked.
            Err(taken) if taken.code == Code::InUse => {
                if let Err(error) = self.discard(made_executor, made_model, caller).await {
                    tracing::warn!(
                        "The executor or the model of an agent that was refused is left behind: {error}"
                    );
                }
                Err(taken)
            }
            inserted => Ok((inserted?, notes)),
        }
    }

    async fn discard(&self, executor: Option<String>, model: Option<String>, caller: &Caller) -> Result<()> {
        if let Some(id) = executor {
            self.agents.delete(&id, caller).await?;
        }
        if let Some(id) = model {
            self.models.delete(Resource::Model, &id, caller).await?;
        }
        Ok(())
    }

    /// Also returns notes on what has no effect.
    pub async fn update_agent(
        &self,
        id: &str,
        request: &Value,
        caller: &Caller,
    ) -> Result<(Revision, Notes)> {
        let mut fields: AgentFields = lenient::read(request)?;
        self.require_context_template(&fields, caller).await?;
        if let Some(model) = fields.model.clone() {
            self.agents.registered.require_changeable(id, caller).await?;
            let interface = model.interface()?;
            fields.use_model(self.models.register_for_agent(&model, caller).await?, interface);
        }
        let executor_id = self.generated_executor(id, caller).await;
        let revision = self.agents.update(id, fields.clone(), caller).await?;
        // It is the executor that runs the tools, so one that is taken from the planner has to go there too.
        if let Some(executor_id) = executor_id {
            let planner = self.agents.registered.get(id, caller).await?.definition;
            let updated = self.agents.update(&executor_id, fields.for_executor_of(&planner), caller).await;
            updated.map_err(|error| error.during("The planner is updated, but its executor is not"))?;
        }
        Ok((revision, unknown_names::in_request(request)))
    }

    /// Returns the ID of a planner's executor, unless that is an agent which the author made and named.
    async fn generated_executor(&self, id: &str, caller: &Caller) -> Option<String> {
        let planner = self.agents.registered.get(id, caller).await.ok()?.definition;
        let executor =
            self.agents.registered.get(given(&planner.parameters, EXECUTOR_ID)?, caller).await.ok()?;
        (executor.definition.name == planner.executor().name).then_some(executor.id)
    }

    async fn require_context_template(&self, fields: &AgentFields, caller: &Caller) -> Result<()> {
        let Some(name) = &fields.context_management_name else { return Ok(()) };
        match self.context_templates.get(name, caller).await {
            Err(error) if error.code == Code::NotFound => {
                Err(Error::invalid(format!("Failed to validate context management template: {error}")))
            }
            found => found.map(drop),
        }
    }
}
