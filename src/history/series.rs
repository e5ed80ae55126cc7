//! A few numbers for each node and for the busiest streams over time. They are thinned with age, from every sample to one an hour.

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

/// The finest comes first.
pub type Tiers = [Tier; 3];

pub const OF_NODES: Tiers = tiers(["samples", "five-minutes", "hours"]);
pub const OF_STREAMS: Tiers = tiers(["stream-samples", "stream-five-minutes", "stream-hours"]);
/// A point has this many streams at most, which keeps a month of them below 100 MB.
const MOST_STREAMS: usize = 150;

const fn tiers([samples, five_minutes, hours]: [&'static str; 3]) -> Tiers {
    [
        Tier { list: samples, step: 0, kept_for: 6 * HOUR },
        Tier { list: five_minutes, step: 5 * MINUTE, kept_for: 7 * DAY },
        Tier { list: hours, step: HOUR, kept_for: i64::MAX },
    ]
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    /// When it was sampled, or where the time that it stands for begins.
    pub at: Time,
    /// The keys are the names of nodes, or of streams. A number that is not known is left out.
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
    /// These documents reached a pipeline that only this stream uses.
    ArrivedPerSecond,
    StoredPerSecond,
    /// These are the documents as of the last refresh, which is what a search can find.
    VisibleDocuments,
    /// This is the age of the newest document that a search found.
    LagSeconds,
}

impl Measure {
    /// A level is judged by its peak, and a rate by its mean.
    fn combine(self, values: &[f64]) -> f64 {
        match self {
            Self::DiskUsedBytes
            | Self::DiskTotalBytes
            | Self::HeapPercent
            | Self::VisibleDocuments
            | Self::LagSeconds => values.iter().copied().fold(0.0, f64::max),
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
        combined.keep_the_busiest_streams();
        combined
    }

    /// This leaves the point of the nodes as it is.
    pub fn keep_the_busiest_streams(&mut self) {
        let mut ranked = Vec::new();
        for (name, measures) in
            self.nodes.iter().filter(|(_, measures)| measures.contains_key(&Measure::VisibleDocuments))
        {
            let value = |measure| measures.get(&measure).copied().unwrap_or(0.0);
            ranked.push((
                value(Measure::StoredPerSecond) + value(Measure::SearchesPerSecond),
                value(Measure::VisibleDocuments),
                name.clone(),
            ));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
        for (.., name) in ranked.iter().skip(MOST_STREAMS) {
            self.nodes.remove(name);
        }
    }
}

pub struct Series<'a> {
    pub store: &'a (dyn Store + 'static),
    pub cluster: &'a str,
    pub tiers: Tiers,
}

impl Series<'_> {
    pub async fn add(&self, point: &Point) -> Result<()> {
        self.write(self.tiers[0], point).await
    }

    /// Sums up the five minutes and the hour of the `previous` sample, if they are over by `now`.
    pub async fn sum_up(&self, previous: Option<Time>, now: Time) -> Result<()> {
        let Some(previous) = previous.map(Time::millis) else { return Ok(()) };
        let [samples, five_minutes, hours] = self.tiers;
        for (finer, coarser) in [(samples, five_minutes), (five_minutes, hours)] {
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
        let tiers = if fits(self.tiers[0], HOUR) {
            &self.tiers[..1]
        } else if fits(self.tiers[1], 2 * DAY) {
            &self.tiers[..2]
        } else {
            &self.tiers[..]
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
