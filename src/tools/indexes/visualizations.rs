//! `VisualizationTool`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Indexes;
use crate::core::effect::Effect;
use crate::core::error::{Code, Result};
use crate::core::gap::Gap;
use crate::tools::output::{Answer, Content, listing};
use crate::tools::paging::Count;
use crate::tools::{Context, Output, Typed};

/// Finds saved visualizations of OpenSearch Dashboards by their title.
#[derive(Deserialize, JsonSchema)]
pub struct FindVisualizations {
    /// Words of the title.
    input: String,
    /// The index of saved objects. Default `.kibana`.
    index: Option<Indexes>,
    /// How many to list. Default 3.
    size: Option<Count>,
}

#[derive(Serialize)]
struct Visualization {
    id: String,
    title: String,
}

impl Typed for FindVisualizations {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let target =
            self.index.map_or_else(|| Ok(".kibana/_search".to_owned()), |index| index.search_target())?;
        let body = json!({
            "query": {"bool": {"filter": {"term": {"type": "visualization"}}, "must": {"match": {"visualization.title": self.input}}}},
            "size": self.size.map_or(3, |size| size.0),
            "track_total_hits": true,
            "_source": ["visualization.title"],
        });
        let (reply, mut notes) = match context.cluster.search_indexes(&target, &body).await {
            Err(error) if error.code == Code::IndexMissing => {
                (Value::Null, Gap::Skipped(error.message).into())
            }
            other => other?,
        };
        let found = reply["hits"]["hits"].as_array().into_iter().flatten().map(|hit| {
            let id = hit["_id"].as_str().unwrap_or_default();
            let title = hit["_source"]["visualization"]["title"].as_str().unwrap_or_default();
            Visualization {
                id: id.strip_prefix("visualization:").unwrap_or(id).to_owned(),
                title: title.to_owned(),
            }
        });
        let answer = Visualizations {
            total: reply["hits"]["total"]["value"].as_u64().unwrap_or(0),
            found: found.collect(),
        };
        if (answer.found.len() as u64) < answer.total {
            notes.gap(Gap::Capped(format!(
                "{} of {} visualizations are listed; raise [size] for more.",
                answer.found.len(),
                answer.total
            )));
        }
        Ok(Output::new(answer, notes))
    }
}

struct Visualizations {
    total: u64,
    found: Vec<Visualization>,
}

impl Answer for Visualizations {
    fn text(&self) -> Content {
        let rows: String =
            self.found.iter().map(|Visualization { id, title }| format!("{title},{id}\n")).collect();
        Content::Text(if self.total == 0 {
            "No Visualization found".to_owned()
        } else {
            format!("Title,Id\n{rows}")
        })
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.total, "visualizations", &self.found, notes)
    }
}
