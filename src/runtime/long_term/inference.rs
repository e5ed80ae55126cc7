//! Draws facts out of a conversation, and has a model decide how they change the long-term memories.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::OpenContainer;
use super::search::{filter_of, similarity};
use crate::core::error::{Code, Error, Result};
use crate::expr::json::to_text;
use crate::expr::parameters::Parameters;
use crate::llm::text::first_object;
use crate::resources::containers::{HistoryEntry, LongTermMemory, MemoryType, Strategy, WorkingMemory};
use crate::store::Record;

const FACTS_FORMAT: &str = r#"Reply with only this JSON, whose list may be empty: {"facts": ["one sentence that makes sense by itself"]}"#;
const DECISION_PROMPT: &str = r#"You keep a list of memories up to date. Compare the retrieved facts with the old memories.
Reply with only this JSON: {"memory_decision": [{"id": "the old memory's, if there is one", "text": "the memory", "event": "ADD"}]}
The event is ADD for a new fact, UPDATE where a fact refines an old memory, DELETE where one contradicts it, and NONE otherwise."#;
/// A model that lists more facts than this has misunderstood its task.
const MOST_FACTS: usize = 50;

#[derive(Deserialize)]
struct Decision {
    #[serde(default)]
    id: Value,
    #[serde(default)]
    text: String,
    event: String,
}

