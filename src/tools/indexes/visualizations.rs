//! `VisualizationTool`.

use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Indexes;
use crate::cluster::name_words;
use crate::core::effect::Effect;
use crate::core::error::{Code, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::tools::output::{Answer, Content, listing};
use crate::tools::paging::Count;
use crate::tools::{Context, Output, Typed};

const TITLE: &str = "visualization.title";

/// Finds Dashboards' saved visualizations by title.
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
        let search = async |wanted: &[Value]| -> Result<(Value, Notes)> {
            let is_visualization = json!({"term": {"type": "visualization"}});
            let body = json!({
                "query": {"bool": {"filter": is_visualization, "should": wanted, "minimum_should_match": 1}},
                "size": self.size.map_or(3, |size| size.0),
                "track_total_hits": true,
                "_source": [TITLE],
            });
            context.cluster.search_indexes(&target, &body).await
        };
        let inside_words = self.input.split_whitespace().filter_map(name_words::holding);
        let mut wanted = vec![json!({"match": {TITLE: self.input}})];
        wanted
            .extend(inside_words.map(|pattern| json!({"regexp": {TITLE: {"value": pattern, "boost": 0.1}}})));
        let (reply, mut notes) = match search(&wanted).await {
            Err(error) if error.code == Code::IndexMissing => {
                (Value::Null, Gap::Skipped(error.message).into())
            }
            // A cluster may refuse regular expressions as too expensive.
            Err(error) if error.status == StatusCode::BAD_REQUEST => {
                let (reply, mut notes) = search(&wanted[..1]).await?;
                notes.gap(Gap::Unchecked(format!(
                    "[input] was not looked for inside longer words, such as a_b_c: {}",
                    excerpt(&error.message)
                )));
                (reply, notes)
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
