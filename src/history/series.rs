//! A few numbers for each node over time. They are thinned with age, from every sample to one an hour.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::{list_id, micros, select};
use crate::core::error::Result;
use crate::store::{Collection, Order, Record, Store};
use crate::time::{DAY, HOUR, MINUTE, Time};

#[derive(Clone, Copy)]
pub struct Tier {
    pub list: &'static str,
    /// How much time one point stands for. It is 0 where every sample is kept.
    step: i64,
    pub kept_for: i64,
}

pub const SAMPLES: Tier = Tier { list: "samples", step: 0, kept_for: 6 * HOUR };
const FIVE_MINUTES: Tier = Tier { list: "five-minutes", step: 5 * MINUTE, kept_for: 7 * DAY };
pub const HOURS: Tier = Tier { list: "hours", step: HOUR, kept_for: i64::MAX };
pub const TIERS: [Tier; 3] = [SAMPLES, FIVE_MINUTES, HOURS];

#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    /// When it was sampled, or where the time that it stands for begins.
    pub at: Time,
    /// The keys are the nodes' names. A number that a node did not give is left out.
    pub nodes: BTreeMap<String, BTreeMap<Measure, f64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    DiskUsedBytes,
    DiskTotalBytes,
    /// This is the old generation's share of the heap.
    HeapPercent,
    CpuPercent,
    WritesPerSecond,
    SearchesPerSecond,
    WriteMillis,
    SearchMillis,
    FailuresPerSecond,
}

impl Measure {
    /// A disk or a heap is judged by its peak, and anything else by its mean.
    fn combine(self, values: &[f64]) -> f64 {
        match self {
            Self::DiskUsedBytes | Self::DiskTotalBytes | Self::HeapPercent => {
                values.iter().copied().fold(0.0, f64::max)
            }
            _ => rounded(values.iter().sum::<f64>() / values.len() as f64),
        }
    }
}

/// More digits would only take up room.
pub fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl Point {
    fn combine(at: Time, points: Vec<Self>) -> Self {
        let mut values: BTreeMap<(String, Measure), Vec<f64>> = BTreeMap::new();
        for (node, measures) in points.into_iter().flat_map(|point| point.nodes) {
            for (measure, value) in measures {
                values.entry((node.clone(), measure)).or_default().push(value);
            }
        }
        let mut combined = Self { at, nodes: BTreeMap::new() };
        for ((node, measure), values) in values {
            combined.nodes.entry(node).or_default().insert(measure, measure.combine(&values));
        }
        combined
    }
}

pub struct Series<'a> {
    pub store: &'a (dyn Store + 'static),
    pub cluster: &'a str,
}

impl Series<'_> {
    pub async fn add(&self, point: &Point) -> Result<()> {
        self.write(SAMPLES, point).await
    }

    /// Sums up the five minutes and the hour of the `previous` sample, if they are over by `now`.
    pub async fn sum_up(&self, previous: Option<Time>, now: Time) -> Result<()> {
        let Some(previous) = previous.map(Time::millis) else { return Ok(()) };
        for (finer, coarser) in [(SAMPLES, FIVE_MINUTES), (FIVE_MINUTES, HOURS)] {
            let start = previous - previous.rem_euclid(coarser.step);
            if now.millis() < start + coarser.step {
                break;
            }
            let points = self.read(finer, start, start + coarser.step - 1).await?;
            if !points.is_empty() {
                self.write(coarser, &Point::combine(Time::at(start), points)).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, tier: Tier, point: &Point) -> Result<()> {
        let parent = list_id(self.cluster, tier.list);
        let id = format!("{parent}/{}", point.at.millis());
        let record = Record {
            id,
            parent: Some(parent),
            created: micros(point.at.millis()),
            ..Record::new(json!(point))
        };
        self.store.create(Collection::History, &record).await.map(drop)
    }

    /// Returns the points of one tier, the oldest first.
    pub async fn read(&self, tier: Tier, first: i64, last: i64) -> Result<Vec<Point>> {
        let selection = select(self.cluster, tier.list, first.saturating_sub((tier.step - 1).max(0)), last);
        let mut cursor = self.store.select(selection.in_order(Order::OldestFirst));
        let mut points = Vec::new();
        while let Some(page) = cursor.next_page().await? {
            for record in page {
                points.push(record.parse_as()?);
            }
        }
        Ok(points)
    }

    /// Returns the finest points that are kept for the whole range, without being thousands.
    pub async fn read_range(&self, first: i64, last: i64, now: i64) -> Result<Vec<Point>> {
        let fits = |tier: Tier, longest: i64| last - first <= longest && now - first <= tier.kept_for;
        let tiers = if fits(SAMPLES, HOUR) {
            &TIERS[..1]
        } else if fits(FIVE_MINUTES, 2 * DAY) {
            &TIERS[..2]
        } else {
            &TIERS[..]
        };
        // The last hour and the last minutes have not been summed up yet, so finer points stand in for them.
        let mut points = Vec::new();
        let mut next = first;
        for tier in tiers.iter().rev() {
            if next <= last {
                points.extend(self.read(*tier, next, last).await?);
                next = points.last().map_or(next, |point| next.max(point.at.millis() + tier.step));
            }
        }
        Ok(points)
    }
}
