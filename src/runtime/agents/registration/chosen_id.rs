//! Decides whether a caller may have the ID that they chose for a new record. Agents name each
//! other, their models and their connectors by ID alone, so an ID decides whose record gets called.

use regex::Regex;
use serde_json::Value;

use crate::core::error::{Error, Result};
use crate::core::id;
use crate::resources::Caller;
use crate::resources::models::{DEFAULT_MODEL, Resource};
use crate::runtime::Engine;
use crate::store::{Collection, Record, Selection};

/// The records of these collections can name an agent, a model or a connector.
const REFERRING: [Collection; 5] = [
    Collection::Agents,
    Collection::Models,
    Collection::Containers,
    Collection::McpTools,
    Collection::ContextTemplates,
];

#[derive(Clone, Copy, PartialEq)]
pub enum IdField {
    Agent,
    Connector,
    Model,
    ModelGroup,
}

impl From<Resource> for IdField {
    fn from(resource: Resource) -> Self {
        match resource {
            Resource::Connector => Self::Connector,
            Resource::Model => Self::Model,
            Resource::Group => Self::ModelGroup,
        }
    }
}

impl IdField {
    fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent_id",
            Self::Connector => "connector_id",
            Self::Model => "model_id",
            Self::ModelGroup => "model_group_id",
        }
    }

    /// Returns where masthand keeps such records, and the start of their route in ML Commons.
    fn places(self) -> (Collection, &'static str) {
        match self {
            Self::Agent => (Collection::Agents, "agents"),
            Self::Connector => (Collection::Connectors, "connectors"),
            Self::Model => (Collection::Models, "models"),
            Self::ModelGroup => (Collection::ModelGroups, "model_groups"),
        }
    }

    /// Returns a pattern for a member that names this ID, also in JSON that a parameter holds as text.
    fn reference_to(self, id: &str) -> Result<Regex> {
        let names = if self == Self::Model { "model_id|llm_id" } else { self.name() };
        Regex::new(&format!(r#"(?:{names})\\*"\s*:\s*\\*"{}\\*""#, regex::escape(id)))
            .map_err(|error| Error::internal(error.to_string()))
    }
}

impl Engine {
    /// Takes the chosen ID out of a request, if it has one. The store has the last word on a duplicate.
    pub async fn take_chosen_id(
        &self,
        field: impl Into<IdField>,
        request: &mut Value,
        caller: &Caller,
    ) -> Result<Option<String>> {
        caller.require_author()?;
        let field = field.into();
        let given = request.as_object_mut().and_then(|members| members.shift_remove(field.name()));
        let label = field.name().replace('_', " ");
        let Some(id) = id::chosen(given.as_ref(), &label)? else { return Ok(None) };
        if field == IdField::Model && is_like_a_chunk(&id) {
            return Err(Error::invalid(
                "model id must not end with '_<number>'; that form is reserved for model chunk documents",
            ));
        }
        let (collection, route) = field.places();
        let is_in_settings = match field {
            IdField::Agent => self.agents.registered.in_files().iter().any(|file| file.id == id),
            IdField::Model => id == DEFAULT_MODEL,
            IdField::Connector | IdField::ModelGroup => false,
        };
        let mut taken = id::already_exists(&id, &label);
        if is_in_settings || self.store.read_one(collection, &id).await?.is_some() {
            return Err(taken);
        }
        // masthand's record would be called in place of the cluster's.
        if caller.cluster.for_step().ml_commons_has(route, &id).await {
            taken.message += " in the cluster's own ML Commons";
            return Err(taken);
        }
        if !caller.is_admin() && self.is_named_by_others(&field.reference_to(&id)?, caller).await? {
            taken.message =
                format!("{label} '{id}' is named by someone else's record, so only an admin may take it");
            return Err(taken);
        }
        Ok(Some(id))
    }

    /// Whoever took the ID of a deleted model would be sent the data of the agents that still name it,
    /// and would choose their tools.
    async fn is_named_by_others(&self, reference: &Regex, caller: &Caller) -> Result<bool> {
        let names_it = |mut record: Record| {
            // An agent's `model` has its provider's name for a model, which is no record's ID.
            if let Some(members) = record.body.as_object_mut() {
                members.shift_remove("model");
            }
            !caller.owns(&record.owner) && reference.is_match(&record.body.to_string())
        };
        if self.agents.registered.in_files().into_iter().any(names_it) {
            return Ok(true);
        }
        for collection in REFERRING {
            let mut cursor = self.store.select(Selection::of(collection));
            while let Some(record) = cursor.next().await? {
                if names_it(record) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// ML Commons stores the parts of a local model under such IDs.
fn is_like_a_chunk(id: &str) -> bool {
    id.rsplit_once('_')
        .is_some_and(|(_, end)| !end.is_empty() && end.bytes().all(|byte| byte.is_ascii_digit()))
}