impl OpenContainer<'_> {
    /// Returns the strategies whose keys the memory's namespace has, each with its part of the namespace.
    pub(super) fn strategies_for(&self, memory: &WorkingMemory) -> Vec<(&Strategy, Parameters)> {
        let value_of = |key: &String| Some((key.clone(), memory.namespace.as_ref()?.get(key)?.clone()));
        let mut strategies = Vec::new();
        for strategy in self.configuration().enabled_strategies() {
            if let Some(namespace) = strategy.namespace.iter().flatten().map(value_of).collect() {
                strategies.push((strategy, namespace));
            }
        }
        strategies
    }

    /// A strategy that fails does not stop the others.
    pub(super) async fn infer(&self, memory: &Record<WorkingMemory>) -> Result<()> {
        let mut outcome = Ok(());
        for (strategy, namespace) in self.strategies_for(&memory.body) {
            outcome = outcome.and(self.apply(strategy, namespace, memory).await);
        }
        outcome
    }

    async fn apply(
        &self,
        strategy: &Strategy,
        namespace: Parameters,
        memory: &Record<WorkingMemory>,
    ) -> Result<()> {
        let mut facts = self.facts(strategy, &memory.body).await?;
        if facts.is_empty() {
            return Ok(());
        }
        let listed = facts.len();
        facts.truncate(MOST_FACTS);
        let mut embeddings: IndexMap<_, _> = facts.iter().cloned().zip(self.embed(&facts).await?).collect();
        let similar = self.similar(strategy, &namespace, embeddings.values()).await?;
        let decisions = if similar.is_empty() {
            facts
                .into_iter()
                .map(|text| Decision { id: Value::Null, text, event: "ADD".to_owned() })
                .collect()
        } else {
            self.decide(strategy, &similar, &facts).await?
        };
        let blank = LongTermMemory {
            strategy_type: strategy.r#type.clone(),
            strategy_id: strategy.id.clone(),
            namespace: Some(namespace),
            tags: memory.body.tags.clone(),
            ..LongTermMemory::default()
        };
        // The models take a while, and a conversation that was deleted meanwhile must leave nothing behind.
        if self.engine.containers.working_memory(&self.container.id, &memory.id).await?.is_none() {
            return Ok(());
        }
        for decision in decisions {
            // The model may change only the memories that it was shown.
            let old = similar.get(&to_text(&decision.id)).map(|(old, _)| old);
            let embedding = embeddings.shift_remove(&decision.text);
            self.carry_out(decision, old, embedding, &blank).await?;
        }
        if listed > MOST_FACTS {
            let message =
                format!("The model listed {listed} facts, and only the first {MOST_FACTS} were kept.");
            return Err(Error::new(Code::BadReply, message));
        }
        Ok(())
    }

    async fn facts(&self, strategy: &Strategy, memory: &WorkingMemory) -> Result<Vec<String>> {
        let task = match strategy.r#type.as_deref() {
            Some("USER_PREFERENCE") => {
                "List what this conversation shows that the user likes, dislikes or usually wants."
            }
            Some("SUMMARY") => "Summarise this conversation as one fact: what was asked, found and decided.",
            _ => "List the lasting facts in this conversation that are worth remembering in a later one.",
        };
        let own_prompt =
            strategy.configuration.as_ref().and_then(|settings| settings.get("system_prompt")?.as_str());
        let system_prompt = format!("{}\n{FACTS_FORMAT}", own_prompt.unwrap_or(task));
        let reply = self
            .ask(Some(strategy), &system_prompt, format!("The conversation:\n{}", json!(memory.messages)))
            .await?;
        let mut facts: Vec<String> = member_of(&reply, "facts")?;
        facts.retain(|fact| !fact.trim().is_empty());
        Ok(facts)
    }

    /// Returns the memories that are nearest to any of the facts, by ID, each with its score.
    async fn similar(
        &self,
        strategy: &Strategy,
        namespace: &Parameters,
        embeddings: impl Iterator<Item = &Value>,
    ) -> Result<IndexMap<String, (Record, f64)>> {
        let mut filter = filter_of("namespace", namespace);
        filter.push(json!({"term": {"strategy_id": strategy.id}}));
        // An admin can search everyone's memories, but infers only among their own.
        filter.push(match self.caller.owner.name() {
            Some(name) => json!({"term": {"owner_id": name}}),
            None => json!({"bool": {"must_not": {"exists": {"field": "owner_id"}}}}),
        });
        let mut similar = IndexMap::new();
        for embedding in embeddings {
            let score = |memory: &Record| similarity(embedding, &memory.body["memory_embedding"]);
            for (memory, score) in self.best(&filter, self.configuration().infer_size(), score).await? {
                similar.entry(memory.id.clone()).or_insert((memory, score));
            }
        }
        Ok(similar)
    }

    async fn decide(
        &self,
        strategy: &Strategy,
        similar: &IndexMap<String, (Record, f64)>,
        facts: &[String],
    ) -> Result<Vec<Decision>> {
        let old: Value = similar
            .iter()
            .map(|(id, (old, score))| json!({"id": id, "text": old.body["memory"], "score": score}))
            .collect();
        let question =
            format!("The memories and the facts:\n{}", json!({"old_memory": old, "retrieved_facts": facts}));
        let decisions: Vec<Decision> =
            member_of(&self.ask(Some(strategy), DECISION_PROMPT, question).await?, "memory_decision")?;
        if decisions.len() > MOST_FACTS + similar.len() {
            return Err(Error::new(
                Code::BadReply,
                "The model made more decisions than there are facts and memories.",
            ));
        }
        Ok(decisions)
    }

    async fn carry_out(
        &self,
        decision: Decision,
        old: Option<&Record>,
        embedding: Option<Value>,
        blank: &LongTermMemory,
    ) -> Result<()> {
        let containers = &self.engine.containers;
        let Decision { text, event, .. } = decision;
        let embedding = async || match embedding {
            Some(embedding) => Ok(embedding),
            None => self.embed_one(text.clone()).await,
        };
        let has_text = !text.trim().is_empty();
        let (action, memory_id) = match (event.to_ascii_uppercase().as_str(), old) {
            // A fact must not be lost because the model has miscopied an ID.
            ("ADD", _) | ("UPDATE", None) if has_text => {
                let new = LongTermMemory {
                    memory: Some(text.clone()),
                    memory_embedding: Some(embedding().await?),
                    ..blank.clone()
                };
                ("ADD", containers.add(&self.container.id, MemoryType::LongTerm, &new, self.caller).await?)
            }
            ("UPDATE", Some(old)) if has_text && old.body["pinned"] != true => {
                let changes = Map::from_iter([
                    ("memory".to_owned(), json!(text)),
                    ("memory_embedding".to_owned(), embedding().await?),
                ]);
                containers.update_memory(MemoryType::LongTerm, old, &changes).await?;
                ("UPDATE", old.id.clone())
            }
            ("DELETE", Some(old)) if old.body["pinned"] != true => {
                containers.delete_memory(MemoryType::LongTerm, old).await?;
                ("DELETE", old.id.clone())
            }
            _ => return Ok(()),
        };
        if self.configuration().keeps_history() {
            let entry = HistoryEntry {
                memory_id,
                action,
                before: old.filter(|_| action != "ADD").map(|old| json!({"memory": old.body["memory"]})),
                after: (action != "DELETE").then(|| json!({"memory": text})),
                namespace: blank.namespace.clone(),
                tags: blank.tags.clone(),
            };
            containers.add(&self.container.id, MemoryType::History, &entry, self.caller).await?;
        }
        Ok(())
    }
}

/// The error does not quote the reply, because it goes to the log and the reply repeats a conversation.
fn member_of<T: serde::de::DeserializeOwned>(reply: &str, name: &str) -> Result<T> {
    let member = first_object(reply).and_then(|mut object| serde_json::from_value(object[name].take()).ok());
    member.ok_or_else(|| Error::new(Code::BadReply, format!("The model's reply has no usable [{name}].")))
}
