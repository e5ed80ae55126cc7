//! A memory container's configuration. Its messages are upstream's, because programs match on them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::{DisplayFromStr, PickFirst, serde_as, skip_serializing_none};

use super::policy::RetentionPolicy;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::id::new_id;

const USUAL_INFER_SIZE: usize = 5;
const LARGEST_INFER_SIZE: usize = 10;
const STRATEGY_TYPES: [&str; 3] = ["SEMANTIC", "USER_PREFERENCE", "SUMMARY"];
const NOT_IN_A_PREFIX: [char; 10] = [' ', '"', '*', '\\', '<', '|', ',', '>', '/', '?'];

#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Configuration {
    /// This, `use_system_index` and `index_settings` only name the index in replies, because masthand makes none.
    index_prefix: Option<String>,
    embedding_model_type: Option<String>,
    pub embedding_model_id: Option<String>,
    pub llm_id: Option<String>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    pub embedding_dimension: Option<usize>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    max_infer_size: Option<usize>,
    strategies: Option<Vec<Strategy>>,
    index_settings: Option<Map<String, Value>>,
    pub parameters: Option<Map<String, Value>>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    disable_history: Option<bool>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    disable_session: Option<bool>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    use_system_index: Option<bool>,
    /// A policy that is null, unlike one that is absent, exempts the container from the default policy.
    #[serde(with = "serde_with::rust::double_option")]
    pub(super) retention_policy: Option<Option<RetentionPolicy>>,
}

/// A way of drawing long-term memories out of conversations.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Strategy {
    pub id: Option<String>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    enabled: Option<bool>,
    pub r#type: Option<String>,
    /// It applies to a memory whose namespace has all of these keys.
    pub namespace: Option<Vec<String>>,
    pub configuration: Option<Map<String, Value>>,
}

impl Configuration {
    /// Returns it as it is stored, with its defaults.
    pub(super) fn checked(mut self) -> Result<Self> {
        let prefix = self.index_prefix.get_or_insert_with(|| "default".to_owned());
        if prefix.is_empty() || prefix.contains(NOT_IN_A_PREFIX) {
            let message = format!(
                "missing or invalid index prefix [{}] must not contain the following characters [{}]",
                excerpt(prefix),
                NOT_IN_A_PREFIX.map(String::from).join(", ")
            );
            return Err(Error::new(Code::BodyMissing, message));
        }
        if self.infer_size() > LARGEST_INFER_SIZE {
            return Err(Error::invalid(format!("Maximum infer size cannot exceed {LARGEST_INFER_SIZE}")));
        }
        self.max_infer_size = self.llm_id.is_some().then(|| self.infer_size());
        self.disable_history.get_or_insert(false);
        self.disable_session.get_or_insert(false);
        self.use_system_index.get_or_insert(true);
        self.embedding_model_type = self.embedding_model_type.map(|name| name.trim().to_ascii_uppercase());
        self.require_usable_embedding()?;
        for strategy in self.strategies.iter_mut().flatten() {
            strategy.complete()?;
        }
        self.require_models_for_strategies().map(|()| self)
    }

    /// What a container's memories were stored under cannot change: its prefix, its sessions and its embedding.
    /// `written` is the request's own JSON, in which a null differs from a member that is left out.
    pub(super) fn updated(mut self, changes: Self, written: &Value) -> Result<Self> {
        let retention_policy = match changes.retention_policy {
            Some(Some(_)) => {
                let old = self.retention_policy.flatten().unwrap_or_default();
                Some(Some(old.merged(&written["retention_policy"])?))
            }
            other => other.or(self.retention_policy),
        };
        if self.has_long_term_memory() {
            let differs = |old: &Option<String>, new: &Option<String>| new.is_some() && new != old;
            if differs(&self.embedding_model_id, &changes.embedding_model_id)
                || changes.embedding_dimension.is_some_and(|size| Some(size) != self.embedding_dimension)
            {
                return Err(Error::invalid(
                    "The embedding model of a container with strategies cannot be changed.",
                ));
            }
        }
        for change in changes.strategies.into_iter().flatten() {
            let strategies = self.strategies.get_or_insert_default();
            let Some(id) = &change.id else {
                strategies.push(change);
                continue;
            };
            let old = strategies.iter_mut().find(|old| old.id == change.id);
            let old =
                old.ok_or_else(|| Error::not_found(format!("Strategy with id {} not found", excerpt(id))))?;
            old.enabled = change.enabled.or(old.enabled);
            old.namespace = change.namespace.or(old.namespace.take());
            old.configuration = change.configuration.or(old.configuration.take());
        }
        Self {
            embedding_model_type: changes.embedding_model_type.or(self.embedding_model_type),
            embedding_model_id: changes.embedding_model_id.or(self.embedding_model_id),
            embedding_dimension: changes.embedding_dimension.or(self.embedding_dimension),
            llm_id: changes.llm_id.or(self.llm_id),
            max_infer_size: changes.max_infer_size.or(self.max_infer_size),
            parameters: changes.parameters.or(self.parameters),
            disable_history: changes.disable_history.or(self.disable_history),
            retention_policy,
            ..self
        }
        .checked()
    }

