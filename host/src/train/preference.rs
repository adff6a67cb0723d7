//! Stage 2: regularised preference optimisation (RPO) against a frozen reference.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Objective;
use crate::model::{Example, Model, micro_batches};
use crate::records::{Records, Spool};
use crate::terminal::Progress;
use crate::{ranks, seed};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rpo {
    /// How sharply a margin over the reference is rewarded.
    pub beta: f32,
    /// The weight of the positive's own likelihood.
    pub alpha: f32,
}

/// Each of an example's negatives makes a pair with each of its positives, and the loss is the positives' mean.
pub struct Preference {
    examples: Records<Example>,
    /// The reference's log-probabilities. It never changes, so these stand in for a second model.
    /// The loss reads only their differences within an example, from which the softmax's
    /// normaliser cancels, so they agree with the policy's whichever rows either was sampled with.
    reference: Records<Vec<f32>>,
    rpo: Rpo,
}

impl Preference {
    /// The reference's scores go to a scratch file in `folder`.
    pub fn new(
        reference: &mut Model,
        examples: Records<Example>,
        rpo: Rpo,
        softmax_rows: usize,
        folder: &Path,
    ) -> Result<Self> {
        const PIECE: usize = 512;
        let (progress, mut spool) = (Progress::new("score the reference", examples.len()), Spool::scratch(folder)?);
        let score = |piece| {
            let (examples, mut scores) = (examples.pick(piece)?, Vec::new());
            reference.sample_for(&examples, softmax_rows, &mut seed::generator(0, "reference", 0))?;
            for run in micro_batches(&examples, reference.tokens_at_once, |example| reference.tokens_in(example)) {
                let mut log_probs = reference.score(run, false)?.log_probs()?.into_iter();
                scores.extend(run.iter().map(|example| log_probs.by_ref().take(example.identifiers.len()).collect()));
                progress.advance_together(run.len());
            }
            Ok(scores)
        };
        ranks::share_out(examples.len(), PIECE, score, |scores| spool.extend(scores))?;
        reference.freeze();
        Ok(Self { examples, reference: spool.finish()?, rpo })
    }
}

impl Objective for Preference {
    fn examples(&self) -> &Records<Example> {
        &self.examples
    }

    fn terms(&self, example: &Example) -> usize {
        example.negatives
    }

    fn backward(&self, model: &Model, indices: &[usize], examples: &[Example], weight: f32) -> Result<f32> {
        let scored = model.score(examples, false)?;
        let policy = scored.log_probs()?;
        let (mut total, mut d_scores, mut start) = (0.0, vec![0.0; policy.len()], 0);
        for (&index, Example { identifiers, negatives, .. }) in indices.iter().zip(examples) {
            let (reference, positives) = (self.reference.get(index)?, identifiers.len() - negatives);
            for (positive, &identifier) in identifiers[..positives].iter().enumerate() {
                let places = || [positive].into_iter().chain(positives..identifiers.len());
                let (ours, theirs): (Vec<_>, Vec<_>) = places().map(|at| (policy[start + at], reference[at])).unzip();
                let (loss, gradient) = rpo_loss(&ours, &theirs, model.head.length(identifier), self.rpo);
                total += loss / positives as f32;
                places().zip(gradient).for_each(|(at, each)| d_scores[start + at] += weight * each / positives as f32);
            }
            start += identifiers.len();
        }
        scored.backward(&d_scores)?;
        Ok(total)
    }
}

/// The loss of one query's pairs, summed, and its gradient for each log-probability. With
/// `r(d) = log P(d|q) − log P_ref(d|q)`, a pair costs
/// `−log σ(β (r(p) − r(n))) − α log P(p|q) / length`.
pub fn rpo_loss(policy: &[f32], reference: &[f32], length: usize, Rpo { beta, alpha }: Rpo) -> (f32, Vec<f32>) {
    let reward = |at: usize| policy[at] - reference[at];
    let (mut loss, mut gradient) = (0.0, vec![0.0; policy.len()]);
    for negative in 1..policy.len() {
        let margin = beta * (reward(0) - reward(negative));
        // Softplus, in the form that cannot overflow.
        loss += (-margin).max(0.0) + (-margin.abs()).exp().ln_1p() - alpha * policy[0] / length as f32;
        gradient[negative] = beta / (1.0 + margin.exp());
        gradient[0] -= gradient[negative] + alpha / length as f32;
    }
    (loss, gradient)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_matches_worked_values() {
        // Rewards are 1, −1 and 3, so the margins are 1 and −1. Softplus gives 0.313262 and
        // 1.313262, and each pair adds 0.25 × 2 / 4. σ(−1) is 0.268941.
        let (loss, gradient) = rpo_loss(&[-2.0, -5.0, -1.0], &[-3.0, -4.0, -4.0], 4, Rpo { beta: 0.5, alpha: 0.25 });
        for (actual, expected) in [loss].into_iter().chain(gradient).zip([1.876_523, -0.625, 0.134_471, 0.365_529]) {
            assert!((actual - expected).abs() < 1e-5, "{actual} is not {expected}");
        }
    }

    #[test]
    fn a_huge_margin_stays_finite() {
        let rpo = Rpo { beta: 1.0, alpha: 0.0 };
        assert_eq!(rpo_loss(&[-500.0, 0.0], &[0.0, 0.0], 1, rpo), (500.0, vec![-1.0, 1.0]));
        assert_eq!(rpo_loss(&[0.0, -500.0], &[0.0, 0.0], 1, rpo), (0.0, vec![0.0, 0.0]));
    }
}
