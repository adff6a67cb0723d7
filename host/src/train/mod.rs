//! How does the model learn? Two losses share one loop.

mod preference;
mod supervised;

use anyhow::{Result, ensure};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

pub use preference::{Preference, Rpo, rpo_loss};
pub use supervised::Supervised;

use crate::model::{Atomic, Example, Model, micro_batches};
use crate::nn::AdamW;
use crate::seed;
use crate::terminal::Progress;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub epochs: usize,
    /// Examples in a step.
    pub batch: usize,
    /// A small corpus gets smaller batches, so that it still takes this many steps.
    pub min_steps: usize,
    pub learning_rate: f32,
    /// For the rows of atomic identifiers.
    pub row_learning_rate: f32,
    /// The share of the steps over which the rates rise. They then fall linearly.
    pub warmup: f32,
    pub weight_decay: f32,
    pub clip: f32,
}

pub trait Objective {
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn example(&self, index: usize) -> &Example;

    /// How many terms the example adds to the batch's mean loss.
    fn terms(&self, index: usize) -> usize;

    /// Adds `weight` times the gradient of these examples' summed loss, and returns that sum.
    fn backward(&self, model: &Model, indices: &[usize], weight: f32) -> Result<f32>;
}

/// Trains, and returns each step's loss. A step's batch depends only on the seed and its number.
pub fn train(
    model: &mut Model,
    objective: &dyn Objective,
    schedule: &Schedule,
    seed: u64,
    label: &str,
) -> Result<Vec<f32>> {
    const SMALLEST_BATCH: usize = 16;
    let affordable = objective.len() * schedule.epochs / schedule.min_steps.max(1);
    let batch_size = affordable.max(SMALLEST_BATCH).min(schedule.batch);
    let steps = schedule.epochs * objective.len().div_ceil(batch_size);
    let warmup = (schedule.warmup * steps as f32).ceil();
    let mut optimiser = AdamW::new(schedule.weight_decay, schedule.clip, seed);
    let (ops, progress) = (model.transformer.backend.ops, Progress::new(label, steps));
    let mut losses = Vec::with_capacity(steps);

    model.trainable().try_for_each(|parameter| parameter.unfreeze())?;
    for epoch in 0..schedule.epochs {
        let mut order: Vec<usize> = (0..objective.len()).collect();
        order.shuffle(&mut seed::generator(seed, label, epoch as u64));
        for batch in order.chunks(batch_size) {
            let step = losses.len() as f32;
            let loss = accumulate(model, objective, batch)?;
            ensure!(loss.is_finite(), "{label} diverged at step {step}: the loss is {loss}; lower its learning rate");

            let share =
                if step < warmup { (step + 1.0) / warmup } else { (steps as f32 - step) / (steps as f32 - warmup) };
            let rated = model.trainable().map(|parameter| {
                let is_rows = parameter.parts[0].0 == Atomic::ROWS;
                (parameter, share * if is_rows { schedule.row_learning_rate } else { schedule.learning_rate })
            });
            optimiser.step(ops, rated.collect())?;

            losses.push(loss);
            progress.show(format!("loss {loss:.3}"));
            progress.advance(1);
        }
    }
    model.trainable().for_each(|parameter| parameter.gradient = None);
    Ok(losses)
}

/// Adds the gradient of the batch's mean loss, a few examples at a time, and returns that loss.
pub fn accumulate(model: &Model, objective: &dyn Objective, batch: &[usize]) -> Result<f32> {
    let weight = (batch.iter().map(|&index| objective.terms(index)).sum::<usize>() as f32).recip();
    let runs = micro_batches(batch, model.tokens_at_once, |&index| model.tokens_in(objective.example(index)));
    runs.into_iter().map(|indices| Ok(weight * objective.backward(model, indices, weight)?)).sum()
}
