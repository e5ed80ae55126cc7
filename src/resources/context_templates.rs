//! Context management: named lists of managers that keep what a model is sent short.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::{serde_as, skip_serializing_none};

use super::caller::Caller;
use super::typed;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::Notes;
use crate::expr::lenient::{Object, Text};
use crate::store::{Collection, Order, Record, Revision, Selection, Store, Window};
use crate::time::now_in_millis;

const LONGEST_NAME: usize = 49;
pub const PRE_LLM: &str = "PRE_LLM";
pub const POST_TOOL: &str = "POST_TOOL";
pub const POST_MEMORY: &str = "POST_MEMORY";
/// Upstream takes these names of hooks too, and never fires them.
const IDLE_HOOKS: [&str; 4] = ["PRE_TOOL", "POST_LLM", "PRE_EXECUTION", "POST_EXECUTION"];
pub const SLIDING_WINDOW: &str = "SlidingWindowManager";
pub const TRUNCATION: &str = "ToolsOutputTruncateManager";
pub const SUMMARIZATION: &str = "SummarizationManager";

#[serde_as]
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ContextTemplate {
    #[serde_as(deserialize_as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(deserialize_as = "Option<Text>")]
    description: Option<String>,
    #[serde_as(deserialize_as = "Object")]
    pub hooks: IndexMap<String, Vec<ManagerSpec>>,
    created_time: Option<i64>,
    last_modified: Option<i64>,
    created_by: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ManagerSpec {
    #[serde(rename = "type")]
    pub type_name: String,
    /// This may also stand inside `config`.
    pub activation: Option<Value>,
    pub config: Option<Map<String, Value>>,
}

pub struct ContextTemplates {
    store: Arc<dyn Store>,
}

impl ContextTemplate {
    /// Checks one that an agent holds itself, which upstream is stricter about.
    pub(super) fn require_usable_in_agent(&self) -> Result<()> {
        if self.name.is_none() {
            return Err(Error::invalid("Invalid context management configuration: it needs a [name]."));
        }
        self.require_usable()?;
        let is_known =
            |hook: &str| fires(hook) || IDLE_HOOKS.iter().any(|idle| idle.eq_ignore_ascii_case(hook));
        match self.hooks.keys().find(|hook| !is_known(hook)) {
            Some(hook) => Err(Error::validation(format!("Invalid hook name: {}", excerpt(hook)))),
            None => Ok(()),
        }
    }

    fn require_usable(&self) -> Result<()> {
        if self.hooks.is_empty() {
            return Err(Error::validation("Template must define at least one hook"));
        }
        if self.hooks.values().flatten().any(|manager| manager.type_name.trim().is_empty()) {
            return Err(Error::invalid(
                "Invalid context management configuration: each manager needs a [type].",
            ));
        }
        Ok(())
    }

    /// Names the hooks and managers that will have no effect.
    pub fn warnings(&self) -> Notes {
        let mut notes = Notes::default();
        for (hook, managers) in &self.hooks {
            if !fires(hook) {
                notes.hint(format!(
                    "The hook [{hook}] never fires. Only {PRE_LLM}, {POST_TOOL} and {POST_MEMORY} do."
                ));
            }
            for ManagerSpec { type_name, .. } in managers {
                if ![SLIDING_WINDOW, TRUNCATION, SUMMARIZATION]
                    .iter()
                    .any(|known| known.eq_ignore_ascii_case(type_name))
                {
                    notes.hint(format!("There is no manager of the type [{type_name}], so it is skipped."));
                }
            }
        }
        notes
    }
}

fn fires(hook: &str) -> bool {
    [PRE_LLM, POST_TOOL, POST_MEMORY].iter().any(|known| known.eq_ignore_ascii_case(hook))
}

impl ContextTemplates {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    pub async fn create(&self, name: &str, template: ContextTemplate, caller: &Caller) -> Result<Notes> {
        caller.require_author()?;
        let is_allowed =
            |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || "-_".contains(letter);
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_allowed) {
            return Err(Error::invalid(format!(
                "Invalid context management name: must contain only lowercase letters, numbers, hyphens, and \
                 underscores, and must be between 1 and {LONGEST_NAME} characters"
            )));
        }
        template.require_usable()?;
        let now = Some(now_in_millis());
        let template = ContextTemplate {
            name: Some(name.to_owned()),
            created_time: now,
            last_modified: now,
            created_by: caller.owner.name(),
            ..template
        };
        let record = Record { id: name.to_owned(), ..caller.record(json!(template)) };
        match self.store.create(Collection::ContextTemplates, &record).await? {
            Some(_) => Ok(template.warnings()),
            None => Err(Error::invalid(format!("A context management with name '{name}' already exists"))),
        }
    }

    pub async fn get(&self, name: &str, caller: &Caller) -> Result<ContextTemplate> {
        typed::read(&self.find(name, caller).await?)
    }

    /// Lists the templates, the newest first.
    pub async fn list(&self, window: Window, caller: &Caller) -> Result<Vec<Value>> {
        let mut cursor =
            self.store.select(Selection::of(Collection::ContextTemplates).in_order(Order::NewestFirst));
        let mut page = Vec::new();
        let mut skipped = 0;
        while page.len() < window.take
            && let Some(record) = cursor.next().await?
        {
            if !caller.may_use(&record.owner) {
                continue;
            }
            if skipped < window.skip {
                skipped += 1;
            } else {
                page.push(record.body);
            }
        }
        Ok(page)
    }

    /// Each hook that is named gets its new list, and the others keep theirs.
    pub async fn update(
        &self,
        name: &str,
        changes: ContextTemplate,
        caller: &Caller,
    ) -> Result<(Revision, Notes)> {
        self.require_own(name, caller).await?;
        let change = |mut template: ContextTemplate| {
            template.description = changes.description.clone().or(template.description);
            template.hooks.extend(changes.hooks.clone());
            template.last_modified = Some(now_in_millis());
            template.require_usable().map(|()| template)
        };
        let updated =
            self.store.update(Collection::ContextTemplates, name, |record| typed::change(record, change));
        Ok((updated.await?.ok_or_else(|| not_found(name))?, changes.warnings()))
    }

    pub async fn delete(&self, name: &str, caller: &Caller) -> Result<()> {
        self.require_own(name, caller).await?;
        self.store.delete(Collection::ContextTemplates, name).await?.map(drop).ok_or_else(|| not_found(name))
    }

    async fn find(&self, name: &str, caller: &Caller) -> Result<Record> {
        let record = self.store.get(Collection::ContextTemplates, name).await?;
        record.filter(|record| caller.may_use(&record.owner)).ok_or_else(|| not_found(name))
    }

    async fn require_own(&self, name: &str, caller: &Caller) -> Result<()> {
        caller.require_owner(&self.find(name, caller).await?.owner, "A context management template")
    }
}

fn not_found(name: &str) -> Error {
    Error::not_found(format!("Context management not found: {}", excerpt(name)))
}
