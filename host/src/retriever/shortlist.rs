//! The first step of a search with atomic identifiers: a cheap pass over all the units picks those
//! that are worth scoring exactly.

use std::collections::HashSet;

use multiversion::multiversion;
use rayon::prelude::*;

use super::mix::Mix;
use crate::best::best;
use crate::model::{Encoding, Index};
use crate::nn::math;
use crate::plugin::View;

/// All that is known of a query, or of a part of one, before any unit is looked at.
pub struct Probe<'a> {
    pub readings: Vec<Reading<'a>>,
    /// What BM25 looks for.
    pub words: &'a str,
    pub mix: Mix,
    /// What each document loses: ∞ if it is hidden.
    pub penalties: Vec<f32>,
}

/// What one model makes of the query.
pub struct Reading<'a> {
    pub index: &'a Index,
    pub encoding: &'a Encoding,
    pub weight: f32,
}

pub struct Shortlist {
    /// In order. Hidden ones are among them only if every unit is.
    pub units: Vec<usize>,
    /// For each reading, the log-sum-exp of the other units' rough logits.
    unlisted: Vec<f32>,
}

impl Probe<'_> {
    /// What each unit gains from the guide, less its document's penalty.
    pub fn bonuses(&self, View { corpus, lexicon }: &View) -> Vec<f32> {
        let mut bonuses = lexicon.scores(if self.mix.guide > 0.0 { self.words } else { "" });
        for (bonus, &document) in bonuses.iter_mut().zip(corpus.document_numbers()) {
            *bonus = self.mix.guide * *bonus - self.penalties[document as usize];
        }
        bonuses
    }
}

impl Shortlist {
    /// At least `size` units, and enough for `k` hits, each from another group. With a `size` of 0, or in a
    /// corpus so small that the cheap pass would save little, every unit.
    pub fn new(view: &View, probe: &Probe, size: usize, k: usize, group_of: impl Fn(usize) -> usize) -> Self {
        const UNITS_FOR_A_HIT: usize = 8;
        const GROUPS_FOR_A_HIT: usize = 4;
        const LEAST_SAVING: usize = 16;
        let mut count = size.max(k.saturating_mul(UNITS_FOR_A_HIT));
        if size == 0 || count >= view.corpus.unit_count() / LEAST_SAVING {
            let unlisted = vec![f32::MIN; probe.readings.len()];
            return Self { units: (0..view.corpus.unit_count()).collect(), unlisted };
        }
        let rough = |reading: &Reading| reading.index.table.rough_logits(&reading.encoding.vector);
        let (mut scores, logits): (_, Vec<_>) =
            rayon::join(|| probe.bonuses(view), || probe.readings.par_iter().map(rough).collect());
        for (reading, logits) in probe.readings.iter().zip(&logits) {
            let mut opening = (u32::MAX, 0.0);
            for ((score, &logit), &document) in scores.iter_mut().zip(logits).zip(view.corpus.document_numbers()) {
                opening = if opening.0 == document { opening } else { (document, logit) };
                *score += reading.weight * (logit + probe.mix.opening * opening.1);
            }
        }
        let mut units = loop {
            let units: Vec<usize> = best(scores.iter().copied().enumerate(), count).iter().map(|best| best.0).collect();
            let groups: HashSet<usize> = units.iter().map(|&unit| group_of(unit)).collect();
            if units.len() < count || groups.len() >= GROUPS_FOR_A_HIT * k {
                break units;
            }
            count *= 4;
        };
        units.sort_unstable();
        let of_the_rest = |mut logits: Vec<f32>| {
            units.iter().for_each(|&unit| logits[unit] = f32::MIN);
            log_sum_exp(&mut logits)
        };
        Self { unlisted: logits.into_par_iter().map(of_the_rest).collect(), units }
    }

    /// The log-sum-exp of all units' logits for the probe's `reading`, given those of the listed ones.
    pub fn normaliser(&self, reading: usize, logits: &[f32]) -> f32 {
        log_sum_exp(&mut [logits, &[self.unlisted[reading]]].concat())
    }
}

/// Overwrites `logits`.
#[multiversion(targets = "simd")]
fn log_sum_exp(logits: &mut [f32]) -> f32 {
    math::softmax(logits)
}
