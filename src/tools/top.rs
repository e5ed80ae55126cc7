//! `TopTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::output::{Answer, Content, Output};
use super::triage::Seconds;
use super::{Context, Typed};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::triage::facts::top::{Top, USUAL_LENGTH};

/// Says which indexes, clients and queries cause load.
#[derive(Deserialize, JsonSchema)]
pub struct ReadTop {
    /// How long the cluster is watched, up to 60. Default 3.
    seconds: Option<Seconds>,
}

impl Typed for ReadTop {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (top, notes) =
            Box::pin(Top::read(context.cluster, self.seconds.map_or(USUAL_LENGTH, |seconds| seconds.0)))
                .await?;
        Ok(Output::new(top, notes))
    }
}

impl Answer for Top {
    fn gist(&self) -> Option<String> {
        self.clients.first().map(|client| format!("The top client is {}, on {}", client.name, client.indexes))
    }

    fn text(&self) -> Content {
        Content::Text(self.json(&[]))
    }

    fn json(&self, notes: &[String]) -> String {
        let mut answer = json!(self);
        if !notes.is_empty() {
            answer["notes"] = json!(notes);
        }
        answer.to_string()
    }
}
