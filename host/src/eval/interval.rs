//! How far a mean could move with another draw of test queries.

use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::seed;

/// A mean, with its 95% percentile bootstrap interval.
#[derive(Clone, Copy, Serialize)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn of(values: &[f64]) -> Self {
        const RESAMPLES: usize = 2000;
        let (mut random, count) = (seed::generator(0, "bootstrap", 0), values.len() as f64);
        let resample = |_| values.iter().filter_map(|_| values.choose(&mut random)).sum::<f64>() / count;
        let mut means: Vec<f64> = (0..RESAMPLES).map(resample).collect();
        means.sort_by(f64::total_cmp);
        Self {
            mean: values.iter().sum::<f64>() / count,
            low: means[RESAMPLES / 40],
            high: means[RESAMPLES - 1 - RESAMPLES / 40],
        }
    }
}

#[test]
fn a_fair_coin_has_its_textbook_interval() {
    // 1.96 × 0.5 / √400 is 0.049.
    let Interval { mean, low, high } = Interval::of(&[0.0, 1.0].repeat(200));
    assert!(mean == 0.5 && (low - 0.451).abs() < 0.005 && (high - 0.549).abs() < 0.005, "{low} to {high}");
}
