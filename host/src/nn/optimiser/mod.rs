//! AdamW, with the gradient summed over the ranks and clipped to a global norm.

mod share;

use candle_core::{Result, Tensor};
use safetensors::SafeTensors;

use self::share::Share;
use super::ops::Update;
use super::{Ops, Parameter};
use crate::{ranks, seed};

pub struct AdamW {
    weight_decay: f32,
    clip: f32,
    seed: u64,
    steps: u32,
    /// One for each parameter.
    shares: Vec<Share>,
}

impl AdamW {
    pub fn new(weight_decay: f32, clip: f32, seed: u64) -> Self {
        Self { weight_decay, clip, seed, steps: 0, shares: Vec::new() }
    }

    /// This rank's share of the parameters' values and moments, named `PARAMETER.PART.FIRST_ROW`.
    /// With the other ranks' and the number of steps, they are all its state.
    pub fn state<'a>(&self, parameters: impl Iterator<Item = &'a Parameter>) -> Result<Vec<(String, Tensor)>> {
        let mut state = Vec::new();
        for (index, (parameter, share)) in parameters.zip(&self.shares).enumerate() {
            let name = |part| format!("{index}.{part}.{}", share.rows.start);
            state.extend(share.parts(parameter)?.into_iter().map(|(part, tensor)| (name(part), tensor)));
        }
        Ok(state)
    }

    /// Takes up what [`Self::state`] gave after so many `steps`, on any number of ranks.
    pub fn restore(&mut self, mut parameters: Vec<&mut Parameter>, steps: usize, saved: &[SafeTensors]) -> Result<()> {
        (self.steps, self.shares) = (steps as u32, Share::deal(parameters.iter().map(|parameter| &**parameter))?);
        for (name, rows) in saved.iter().flat_map(SafeTensors::iter) {
            if let [index, part, first] = name.split('.').collect::<Vec<_>>()[..] {
                let index: usize = index.parse()?;
                self.shares[index].restore(parameters[index], part, first.parse()?, &rows)?;
            }
        }
        parameters.iter_mut().for_each(|parameter| parameter.changed());
        Ok(())
    }

    /// Updates each parameter at its learning rate, and zeroes its gradient. Every call must
    /// give the same parameters in the same order.
    pub fn step(&mut self, ops: &dyn Ops, parameters: Vec<(&mut Parameter, f32)>) -> Result<()> {
        if self.shares.is_empty() {
            self.shares = Share::deal(parameters.iter().map(|(parameter, _)| &**parameter))?;
        }
        self.steps += 1;
        let gradients: Vec<&Tensor> =
            parameters.iter().filter_map(|(parameter, _)| parameter.gradient.as_ref()).collect();
        gradients.iter().try_for_each(|gradient| ranks::sum(gradient))?;
        let norm = ops.sum_of_squares(&gradients)?.sqrt()?;
        let gradient_scale = ((norm + 1e-6)?.recip()? * f64::from(self.clip))?.minimum(1f32)?;
        let step_seed = seed::derive(self.seed, "rounding", self.steps.into());
        let mut updated = Vec::new();
        for (index, ((parameter, learning_rate), share)) in parameters.into_iter().zip(&self.shares).enumerate() {
            // Gains and biases are not decayed.
            let decay = if parameter.value.rank() > 1 { self.weight_decay } else { 0.0 };
            let update = |steps: u32| Update {
                gradient_scale: &gradient_scale,
                kept: 1.0 - learning_rate * decay,
                step_size: learning_rate / (1.0 - Update::BETAS[0].powi(steps as i32)),
                variance_scale: 1.0 / (1.0 - Update::BETAS[1].powi(steps as i32)),
                seed: step_seed.wrapping_add(index as u64),
            };
            match share.owner {
                Some(owner) => {
                    share.update_whole(ops, parameter, &update(self.steps))?;
                    updated.push((owner, parameter));
                }
                None => share.update_touched(ops, parameter, update)?,
            }
        }
        // Only now, so that the ranks have made their updates at the same time.
        updated.into_iter().try_for_each(|(owner, parameter)| ranks::broadcast(owner, &parameter.value))
    }
}
