//! `DataDistributionTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Analysis, top};
use super::parameters::{Compared, Comparison};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::logs::distribution::{self, Distribution, Spread};
use crate::tools::output::Output;
use crate::tools::{Context, Typed};

/// Finds fields whose values are spread differently in a time range than in a baseline.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DataDistribution(Comparison);

impl Typed for DataDistribution {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let most = self.0.most_fields();
        let has_baseline = self.0.has_baseline();
        let (compared, mut notes) = self.0.open(context.cluster).await?;
        let Distribution { spreads, mut left_out } = match compared {
            Compared::Rows(rows) => Distribution { spreads: rows.spreads(), left_out: Notes::default() },
            Compared::Documents(ranges) => {
                let (distribution, search_notes) = distribution::compare(&ranges).await?;
                notes.append(search_notes);
                distribution
            }
        };
        let listed = top(&spreads, most, "fields", &mut left_out);
        let listed: Value = listed.iter().map(|spread| describe(spread, has_baseline)).collect();
        let name = if has_baseline { "comparisonAnalysis" } else { "singleAnalysis" };
        Ok(Analysis::output(json!({name: listed}), notes, left_out))
    }
}

/// Upstream's percentages are fractions with two decimals.
fn describe(spread: &Spread, has_baseline: bool) -> Value {
    let rounded = |share: f64| (share * 100.0).round() / 100.0;
    let mut changes = Vec::new();
    for (value, share) in &spread.shares {
        let baseline = has_baseline.then(|| rounded(share.baseline));
        changes.push(json!({"value": value, "selectionPercentage": rounded(share.selection), "baselinePercentage": baseline}));
    }
    json!({"field": spread.field, "divergence": spread.divergence, "topChanges": changes})
}
