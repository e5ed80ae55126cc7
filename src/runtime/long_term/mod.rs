//! What a memory container asks its models for: a session's summary, long-term memories, and searches by meaning.

mod background;
mod inference;
mod search;

use std::sync::Arc;

pub use search::Found;
use serde_json::{Value, json};

use super::Engine;
use super::steps::gate::Audit;
use super::steps::runner::Runner;
use crate::connectors::select;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::core::work::within_run_timeout;
use crate::expr::json::to_text;
use crate::expr::template::{Origin, Variables};
use crate::llm;
use crate::resources::Caller;
use crate::resources::containers::{
    Configuration, Container, ContainerFields, MemoryType, NewSession, Strategy, WorkingMemory,
};
use crate::store::{Record, Revision};

const SUMMARY_PROMPT: &str =
    "Give this conversation a title of at most ten words. Reply with the title alone.";

pub struct AddedMemory {
    pub id: String,
    pub session_id: Option<String>,
    pub notes: Notes,
}

/// A container that is open for one caller.
struct OpenContainer<'a> {
    engine: &'a Engine,
    container: &'a Record<Container>,
    caller: &'a Caller,
}

impl Engine {
    /// Fails unless every model that a container's configuration names exists.
    pub async fn require_models(&self, fields: &ContainerFields, caller: &Caller) -> Result<()> {
        for (part, id) in fields.models() {
            if !self.models.exists(id, caller).await? {
                return Err(Error::invalid(format!("{part} model with ID {id} not found")));
            }
        }
        Ok(())
    }

    /// With `infer`, long-term memories follow in the background. That they are due is stored before this returns.
    pub async fn add_memory(
        self: &Arc<Self>,
        container_id: &str,
        memory: WorkingMemory,
        caller: Caller,
    ) -> Result<AddedMemory> {
        let container = self.containers.open(container_id, &caller).await?;
        let configuration = &container.body.configuration;
        let mut memory = memory.checked()?;
        let infers = memory.infer == Some(true);
        if infers && configuration.llm_id.is_none() {
            return Err(Error::invalid(
                "infer=true requires llm_model_id to be configured in memory storage",
            ));
        }
        if infers && !memory.is_conversation() {
            return Err(Error::invalid("infer=true needs a conversational payload with [messages]."));
        }
        let slot = self.take_slot()?;
        let open = OpenContainer { engine: self, container: &container, caller: &caller };
        if memory.session_id().is_none()
            && memory.is_conversation()
            && configuration.llm_id.is_some()
            && configuration.keeps_sessions()
        {
            let id = within_run_timeout(self.limits.run_time, open.start_session(&memory)).await?;
            memory.namespace.get_or_insert_default().insert("session_id".to_owned(), id);
        }
        let mut notes = Notes::default();
        if infers && open.strategies_for(&memory).is_empty() {
            notes.hint("Nothing is inferred, because the [namespace] lacks the keys of every strategy.");
        }
        let added = AddedMemory {
            id: self.containers.add_working(&container, &memory, &caller).await?,
            session_id: memory.session_id().map(str::to_owned),
            notes,
        };
        if infers {
            let pending =
                self.containers.add_pending(container_id, &added.id, memory, &self.node_id, &caller).await?;
            self.spawn_inference(pending, caller, slot);
        }
        Ok(added)
    }

    /// A long-term memory whose text changes gets a new embedding.
    pub async fn update_memory(
        &self,
        container: &Record<Container>,
        memory_type: MemoryType,
        id: &str,
        request: &Value,
        caller: &Caller,
    ) -> Result<Revision> {
        let mut changes = memory_type.changes_in(request)?;
        let memory = self.containers.memory(&container.id, memory_type, id, caller).await?;
        if let Some(text) = changes.get("memory").map(to_text) {
            let open = OpenContainer { engine: self, container, caller };
            changes.insert("memory_embedding".to_owned(), self.as_run(open.embed_one(text)).await?);
        }
        self.containers.update_memory(memory_type, &memory, &changes).await
    }
}

impl OpenContainer<'_> {
    fn configuration(&self) -> &Configuration {
        &self.container.body.configuration
    }

    async fn start_session(&self, memory: &WorkingMemory) -> Result<String> {
        let summary = self.ask(None, SUMMARY_PROMPT, json!(memory.messages).to_string()).await?;
        let session = NewSession {
            summary: Some(summary.trim().to_owned()),
            namespace: memory.namespace.clone(),
            ..NewSession::default()
        };
        Ok(self.engine.containers.create_session(self.container, session, self.caller).await?.0)
    }

    /// Returns the text of the container's model, or of a strategy's own.
    async fn ask(
        &self,
        strategy: Option<&Strategy>,
        system_prompt: &str,
        user_prompt: String,
    ) -> Result<String> {
        let of_strategy = |name: &str| strategy?.configuration.as_ref()?.get(name)?.as_str();
        let model_id = of_strategy("llm_id").or(self.configuration().llm_id.as_deref()).unwrap_or_default();
        let model = self.engine.models.callable(model_id, self.caller).await?;
        let mut variables = Variables::new(self.engine.limits.template_size);
        variables.set(Origin::Step, "system_prompt", system_prompt);
        // Upstream's connectors read the first name, and masthand's own the second.
        variables.set(Origin::Step, "user_prompt", &user_prompt);
        variables.set(Origin::Step, "prompt", user_prompt);
        let reply = Runner::new(self.engine, self.caller).ask_model(None, &model, &variables).await?;
        let of_container = || self.configuration().parameters.as_ref()?.get("llm_result_path")?.as_str();
        let mut found = None;
        if let Some(path) = of_strategy("llm_result_path").or_else(of_container) {
            found = select(reply.to_string(), "llm_result_path", path, self.engine.limits).await?;
        }
        Ok(llm::found_or_text_of(found, &reply))
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Value>> {
        let configuration = self.configuration();
        let Some(model_id) =
            configuration.embedding_model_id.as_deref().filter(|_| configuration.has_long_term_memory())
        else {
            return Err(Error::invalid(
                "This container has no long-term memory, which needs an embedding model and a strategy.",
            ));
        };
        let model = self.engine.models.callable(model_id, self.caller).await?;
        let session = self.caller.cluster.for_step();
        let audit = Audit::new(Some(&self.caller.owner), "_predict", &session.permit);
        let embeddings = audit.record(model.embed(texts, configuration.is_sparse(), &session)).await?;
        let sizes = embeddings.iter().filter_map(Value::as_array).map(Vec::len);
        if let Some(size) = sizes.into_iter().find(|size| Some(*size) != configuration.embedding_dimension) {
            return Err(Error::new(
                Code::BadReply,
                format!(
                    "The model's vectors have {size} numbers, which is not the container's embedding_dimension."
                ),
            ));
        }
        Ok(embeddings)
    }

    async fn embed_one(&self, text: String) -> Result<Value> {
        Ok(self.embed(&[text]).await?.pop().unwrap_or_default())
    }
}
