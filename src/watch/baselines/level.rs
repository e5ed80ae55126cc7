//! The usual value of a measure.

use serde::{Deserialize, Serialize};

const FEWEST_VALUES: usize = 3;
const MOST_VALUES: usize = 7;

/// These are the last values that were not part of a deviation.
#[derive(Default, Serialize, Deserialize)]
pub struct Level(Vec<f32>);

impl Level {
    /// This is their median, which the first samples of a fault do not move.
    pub fn usual(&self) -> Option<f64> {
        let mut values = self.0.clone();
        values.sort_by(f32::total_cmp);
        values.get(values.len() / 2).filter(|_| values.len() >= FEWEST_VALUES).map(|value| f64::from(*value))
    }

    pub fn learn(&mut self, value: f64) {
        self.0.push(value as f32);
        self.0.drain(..self.0.len().saturating_sub(MOST_VALUES));
    }

    pub fn is_zero(&self) -> bool {
        self.0.iter().all(|value| *value == 0.0)
    }
}
