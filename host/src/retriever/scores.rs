//! The second step of a search with atomic identifiers: the exact score of each unit on the shortlist.

use anyhow::Result;

use super::shortlist::{Probe, Shortlist};
use crate::plugin::View;

/// A hidden unit's is −∞.
pub fn scores(View { corpus, lexicon }: &View, probe: &Probe, shortlist: &Shortlist) -> Result<Vec<f32>> {
    let units = &shortlist.units;
    let mut scores: Vec<f32> = units.iter().map(|&unit| -probe.penalties[corpus.document_of(unit).number]).collect();
    let mut add = |weight: f32, terms: Vec<f32>| {
        scores.iter_mut().zip(terms).for_each(|(score, term)| *score += weight * term);
    };
    if probe.guide > 0.0 {
        add(probe.guide, lexicon.scores_of(&probe.words, units));
    }
    for (at, reading) in probe.readings.iter().enumerate() {
        add(reading.weight, shortlist.log_probs(at, reading.table.logits(&reading.vector, units)?));
    }
    Ok(scores)
}
