//! The second step of a search with atomic identifiers: the exact score of each unit on the shortlist.

use anyhow::Result;
use rayon::prelude::*;

use super::shortlist::{Probe, Reading, Shortlist};
use crate::best::best;
use crate::lexicon::Wording;
use crate::plugin::View;

/// A hidden unit's is −∞.
pub fn scores(view @ View { corpus, lexicon }: &View, probe: &Probe, shortlist: &Shortlist) -> Result<Vec<f32>> {
    let (units, mix) = (&shortlist.units, probe.mix);
    let mut scores: Vec<f32> = units.iter().map(|&unit| -probe.penalties[corpus.document_of(unit).number]).collect();
    let mut add = |weight: f32, terms: Vec<f32>| {
        scores.iter_mut().zip(terms).for_each(|(score, term)| *score += weight * term);
    };
    if mix.guide > 0.0 {
        add(mix.guide, lexicon.scores_of(probe.words, units));
    }
    let openings = units.iter().filter(|_| mix.opening > 0.0).map(|&unit| corpus.document_of(unit).units().start);
    let openings: Vec<usize> = openings.collect();
    for (at, Reading { index, encoding, weight }) in probe.readings.iter().enumerate() {
        let logits = index.table.logits(&encoding.vector, units)?;
        let normaliser = shortlist.normaliser(at, &logits);
        let log_probs = |logits: Vec<f32>| logits.into_iter().map(|logit| logit - normaliser).collect();
        add(*weight, log_probs(logits));
        add(weight * mix.opening, log_probs(index.table.logits(&encoding.vector, &openings)?));
    }
    if mix.tokens > 0.0 || mix.wording > 0.0 {
        read_closely(view, probe, units, &mut scores)?;
    }
    Ok(scores)
}

/// Compares the query with the leading units word by word. Each gains what it has over the worst of
/// them, so none falls below a unit that was not read.
fn read_closely(View { corpus, lexicon }: &View, probe: &Probe, units: &[usize], scores: &mut [f32]) -> Result<()> {
    const LEADERS: usize = 16;
    /// A cosine as a logit, at the default `model.scale`.
    const SCALE: f32 = 50.0;
    let (leaders, wording) = (best(scores.iter().copied().enumerate(), LEADERS), Wording::new(lexicon, probe.words));
    let tokens =
        probe.readings.iter().rev().find_map(|read| read.index.tokens.as_ref().zip(read.encoding.tokens.as_ref()));
    let evidence = |&(at, _): &(usize, f32)| {
        let unit = units[at];
        let cosine = tokens.map_or(Ok(0.0), |(tokens, query)| tokens.cosine(query, unit))?;
        let closeness = wording.closeness(corpus.document_of(unit).title(), corpus.text(unit));
        Ok(probe.mix.tokens * SCALE * cosine + probe.mix.wording * closeness)
    };
    let evidence: Vec<f32> = leaders.par_iter().map(evidence).collect::<Result<_>>()?;
    let least = evidence.iter().copied().fold(f32::INFINITY, f32::min);
    leaders.iter().zip(evidence).for_each(|(&(at, _), evidence)| scores[at] += evidence - least);
    Ok(())
}
