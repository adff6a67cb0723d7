//! Stage 2: regularised preference optimisation (RPO) against a frozen reference.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Objective;
use crate::model::{Example, Model, micro_batches};
use crate::terminal::Progress;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rpo {
    /// How sharply a margin over the reference is rewarded.
    pub beta: f32,
    /// The weight of the positive's own likelihood.
    pub alpha: f32,
}

/// An example's first identifier is its positive, and each of the others makes one pair with it.
pub struct Preference {
    examples: Vec<Example>,
    /// The reference's log-probabilities. It never changes, so these stand in for a second model.
    reference: Vec<Vec<f32>>,
    rpo: Rpo,
}

impl Preference {
    pub fn new(reference: &Model, examples: Vec<Example>, rpo: Rpo) -> Result<Self> {
        let progress = Progress::new("score the reference", examples.len());
        let mut scores = Vec::with_capacity(examples.len());
        for run in micro_batches(&examples, reference.tokens_at_once, |example| reference.tokens_in(example)) {
            let mut log_probs = reference.score(&run.iter().collect::<Vec<_>>(), false)?.log_probs()?.into_iter();
            scores.extend(run.iter().map(|example| log_probs.by_ref().take(example.identifiers.len()).collect()));
            progress.advance(run.len());
        }
        Ok(Self { examples, reference: scores, rpo })
    }
}

impl Objective for Preference {
    fn len(&self) -> usize {
        self.examples.len()
    }

    fn example(&self, index: usize) -> &Example {
        &self.examples[index]
    }

    fn terms(&self, index: usize) -> usize {
        self.examples[index].identifiers.len() - 1
    }

    fn backward(&self, model: &Model, indices: &[usize], weight: f32) -> Result<f32> {
        let scored = model.score(&indices.iter().map(|&index| self.example(index)).collect::<Vec<_>>(), false)?;
        let policy = scored.log_probs()?;
        let (mut total, mut d_scores) = (0.0, Vec::with_capacity(policy.len()));
        for &index in indices {
            let reference = &self.reference[index];
            let length = model.head.length(self.examples[index].identifiers[0]);
            let (loss, gradient) = rpo_loss(&policy[d_scores.len()..][..reference.len()], reference, length, self.rpo);
            total += loss;
            d_scores.extend(gradient.into_iter().map(|gradient| weight * gradient));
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
