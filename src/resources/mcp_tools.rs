//! The tools that are registered for upstream's MCP route, stored under their names.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::{serde_as, skip_serializing_none};

use super::agents::{StepFields, ToolSpec};
use super::caller::Caller;
use super::typed;
use crate::core::error::{Code, Error, Result};
use crate::expr::lenient::{self, List, Object, Text};
use crate::store::{Collection, Record, Selection, Store};
use crate::time::now_in_millis;

pub struct McpTools {
    store: Arc<dyn Store>,
}

/// A tool as it is stored and listed. Its members are kept as they were given, not as text.
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct McpTool {
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    description: Option<Value>,
    parameters: Option<Value>,
    attributes: Option<Value>,
    config: Option<Value>,
    create_time: i64,
    last_update_time: Option<i64>,
}

#[serde_as]
#[derive(Deserialize)]
pub struct McpToolsRequest {
    #[serde_as(as = "Option<List<Object>>")]
    tools: Option<Vec<McpToolFields>>,
}

#[serde_as]
#[derive(Clone, Deserialize)]
struct McpToolFields {
    #[serde_as(as = "Option<Text>")]
    r#type: Option<String>,
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    description: Option<Value>,
    parameters: Option<Value>,
    attributes: Option<Value>,
    config: Option<Value>,
}

/// Fails if a tool could not be run as it is.
pub type Check<'a> = &'a (dyn Fn(ToolSpec) -> Result<()> + Sync);

impl McpTool {
    pub fn spec(&self) -> Result<ToolSpec> {
        lenient::read::<StepFields>(&json!(self))?.into_spec()
    }

    fn changed(self, changes: McpToolFields, check: Check) -> Result<Self> {
        let changed = Self {
            description: changes.description.or(self.description),
            parameters: changes.parameters.or(self.parameters),
            attributes: changes.attributes.or(self.attributes),
            config: changes.config.or(self.config),
            ..self
        };
        check(changed.spec()?).map(|()| changed)
    }
}

impl McpToolsRequest {
    fn into_tools(self, caller: &Caller) -> Result<Vec<McpToolFields>> {
        let most = caller.cluster.limits().steps;
        match self.tools.unwrap_or_default() {
            tools if tools.is_empty() => Err(Error::validation("tools list can not be null")),
            tools if tools.len() > most => {
                Err(Error::invalid(format!("A request can have at most {most} tools (--max-steps).")))
            }
            tools => Ok(tools),
        }
    }
}

impl McpTools {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    /// A tool that is not in the caller's list is not found.
    pub async fn get(&self, name: &str, caller: &Caller) -> Result<Option<McpTool>> {
        caller.require_stored_access()?;
        let record = self.store.get(Collection::McpTools, name).await?;
        record.filter(|record| caller.may_use(&record.owner)).map(|record| typed::read(&record)).transpose()
    }

    /// Returns the tools that the caller may use, the least recently changed first.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<McpTool>> {
        caller.require_stored_access()?;
        let mut tools = Vec::new();
        let mut cursor = self.store.select(Selection::of(Collection::McpTools));
        while let Some(record) = cursor.next().await? {
            if caller.may_use(&record.owner) {
                tools.push((record.created, typed::read::<McpTool>(&record)?));
            }
        }
        tools.sort_by_key(|(created, tool)| (tool.last_update_time.unwrap_or(tool.create_time), *created));
        Ok(tools.into_iter().map(|(_, tool)| tool).collect())
    }

    /// Nothing is stored unless every tool passes `check` and has a free name.
    pub async fn register(&self, request: McpToolsRequest, caller: &Caller, check: Check<'_>) -> Result<()> {
        caller.require_author()?;
        let create_time = now_in_millis();
        let mut records: Vec<Record> = Vec::new();
        for fields in request.into_tools(caller)? {
            let type_name = fields.r#type.clone().ok_or_else(|| Error::invalid("type field required"))?;
            let name =
                fields.name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| type_name.clone());
            let bare = McpTool {
                type_name,
                name: name.clone(),
                description: None,
                parameters: None,
                attributes: None,
                config: None,
                create_time,
                last_update_time: None,
            };
            let tool = bare.changed(fields, check)?;
            if records.iter().any(|record| record.id == name) {
                return Err(Error::validation(format!("duplicate tool name: {name} found in the request")));
            }
            records.push(Record { id: name, ..caller.record(json!(tool)) });
        }
        let taken = || Error::invalid("Unable to register tool: a tool with the same name already exists.");
        for record in &records {
            if self.store.get(Collection::McpTools, &record.id).await?.is_some() {
                return Err(taken());
            }
        }
        for record in &records {
            self.store.create(Collection::McpTools, record).await?.ok_or_else(taken)?;
        }
        Ok(())
    }

    /// Nothing is changed unless every tool exists, is the caller's and passes `check`.
    pub async fn update(&self, request: McpToolsRequest, caller: &Caller, check: Check<'_>) -> Result<()> {
        let mut changes = Vec::new();
        for fields in request.into_tools(caller)? {
            let name = fields.name.clone().ok_or_else(|| Error::invalid("name field required"))?;
            let Some(record) = self.own(&name, caller).await? else {
                return Err(Error::new(
                    Code::Failed,
                    "Failed to update tools as none of them is found in index",
                ));
            };
            typed::read::<McpTool>(&record)?.changed(fields.clone(), check)?;
            changes.push((name, fields));
        }
        for (name, fields) in changes {
            let change = |tool: McpTool| {
                Ok(McpTool {
                    last_update_time: Some(now_in_millis()),
                    ..tool.changed(fields.clone(), check)?
                })
            };
            self.store.update(Collection::McpTools, &name, |record| typed::change(record, change)).await?;
        }
        Ok(())
    }

    /// Nothing is removed unless every tool exists and is the caller's.
    pub async fn remove(&self, names: &[String], caller: &Caller) -> Result<()> {
        let mut unknown = Vec::new();
        for name in names {
            if self.own(name, caller).await?.is_none() {
                unknown.push(name.as_str());
            }
        }
        if !unknown.is_empty() {
            let unknown = unknown.join(", ");
            let message =
                format!("Unable to remove tools as these tools: [{unknown}] are not found in system index");
            return Err(Error::new(Code::Failed, message));
        }
        for name in names {
            self.store.delete(Collection::McpTools, name).await?;
        }
        Ok(())
    }

    async fn own(&self, name: &str, caller: &Caller) -> Result<Option<Record>> {
        let Some(record) = self.store.get(Collection::McpTools, name).await? else { return Ok(None) };
        caller.require_owner(&record.owner, "A tool").map(|()| Some(record))
    }
}