    fn require_usable_embedding(&self) -> Result<()> {
        let problem = match (
            &self.embedding_model_id,
            self.embedding_model_type.as_deref(),
            self.embedding_dimension,
        ) {
            (None, None, _)
            | (Some(_), Some("TEXT_EMBEDDING"), Some(1..))
            | (Some(_), Some("SPARSE_ENCODING"), None) => return Ok(()),
            (Some(_), None, _) => "Embedding model type is required when embedding model ID is provided",
            (None, Some(_), _) => "Embedding model ID is required when embedding model type is provided",
            (_, Some("TEXT_EMBEDDING"), _) => "Dimension is required for TEXT_EMBEDDING",
            (_, Some("SPARSE_ENCODING"), _) => "Dimension is not allowed for SPARSE_ENCODING",
            _ => "Embedding model type must be either TEXT_EMBEDDING or SPARSE_ENCODING",
        };
        Err(Error::invalid(problem))
    }

    fn require_models_for_strategies(&self) -> Result<()> {
        let missing = match (&self.llm_id, &self.embedding_model_id) {
            _ if !self.has_long_term_memory() => return Ok(()),
            (Some(_), Some(_)) => return Ok(()),
            (None, None) => "LLM model and embedding model",
            (None, Some(_)) => "LLM model",
            (Some(_), None) => "embedding model",
        };
        Err(Error::invalid(format!(
            "Strategies require both an LLM model and embedding model to be configured. Missing: {missing}. \
             Strategies use LLM for fact extraction and embedding model for semantic search."
        )))
    }

    pub fn has_long_term_memory(&self) -> bool {
        self.strategies.as_ref().is_some_and(|strategies| !strategies.is_empty())
    }

    pub fn enabled_strategies(&self) -> impl Iterator<Item = &Strategy> {
        self.strategies.iter().flatten().filter(|strategy| strategy.enabled != Some(false))
    }

    pub fn is_sparse(&self) -> bool {
        self.embedding_model_type.as_deref() == Some("SPARSE_ENCODING")
    }

    /// Returns how many similar memories a new fact is compared with.
    pub fn infer_size(&self) -> usize {
        self.max_infer_size.unwrap_or(USUAL_INFER_SIZE)
    }

    pub fn keeps_history(&self) -> bool {
        self.disable_history != Some(true)
    }

    pub fn keeps_sessions(&self) -> bool {
        self.disable_session != Some(true)
    }

    pub(super) fn index_prefix(&self) -> &str {
        self.index_prefix.as_deref().unwrap_or("default")
    }

    /// Returns the index in which upstream would keep this type of memory.
    pub fn index_name(&self, type_name: &str) -> String {
        let system = if self.use_system_index == Some(false) { "" } else { ".plugins-ml-am-" };
        format!("{system}{}-memory-{type_name}", self.index_prefix())
    }
}

impl Strategy {
    fn complete(&mut self) -> Result<()> {
        let given = self.r#type.as_deref().unwrap_or_default();
        let Some(type_name) =
            STRATEGY_TYPES.into_iter().find(|known| known.eq_ignore_ascii_case(given.trim()))
        else {
            let given = excerpt(given);
            return Err(Error::invalid(format!(
                "Invalid memory type: {given}. Must be SEMANTIC, USER_PREFERENCE, or SUMMARY"
            )));
        };
        if self.namespace.as_ref().is_none_or(Vec::is_empty) {
            return Err(Error::invalid(
                r#"Strategy namespace is required. It is a list of keys, such as ["user_id"]."#,
            ));
        }
        self.r#type = Some(type_name.to_owned());
        self.enabled.get_or_insert(true);
        self.id.get_or_insert_with(|| format!("{}_{}", type_name.to_ascii_lowercase(), new_id()));
        Ok(())
    }
}
