//! The tools that are registered for upstream's MCP route, stored under their names.

use serde_json::{Value, json};

use super::Engine;
use super::step::Step;
use crate::core::error::{Code, Error, Result};
use crate::expr::fields::Fields;
use crate::resources::Caller;
use crate::resources::agents::definition::ToolSpec;
use crate::store::Collection::McpTools;
use crate::store::Record;
use crate::tools::ToolType;

pub fn registered_step(tool: &Value) -> Result<Step> {
    Step::build(ToolSpec::parse(Fields::of("a tool", tool)?)?)
}

impl Engine {
    /// Least recently changed first.
    pub async fn mcp_tools(&self, caller: &Caller) -> Result<Vec<Value>> {
        let mut tools = self.store.all(McpTools, |record| caller.may_use(&record.owner)).await?;
        tools.sort_by_key(|record| {
            record.body["last_update_time"].as_i64().or(record.body["create_time"].as_i64())
        });
        Ok(tools.into_iter().map(|record| record.body).collect())
    }

    pub async fn register_mcp_tools(&self, request: &Value, caller: &Caller) -> Result<()> {
        caller.require_author()?;
        let (mut records, now) = (Vec::<Record>::new(), jiff::Timestamp::now().as_millisecond());
        for tool in listed(request)? {
            let kind = tool.text("type")?.ok_or_else(|| Error::invalid("type field required"))?;
            ToolType::named(&kind).ok_or_else(|| Error::validation("Unrecognized tool in request"))?;
            let name = tool.text("name")?.filter(|name| !name.is_empty()).unwrap_or_else(|| kind.clone());
            if records.iter().any(|record| record.id == name) {
                return Err(Error::validation(format!("duplicate tool name: {name} found in the request")));
            }
            let mut body = changed(json!({"type": kind, "name": name}), tool)?;
            body["create_time"] = now.into();
            records.push(Record { id: name, ..caller.record(body) });
        }
        let taken = || Error::invalid("Unable to register tool: a tool with the same name already exists.");
        for record in &records {
            self.store.get(McpTools, &record.id).await?.map_or(Ok(()), |_| Err(taken()))?;
        }
        for record in &records {
            self.store.create(McpTools, record).await?.ok_or_else(taken)?;
        }
        Ok(())
    }

    pub async fn update_mcp_tools(&self, request: &Value, caller: &Caller) -> Result<()> {
        let tools = listed(request)?;
        let names = tools
            .iter()
            .map(|tool| tool.text("name")?.ok_or_else(|| Error::invalid("name field required")))
            .collect::<Result<Vec<_>>>()?;
        let stored = self
            .own_mcp_tools(&names, caller, |_| {
                "Failed to update tools as none of them is found in index".to_owned()
            })
            .await?;
        stored
            .into_iter()
            .zip(&tools)
            .try_for_each(|(record, tool)| changed(record.body, *tool).map(drop))?;
        for (name, tool) in names.iter().zip(tools) {
            let change = |record: &mut Record| {
                record.body = changed(record.body.take(), tool)?;
                record.body["last_update_time"] = jiff::Timestamp::now().as_millisecond().into();
                Ok(())
            };
            self.store.update(McpTools, name, change).await?;
        }
        Ok(())
    }

    pub async fn remove_mcp_tools(&self, request: Value, caller: &Caller) -> Result<()> {
        let names: Vec<String> = serde_json::from_value(request)
            .map_err(|_| Error::invalid("The body must be a list of the tools' names."))?;
        self.own_mcp_tools(&names, caller, |unknown| {
            format!("Unable to remove tools as these tools: [{unknown}] are not found in system index")
        })
        .await?;
        for name in &names {
            self.store.delete(McpTools, name).await?;
        }
        Ok(())
    }

    /// All of them or none, so that a request with a slip changes nothing.
    async fn own_mcp_tools(
        &self,
        names: &[String],
        caller: &Caller,
        complaint: fn(&str) -> String,
    ) -> Result<Vec<Record>> {
        let (mut found, mut unknown) = (Vec::new(), Vec::new());
        for name in names {
            match self.store.get(McpTools, name).await? {
                Some(record) => found.push(caller.require_owner(&record.owner, "A tool").map(|()| record)?),
                None => unknown.push(name.as_str()),
            }
        }
        if unknown.is_empty() {
            Ok(found)
        } else {
            Err(Error::new(Code::Failed, complaint(&unknown.join(", "))))
        }
    }
}

fn listed(request: &Value) -> Result<Vec<Fields<'_>>> {
    let tools = Fields::of("the request body", request)?.objects("tools")?;
    super::flow::require_few_enough(tools.len())?;
    if tools.is_empty() { Err(Error::validation("tools list can not be null")) } else { Ok(tools) }
}

/// The stored tool with the given fields, if it can still be built.
fn changed(mut tool: Value, changes: Fields) -> Result<Value> {
    for name in ["description", "parameters", "attributes", "config"] {
        changes.get(name).into_iter().for_each(|value| tool[name] = value.clone());
    }
    registered_step(&tool).map(|_| tool)
}
