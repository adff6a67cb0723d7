//! AdamW, with the gradient clipped to a global norm.

use candle_core::{Device, Result, Tensor};

use super::ops::Update;
use super::{Ops, Parameter};
use crate::seed;

pub struct AdamW {
    weight_decay: f32,
    clip: f32,
    seed: u64,
    steps: i32,
    /// Each parameter's first and second moment.
    moments: Vec<[Tensor; 2]>,
}

impl AdamW {
    pub fn new(weight_decay: f32, clip: f32, seed: u64) -> Self {
        Self { weight_decay, clip, seed, steps: 0, moments: Vec::new() }
    }

    /// The parameters' values and moments, by name. With the number of steps, they are all its state.
    pub fn state<'a>(&self, parameters: impl Iterator<Item = &'a Parameter>) -> Vec<(String, Tensor)> {
        let named = |(index, (parameter, [mean, variance])): (usize, (&Parameter, &[Tensor; 2]))| {
            names(index).into_iter().zip([&parameter.value, mean, variance].map(Tensor::clone))
        };
        parameters.zip(&self.moments).enumerate().flat_map(named).collect()
    }

    /// Takes up what [`Self::state`] gave after so many `steps`.
    pub fn restore(
        &mut self,
        parameters: Vec<&mut Parameter>,
        steps: usize,
        load: impl Fn(&str, &Device) -> Result<Tensor>,
    ) -> Result<()> {
        (self.steps, self.moments) = (steps as i32, Vec::new());
        for (index, parameter) in parameters.into_iter().enumerate() {
            let moments = [parameter.value.zeros_like()?, parameter.value.zeros_like()?];
            // Copied into place, so that a tensor of another shape or type is refused.
            for (name, tensor) in names(index).iter().zip([&parameter.value].into_iter().chain(&moments)) {
                tensor.slice_set(&load(name, tensor.device())?, 0, 0)?;
            }
            parameter.changed();
            self.moments.push(moments);
        }
        Ok(())
    }

    /// Updates each parameter at its learning rate, and zeroes its gradient. Every call must
    /// give the same parameters in the same order.
    pub fn step(&mut self, ops: &dyn Ops, parameters: Vec<(&mut Parameter, f32)>) -> Result<()> {
        for (parameter, _) in &parameters[self.moments.len()..] {
            self.moments.push([parameter.value.zeros_like()?, parameter.value.zeros_like()?]);
        }
        self.steps += 1;
        let gradients: Vec<&Tensor> =
            parameters.iter().filter_map(|(parameter, _)| parameter.gradient.as_ref()).collect();
        let norm = ops.sum_of_squares(&gradients)?.sqrt()?;
        let gradient_scale = ((norm + 1e-6)?.recip()? * f64::from(self.clip))?.minimum(1f32)?;
        let step_seed = seed::derive(self.seed, "rounding", self.steps as u64);
        for (index, ((parameter, learning_rate), moments)) in parameters.into_iter().zip(&self.moments).enumerate() {
            // Gains and biases are not decayed.
            let decay = if parameter.value.rank() > 1 { self.weight_decay } else { 0.0 };
            let update = Update {
                gradient_scale: &gradient_scale,
                kept: 1.0 - learning_rate * decay,
                step_size: learning_rate / (1.0 - Update::BETAS[0].powi(self.steps)),
                variance_scale: 1.0 / (1.0 - Update::BETAS[1].powi(self.steps)),
                seed: step_seed.wrapping_add(index as u64),
            };
            ops.adamw(parameter, moments, &update)?;
        }
        Ok(())
    }
}

fn names(parameter: usize) -> [String; 3] {
    ["value", "mean", "variance"].map(|part| format!("{parameter}.{part}"))
}
