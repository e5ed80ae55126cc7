//! A range of time cut into slices, so that the cluster can sum up any number of events for a chart.

use serde_json::{Value, json};

use crate::time::TimeRange;

/// A chart is about a thousand pixels wide, and a mark is several.
const SLICES: i64 = 120;

#[derive(Clone, Copy)]
pub(super) struct Slices(pub TimeRange);

impl Slices {
    fn millis(self) -> i64 {
        (self.0.last.saturating_sub(self.0.first) / SLICES).max(0) + 1
    }

    /// Returns the number of the slice that a time falls in, as [`Self::histogram`] would cut them.
    pub fn number_of(self, time: i64) -> i64 {
        time.div_euclid(self.millis())
    }

    /// Returns an aggregation with a bucket for each slice in which `field` has a value.
    pub fn histogram(self, field: &str, inner: Value) -> Value {
        let interval = format!("{}ms", self.millis());
        json!({"date_histogram": {"field": field, "fixed_interval": interval, "min_doc_count": 1}, "aggs": inner})
    }
}
