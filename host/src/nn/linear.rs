//! A linear layer, with an optional low-rank adapter.

use anyhow::Result;
use candle_core::Tensor;
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Ops, Parameter};
use crate::seed;

/// Low-rank adapters on every matrix of every layer, trained in place of the weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lora {
    pub rank: usize,
    /// An adapter's output is multiplied by `alpha / rank`.
    pub alpha: f64,
}

pub struct Linear {
    /// (outputs, inputs). Projections of one input, such as query, key and value, are stacked.
    weight: Parameter,
    bias: Option<Parameter>,
    adapter: Option<Adapter>,
}

struct Adapter {
    down: Parameter,
    up: Parameter,
    scale: f64,
}

impl Linear {
    /// Stacks `modules`, given by name and outputs.
    pub fn load(checkpoint: &Checkpoint, modules: &[(String, usize)], inputs: usize, biased: bool) -> Result<Self> {
        let parts = |tensor: &str| modules.iter().map(|(module, rows)| (format!("{module}.{tensor}"), *rows)).collect();
        Ok(Self {
            weight: checkpoint.stack(parts("weight"), Some(inputs))?,
            bias: biased.then(|| checkpoint.stack(parts("bias"), None)).transpose()?,
            adapter: None,
        })
    }

    /// Adds the checkpoint's adapter, or else a new one that changes nothing yet.
    pub fn adapt(&mut self, checkpoint: &Checkpoint, lora: Lora, seed: u64) -> Result<()> {
        let ((outputs, inputs), device) = (self.weight.value.dims2()?, self.weight.value.device());
        let module = self.weight.parts[0].0.trim_end_matches(".weight");
        let matrix = |name: String, shape: (usize, usize), bound: f32| -> Result<Parameter> {
            let value = if checkpoint.has(&name) {
                checkpoint.tensor(&name)?.reshape(shape)?
            } else {
                let mut random = seed::generator(seed, &name, 0);
                Tensor::from_iter((0..shape.0 * shape.1).map(|_| random.random_range(-bound..=bound)), device)?
                    .reshape(shape)?
            };
            Ok(Parameter::new(&name, value))
        };
        self.adapter = Some(Adapter {
            down: matrix(format!("{module}.lora_A"), (lora.rank, inputs), (inputs as f32).sqrt().recip())?,
            up: matrix(format!("{module}.lora_B"), (outputs, lora.rank), 0.0)?,
            scale: lora.alpha / lora.rank as f64,
        });
        Ok(())
    }

    pub fn forward(&self, ops: &dyn Ops, x: &Tensor, residual: Option<&Tensor>) -> candle_core::Result<Tensor> {
        let y = ops.linear(x, &self.weight, self.bias.as_ref(), residual)?;
        let Some(adapter) = &self.adapter else { return Ok(y) };
        ops.linear(&adapter.narrowed(ops, x)?, &adapter.up, None, Some(&y))
    }

    /// The gradient of `x`, plus `residual`.
    pub fn backward(
        &self,
        ops: &dyn Ops,
        x: &Tensor,
        dy: &Tensor,
        residual: Option<&Tensor>,
    ) -> candle_core::Result<Tensor> {
        let dx = ops.linear_backward(x, &self.weight, self.bias.as_ref(), dy, residual)?;
        let Some(adapter) = &self.adapter else { return Ok(dx) };
        let d_narrowed = ops.linear_backward(&adapter.narrowed(ops, x)?, &adapter.up, None, dy, None)?;
        ops.linear_backward(x, &adapter.down, None, &(d_narrowed * adapter.scale)?, Some(&dx))
    }

    pub fn trains_adapter(&self) -> bool {
        self.adapter.as_ref().is_some_and(|adapter| adapter.up.gradient.is_some())
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter> {
        let adapter = self.adapter.iter_mut().flat_map(|adapter| [&mut adapter.down, &mut adapter.up]);
        [&mut self.weight].into_iter().chain(&mut self.bias).chain(adapter)
    }
}

impl Adapter {
    fn narrowed(&self, ops: &dyn Ops, x: &Tensor) -> candle_core::Result<Tensor> {
        ops.linear(x, &self.down, None, None)? * self.scale
    }
}

impl Parameter {
    pub(super) fn is_adapter(&self) -> bool {
        self.parts[0].0.contains(".lora_")
    }
}
