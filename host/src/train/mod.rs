//! How does the model learn? Its losses share one loop.

mod contrastive;
mod preference;
mod rows;
mod snapshot;
mod supervised;

use std::path::Path;

use anyhow::{Result, ensure};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

pub use contrastive::Contrastive;
pub use preference::{Preference, Rpo, rpo_loss};
pub use rows::NewRows;
pub use supervised::Supervised;

use self::snapshot::Snapshots;
use crate::model::{Atomic, Example, Model, micro_batches};
use crate::nn::AdamW;
use crate::records::Records;
use crate::terminal::{Progress, note};
use crate::{ranks, seed};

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
    /// With more atomic identifiers than this, a step's softmax is over its targets and this many others.
    pub softmax_rows: usize,
    /// Between checkpoints. It changes no result, so it is no part of a stage's key.
    #[serde(default, skip_serializing)]
    pub checkpoint_seconds: Option<f32>,
}

impl Schedule {
    const SMALLEST_BATCH: usize = 16;

    pub fn steps(&self, examples: usize) -> usize {
        self.epochs * examples.div_ceil(self.batch_size(examples))
    }

    fn batch_size(&self, examples: usize) -> usize {
        (examples * self.epochs / self.min_steps.max(1)).max(Self::SMALLEST_BATCH).min(self.batch)
    }

    /// This schedule, with smaller batches and then more epochs until `examples` take `steps` steps.
    pub fn lasting(&self, steps: usize, examples: usize) -> Self {
        let epochs = (steps * Self::SMALLEST_BATCH.min(self.batch)).div_ceil(examples).max(self.epochs);
        Self { epochs, min_steps: self.min_steps.max(steps), ..self.clone() }
    }
}

pub trait Objective {
    fn examples(&self) -> &Records<Example>;

    /// How many terms the example adds to the batch's mean loss.
    fn terms(&self, example: &Example) -> usize;

    /// Adds `weight` times the gradient of the summed loss of `examples`, which have these
    /// `indices`, and returns that sum.
    fn backward(&self, model: &Model, indices: &[usize], examples: &[Example], weight: f32) -> Result<f32>;
}

/// Trains, and returns each step's loss. A step's batch depends only on the seed and its number,
/// so going on from a checkpoint in the folder `checkpoints` gives the same result, and other
/// numbers of ranks give it within rounding.
pub fn train(
    model: &mut Model,
    objective: &dyn Objective,
    schedule: &Schedule,
    seed: u64,
    label: &str,
    checkpoints: &Path,
) -> Result<Vec<f32>> {
    let count = objective.examples().len();
    let (batch_size, steps) = (schedule.batch_size(count), schedule.steps(count));
    let steps_an_epoch = steps / schedule.epochs;
    let warmup = (schedule.warmup * steps as f32).ceil();
    let sample = |model: &mut Model, examples: &[Example], step: usize| {
        let mut random = seed::generator(seed, &format!("{label} softmax"), step as u64);
        model.sample_for(examples, schedule.softmax_rows, &mut random)
    };
    // From the start, so that a sampled table never gets a gradient of its own size.
    sample(model, &[], 0)?;
    let mut optimiser = AdamW::new(schedule.weight_decay, schedule.clip, seed);
    let mut snapshots = Snapshots::new(checkpoints, schedule.checkpoint_seconds, model);
    let mut losses = snapshots.resume(model, &mut optimiser)?;
    if !losses.is_empty() {
        note(format!("{label} goes on from its checkpoint, at step {} of {steps}", losses.len()));
    }
    let (ops, progress) = (model.transformer.backend.ops, Progress::new(label, steps.saturating_sub(losses.len())));

    model.trainable().try_for_each(|parameter| parameter.unfreeze())?;
    for epoch in losses.len() / steps_an_epoch..schedule.epochs {
        let mut order: Vec<usize> = (0..count).collect();
        order.shuffle(&mut seed::generator(seed, label, epoch as u64));
        for batch in order.chunks(batch_size).skip(losses.len() % steps_an_epoch) {
            let (step, examples) = (losses.len() as f32, objective.examples().pick(batch.iter().copied())?);
            sample(model, &examples, losses.len())?;
            let loss = ranks::total(accumulate(model, objective, batch, &examples)?)?;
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
            snapshots.save_if_due(model, &optimiser, &losses)?;
        }
    }
    model.freeze();
    Ok(losses)
}

/// Adds the gradient of this rank's part of a batch's mean loss, a few examples at a time, and returns that part.
pub fn accumulate(model: &Model, objective: &dyn Objective, indices: &[usize], examples: &[Example]) -> Result<f32> {
    let weight = (examples.iter().map(|example| objective.terms(example)).sum::<usize>() as f32).recip();
    let own = ranks::share(0..examples.len());
    let (mut loss, mut start) = (0.0, own.start);
    for run in micro_batches(&examples[own], model.tokens_at_once, |example| model.tokens_in(example)) {
        loss += weight * objective.backward(model, &indices[start..][..run.len()], run, weight)?;
        start += run.len();
    }
    Ok(loss)
}
