//! `SearchAnomalyResultsTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, counted_listing};
use super::paging::{self, Count, Order, SortField, Time};
use super::{Context, Output, Typed};
use crate::cluster::anomalies::{Anomaly, AnomalyQuery};
use crate::cluster::counts::Counts;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::expr::java;

/// Lists the anomalies that the cluster's detectors have found, newest first, with their true total.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchAnomalyResults {
    /// Only this detector's anomalies: its ID, or else its exact name.
    detector_id: Option<String>,
    /// `true` for real-time results only, `false` for historical analyses only. Default both.
    real_time: Option<bool>,
    /// The lowest grade to list, from 0 to 1, inclusive. Default any grade above 0.
    anomaly_grade_threshold: Option<Grade>,
    /// The earliest `data_start_time`, inclusive: epoch milliseconds, ISO 8601 or `now-1h`.
    data_start_time: Option<Time>,
    /// The latest `data_start_time`, inclusive.
    data_end_time: Option<Time>,
    /// The field to sort by, such as `anomaly_grade`. Default `data_start_time`.
    sort_string: Option<Field>,
    /// Default `desc`.
    sort_order: Option<Order>,
    /// How many anomalies to list; 0 gives only the total. Default 20.
    size: Option<Count>,
    /// How many anomalies to skip. Default 0.
    start_index: Option<Count>,
    /// Leaves out the anomalies that are sorted ahead of this time or number, which is the way to page past 10,000.
    sort_from: Option<String>,
    /// Add counts of all matches by detector to the JSON. Default true for a model.
    counts: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
struct Grade(f64);

impl TryFrom<f64> for Grade {
    type Error = &'static str;

    fn try_from(grade: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&grade).then_some(Self(grade.abs())).ok_or("expected a number from 0 to 1")
    }
}

const FIELDS: [SortField; 12] = [
    SortField("data_start_time", "date"),
    SortField("data_end_time", "date"),
    SortField("execution_start_time", "date"),
    SortField("execution_end_time", "date"),
    SortField("approx_anomaly_start_time", "date"),
    SortField("anomaly_grade", "double"),
    SortField("anomaly_score", "double"),
    SortField("confidence", "double"),
    SortField("threshold", "double"),
    SortField("detector_id", "keyword"),
    SortField("task_id", "keyword"),
    SortField("model_id", "keyword"),
];

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Field(#[schemars(with = "String")] SortField);

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        SortField::among(&FIELDS, &name).map(Self)
    }
}

impl Typed for SearchAnomalyResults {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (from, until) =
            paging::range(("dataStartTime", self.data_start_time), ("dataEndTime", self.data_end_time))?;
        let sort_field = self.sort_string.map_or(FIELDS[0], |field| field.0);
        let sort = sort_field.in_order(self.sort_order.unwrap_or(Order::Desc));
        let query = AnomalyQuery {
            detector: self.detector_id,
            real_time: self.real_time,
            min_grade: self.anomaly_grade_threshold.map_or(0.0, |grade| grade.0),
            from,
            until,
            sort,
            sort_start: paging::sort_start(self.sort_from.as_deref(), sort)?,
            page: paging::page(self.start_index, self.size)?,
            counted: self.counts.unwrap_or(context.for_model),
        };
        let mut found = context.cluster.anomalies(&query).await?;
        found.notes.append(paging::future_start("dataStartTime", from));
        Ok(Output::new(
            Anomalies { total: found.total, anomalies: found.items, counts: found.counts },
            found.notes,
        ))
    }
}

struct Anomalies {
    total: u64,
    anomalies: Vec<Anomaly>,
    counts: Counts,
}

impl Answer for Anomalies {
    fn gist(&self) -> Option<String> {
        Some(format!("anomalies: {}", self.total))
    }

    fn text(&self) -> Content {
        let number = |number: &Option<_>| java::nullable(number.as_ref().map(java::number));
        let printed = self.anomalies.iter().map(|anomaly| {
            let (grade, confidence) = (number(&anomaly.grade), number(&anomaly.confidence));
            format!("{{detectorId={},grade={grade},confidence={confidence}}}", anomaly.detector_id)
        });
        Content::Text(format!(
            "AnomalyResults=[{}]TotalAnomalyResults={}",
            printed.collect::<String>(),
            self.total
        ))
    }

    fn json(&self, notes: &[String]) -> String {
        counted_listing(self.total, "anomalies", &self.anomalies, &self.counts, notes)
    }

    fn overview(&self) -> Option<&Counts> {
        (self.total > self.anomalies.len() as u64).then_some(&self.counts)
    }
}
