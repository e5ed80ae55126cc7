//! Takes agents and memories over from a cluster's own ML Commons, under their IDs and with their owners.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::agent::Agent;
use crate::cluster::search::Hit;
use crate::cluster::{Request, Session, ml_commons};
use crate::core::error::{Code, Result};
use crate::core::owner::Owner;
use crate::expr::lenient;
use crate::resources::agents::{AgentFields, Definition};
use crate::resources::containers::{Container, MemoryType};
use crate::resources::imported;
use crate::resources::memories::{Memory, Message};
use crate::runtime::Engine;
use crate::runtime::conversation::mcp_sources::McpSource;
use crate::store::{Collection, Record, Store};

const MEMORY_INDEX: &str = ".plugins-ml-memory-meta";
const MESSAGE_INDEX: &str = ".plugins-ml-memory-message";
const MOST_TEMPLATES: usize = 1000;

/// All that was read. The texts quote what comes from the cluster, because they go to a terminal.
#[derive(Default)]
pub struct MlCommonsImport {
    /// A record comes before those that belong to it.
    pub records: Vec<(Collection, Record)>,
    /// What the person who imports has to know.
    pub remarks: Vec<String>,
    /// Each says what was left out, and why.
    pub failures: Vec<String>,
}

impl Engine {
    /// Whether an import would bring any of these records of the cluster's.
    pub async fn could_import_any(&self, collection: Collection, ids: &[String]) -> Result<bool> {
        let imported = imported::marked(&*self.store, collection, ids).await?;
        let new: Vec<_> = ids.iter().filter(|id| !imported.contains(*id)).cloned().collect();
        self.lacks_any(collection, &new).await
    }
}

impl MlCommonsImport {
    /// Fails only if the agents cannot be listed. Any other part that cannot be read is among the failures.
    pub async fn read(cluster: &Session) -> Result<Self> {
        let mut import = Self::default();
        for agent in cluster.read_all(&ml_commons::route("agents/_search", &[])?, "created_time").await? {
            import.add_agent(agent, cluster).await;
        }
        let templates = import.add_context_templates(cluster).await;
        import.report("The context management templates", templates);
        let memories = import.add_memories(cluster).await;
        import.report("Memories", memories);
        let containers = import.add_containers(cluster).await;
        import.report("Memory containers", containers);
        Ok(import)
    }

