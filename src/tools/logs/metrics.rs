//! `MetricChangeAnalysisTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::{Analysis, top};
use super::parameters::{Compared, Comparison};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::logs::metrics;
use crate::tools::output::Output;
use crate::tools::{Context, Typed};

/// Ranks numeric fields by how far their median and p90 moved from a baseline.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct MetricChange(Comparison);

impl Typed for MetricChange {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let most = self.0.most_fields();
        if !self.0.has_baseline() {
            return Err(Error::invalid(
                "Parameters [baselineTimeRangeStart] and [baselineTimeRangeEnd] are required",
            ));
        }
        let (compared, mut notes) = self.0.open(context.cluster).await?;
        let changes = match compared {
            Compared::Rows(rows) => rows.metric_changes()?,
            Compared::Documents(ranges) => {
                let (changes, search_notes) = metrics::compare(&ranges).await?;
                notes.append(search_notes);
                changes
            }
        };
        let mut routine = Notes::default();
        let mut listed = Vec::new();
        for change in top(&changes, most, "fields", &mut routine) {
            listed.push(json!({
                "field": change.field,
                "changeScore": change.score,
                "selectionPercentiles": change.selection,
                "baselinePercentiles": change.baseline,
                "logRatios": change.log_ratios,
            }));
        }
        Ok(Analysis::output(json!({"percentileAnalysis": listed}), notes, routine))
    }
}
