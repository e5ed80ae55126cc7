//! Takes agents over from a cluster's own ML Commons, under their IDs.

use serde_json::{Value, json};

use super::agent::Agent;
use crate::cluster::Session;
use crate::cluster::search::{Hit, MAX_WINDOW};
use crate::core::error::{Code, Result};
use crate::core::limits::Limits;
use crate::expr::lenient;
use crate::resources::agents::{AgentFields, Definition};
use crate::store::Record;

pub struct Imported {
    pub id: String,
    /// This is an error if the agent cannot even be stored.
    pub record: Result<Record>,
    /// Why it cannot be run as it is.
    pub obstacle: Option<String>,
}

pub async fn agents_of_ml_commons(cluster: &Session) -> Result<Vec<Imported>> {
    let everything = json!({"query": {"match_all": {}}, "size": MAX_WINDOW, "track_total_hits": true});
    match cluster.search("_plugins/_ml/agents/_search", &everything).await {
        Err(error) if error.code == Code::IndexMissing => Ok(Vec::new()),
        hits => {
            Ok(hits?.require_whole("agents")?.into_iter().map(|hit| import(hit, cluster.limits())).collect())
        }
    }
}

fn import(Hit { id, source, .. }: Hit<Value>, limits: &Limits) -> Imported {
    let definition = lenient::read(&source).and_then(AgentFields::into_definition).map(|parsed| Definition {
        created_time: source["created_time"].as_i64().unwrap_or(parsed.created_time),
        last_updated_time: source["last_updated_time"].as_i64().unwrap_or(parsed.last_updated_time),
        ..parsed
    });
    let runnable =
        definition.clone().and_then(|definition| Agent::build(definition, limits)?.require_runnable());
    Imported {
        record: definition.map(|definition| Record { id: id.clone(), ..Record::new(json!(definition)) }),
        obstacle: runnable.err().map(|error| error.message),
        id,
    }
}