    /// Leaves out what was imported before and has been deleted since, with all that belongs to it.
    pub async fn leave_out_deleted(&mut self, store: &(dyn Store + 'static)) -> Result<()> {
        let mut deleted = HashSet::new();
        for collection in Collection::ALL {
            let marked = imported::marked(store, collection, &self.ids_in(collection)).await?;
            let marked = Vec::from_iter(marked);
            let existing = store.existing(collection, &marked).await?;
            let gone = marked.into_iter().filter(|id| !existing.contains(id));
            deleted.extend(gone.map(|id| (collection.name(), id)));
        }
        let is_deleted = |collection: Collection, id: Option<&str>| {
            id.is_some_and(|id| deleted.contains(&(collection.name(), id.to_owned())))
        };
        let before = self.records.len();
        self.records.retain(|(collection, record)| {
            let parents =
                if *collection == Collection::Messages { Collection::Memories } else { Collection::Sessions };
            !is_deleted(*collection, Some(&record.id))
                && !is_deleted(parents, record.parent.as_deref())
                && !is_deleted(Collection::Containers, record.body["memory_container_id"].as_str())
        });
        if self.records.len() < before {
            let count = before - self.records.len();
            self.remarks.push(format!(
                "{count} records are left out, because they were deleted after an earlier import."
            ));
        }
        Ok(())
    }

    /// Marks the records as imported. They have to be stored first, or a later import would take them for deleted.
    pub async fn mark(&self, store: &(dyn Store + 'static)) -> Result<()> {
        for collection in Collection::ALL {
            imported::mark(store, collection, &self.ids_in(collection)).await?;
        }
        Ok(())
    }

    fn ids_in(&self, collection: Collection) -> Vec<String> {
        let records = self.records.iter().filter(|(own, _)| *own == collection);
        records.map(|(_, record)| record.id.clone()).collect()
    }

    /// An older ML Commons lacks some of the routes, and so has nothing behind them.
    fn report(&mut self, what: &str, outcome: Result<()>) {
        if let Some(error) = outcome.err().filter(|error| !ml_commons::is_absent(error)) {
            self.failures.push(format!("{what} are left out: {:?}", error.message));
        }
    }

    async fn add_agent(&mut self, Hit { id, source, .. }: Hit<Value>, cluster: &Session) {
        let parsed = match lenient::read(&source).and_then(AgentFields::into_definition) {
            Ok(parsed) => parsed,
            Err(error) => return self.failures.push(format!("{id:?} is left out: {:?}", error.message)),
        };
        let definition = Definition {
            created_time: source["created_time"].as_i64().unwrap_or(parsed.created_time),
            last_updated_time: source["last_updated_time"].as_i64().unwrap_or(parsed.last_updated_time),
            ..parsed
        };
        if let Err(error) = Agent::build(definition.clone(), cluster.limits()) {
            self.remarks.push(format!("{id:?} is imported but cannot run: {:?}", error.message));
        }
        for model in models_of(&definition) {
            self.remarks.push(if cluster.ml_commons_has("models", model).await {
                format!("{id:?} calls the model {model:?} through the cluster, which keeps it.")
            } else {
                format!("{id:?} is imported, but names the model {model:?}, which the cluster does not show.")
            });
        }
        for source in McpSource::parse_all(definition.parameters.get("mcp_connectors").map(String::as_str))
            .unwrap_or_default()
        {
            self.remarks.push(format!(
                "{id:?} lacks the tools of the MCP connector {:?}, whose credential cannot be read. Create it through masthand, and update the agent.",
                source.mcp_connector_id
            ));
        }
        self.records.push((Collection::Agents, Record { id, ..Record::new(json!(definition)) }));
    }

    async fn add_context_templates(&mut self, cluster: &Session) -> Result<()> {
        let route = ml_commons::route(&format!("context_management?size={MOST_TEMPLATES}"), &[])?;
        let listed: Value = cluster.fetch(Request::get(route)).await?;
        if listed["templates"].get(MOST_TEMPLATES - 1).is_some() {
            self.failures.push(format!(
                "Any context management templates after the first {MOST_TEMPLATES} are left out."
            ));
        }
        for template in listed["templates"].as_array().into_iter().flatten() {
            let Some(name) = template["name"].as_str() else { continue };
            self.records.push((
                Collection::ContextTemplates,
                record(name, &template["created_by"], template.clone(), "created_time"),
            ));
        }
        Ok(())
    }

    /// ML Commons shows a user only their own memories, even an admin. Its index has everyone's, for whoever may read it.
    async fn add_memories(&mut self, cluster: &Session) -> Result<()> {
        let own = cluster.read_all(&ml_commons::route("memory/_search", &[])?, "create_time").await?;
        let everyones = readable(cluster.read_all(&format!("{MEMORY_INDEX}/_search"), "create_time").await)?;
        let mut messages = Vec::new();
        if !everyones.is_empty() {
            messages = readable(cluster.read_all(&format!("{MESSAGE_INDEX}/_search"), "create_time").await)?;
        } else if cluster.identity().await?.is_secured() {
            self.remarks.push(format!(
                "Only your own memories are imported, because {MEMORY_INDEX} shows you none. For everyone's, \
                 run this with the admin's certificate, or once as each user."
            ));
        }
        if messages.is_empty() && everyones.len() > own.len() {
            self.remarks.push(format!(
                "Other users' memories are imported without messages, because {MESSAGE_INDEX} shows you none. \
                 If they have some, run this again with the admin's certificate."
            ));
        }
        if messages.is_empty() {
            for memory in &own {
                messages.extend(
                    cluster
                        .read_all(&ml_commons::route("memory/{}/_search", &[&memory.id])?, "create_time")
                        .await?,
                );
            }
        }
        let mut owners = IndexMap::new();
        for Hit { id, source, .. } in own.into_iter().chain(everyones) {
            if owners.insert(id.clone(), source["user"].clone()).is_none() {
                self.add_checked::<Memory>(
                    Collection::Memories,
                    record(&id, &source["user"], with_iso_times(source.clone()), "create_time"),
                );
            }
        }
        for Hit { id, source, .. } in messages {
            let Some((memory_id, user)) =
                owners.get_key_value(source["memory_id"].as_str().unwrap_or_default())
            else {
                continue;
            };
            let message = Record {
                parent: Some(memory_id.clone()),
                ..record(&id, user, with_iso_times(source), "create_time")
            };
            self.add_checked::<Message>(Collection::Messages, message);
        }
        Ok(())
    }

    async fn add_containers(&mut self, cluster: &Session) -> Result<()> {
        let route = ml_commons::route("memory_containers/_search", &[])?;
        for Hit { id: container_id, source, .. } in cluster.read_all(&route, "created_time").await? {
            let keeps_sessions = source["configuration"]["disable_session"] != true;
            let container = record(&container_id, &source["owner"]["name"], source.clone(), "created_time");
            if !self.add_checked::<Container>(Collection::Containers, container) {
                continue;
            }
            let first = self.records.len();
            for memory_type in
                MemoryType::ALL.into_iter().filter(|known| keeps_sessions || *known != MemoryType::Sessions)
            {
                let route = ml_commons::route(
                    "memory_containers/{}/memories/{}/_search",
                    &[&container_id, memory_type.name()],
                )?;
                for Hit { id, source, .. } in cluster.read_all(&route, "created_time").await? {
                    let Record { owner, created, body, .. } =
                        record(&id, &source["owner_id"], source.clone(), "created_time");
                    self.records.push((
                        memory_type.collection(),
                        Record { created, ..memory_type.record(&container_id, &id, owner, body) },
                    ));
                }
            }
            backdate_sessions(&mut self.records[first..]);
        }
        Ok(())
    }

    /// A record that could not be read back would break every list that it is in. Returns whether it was added.
    fn add_checked<T: serde::de::DeserializeOwned>(
        &mut self,
        collection: Collection,
        record: Record,
    ) -> bool {
        if let Err(error) = record.typed::<T>() {
            self.failures.push(format!("{:?} is left out: {:?}", record.id, error.message));
            return false;
        }
        self.records.push((collection, record));
        true
    }
}

/// ML Commons 3.5 replaces a session that is created twice. A run reads nothing that is older than its
/// session, so each session is ordered no later than its first working memory.
fn backdate_sessions(records: &mut [(Collection, Record)]) {
    let mut earliest = HashMap::new();
    for (_, memory) in records.iter().filter(|(collection, _)| *collection == Collection::WorkingMemories) {
        let time = earliest.entry(memory.parent.clone()).or_insert(memory.created);
        *time = memory.created.min(*time);
    }
    for (_, session) in records.iter_mut().filter(|(collection, _)| *collection == Collection::Sessions) {
        if let Some(time) = earliest.get(&Some(session.id.clone())) {
            session.created = session.created.min(*time);
        }
    }
}

/// A system index that the caller may not read counts as empty, which is how Security itself mostly answers.
fn readable(read: Result<Vec<Hit<Value>>>) -> Result<Vec<Hit<Value>>> {
    match read {
        Err(error) if error.is_forbidden() || error.code == Code::RouteAbsent => Ok(Vec::new()),
        read => read,
    }
}

fn record(id: &str, user: &Value, body: Value, time_field: &str) -> Record {
    let owner = user
        .as_str()
        .filter(|name| !name.is_empty())
        .map_or(Owner::Operator, |name| Owner::User(name.to_owned()));
    let precise = body[time_field].as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
    let created = precise
        .map(|time| time.as_microsecond())
        .or(body[time_field].as_i64().map(|millis| millis.saturating_mul(1000)));
    let fresh = Record::new(body);
    Record { id: id.to_owned(), owner, created: created.unwrap_or(fresh.created), ..fresh }
}

/// Older releases store no `updated_time`, and their indexes also take epoch milliseconds.
fn with_iso_times(mut document: Value) -> Value {
    if document["updated_time"].is_null() && document.is_object() {
        document["updated_time"] = document["create_time"].clone();
    }
    for name in ["create_time", "updated_time"] {
        if let Some(Ok(time)) = document[name].as_i64().map(jiff::Timestamp::from_millisecond) {
            document[name] = time.to_string().into();
        }
    }
    document
}

fn models_of(agent: &Definition) -> BTreeSet<&str> {
    let in_steps = agent.tools.iter().flat_map(|step| step.registered());
    let named = in_steps
        .filter(|(name, id)| name.ends_with("model_id") && !id.contains("${"))
        .map(|(_, id)| id.as_str());
    named.chain(agent.llm.as_ref().map(|llm| llm.model_id.as_str())).collect()
}
