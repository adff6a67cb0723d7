//! A training stage's losses, laid out as a plot.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::files::read_json;
use crate::pipeline::LOSSES;

pub const WIDTH: f64 = 380.0;
pub const HEIGHT: f64 = 180.0;
const MOST_POINTS: usize = 120;

/// Coordinates are SVG's: `y` grows downwards.
#[derive(Serialize)]
pub struct Curve {
    name: &'static str,
    caption: String,
    steps: usize,
    points: Vec<(f64, f64)>,
    ticks: Vec<(f64, String)>,
}

/// A curve for each stage that trained.
pub fn of_stages(stage: impl Fn(&str) -> Option<PathBuf>) -> Result<Vec<Curve>> {
    let mut curves = Vec::new();
    for (stored, name) in [("supervised", "Stage 1, supervised"), ("preference", "Stage 2, preference")] {
        if let Some(folder) = stage(stored) {
            curves.push(Curve::new(name, &read_json::<Vec<f64>>(&folder.join(LOSSES))?));
        }
    }
    Ok(curves)
}

impl Curve {
    fn new(name: &'static str, losses: &[f64]) -> Self {
        let (steps, window) = (losses.len(), losses.len().div_ceil(MOST_POINTS));
        let means: Vec<f64> =
            losses.chunks(window).map(|run| run.iter().sum::<f64>().abs() / run.len() as f64).collect();
        let caption = if window > 1 { format!("in means of {window} steps") } else { "at each step".into() };

        let highest = means.iter().copied().fold(0.001, f64::max);
        let gap = round_up(highest / 5.0);
        let (gaps, places) = ((highest / gap).ceil(), (-gap.log10()).ceil().max(0.0) as usize);
        let y = |loss: f64| HEIGHT * (1.0 - loss / (gaps * gap));
        let x = |point: usize| WIDTH * steps.min(point * window) as f64 / steps as f64;
        let ticks = (0..=gaps as u32).map(|tick| f64::from(tick) * gap);
        Self {
            name,
            caption,
            steps,
            points: (1..).zip(means).map(|(point, loss)| (x(point), y(loss))).collect(),
            ticks: ticks.map(|loss| (y(loss).round(), format!("{loss:.places$}"))).collect(),
        }
    }
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&round| round >= value).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(losses: &[f64], labels: &[&str], points: usize) {
        let curve = Curve::new("", losses);
        assert_eq!(curve.ticks.iter().map(|(_, label)| label).collect::<Vec<_>>(), labels);
        assert_eq!((curve.points.len(), curve.points[points - 1].0), (points, WIDTH));
        assert!(curve.points.iter().all(|(_, y)| (0.0..=HEIGHT).contains(y)));
    }

    #[test]
    fn a_curve_fits_its_plot_under_round_ticks() {
        check(&[7.3, 2.0, 0.4], &["0", "2", "4", "6", "8"], 3);
        check(&[0.13], &["0.00", "0.05", "0.10", "0.15"], 1);
        check(&[31.0; 1001], &["0", "10", "20", "30", "40"], 112);
    }
}
