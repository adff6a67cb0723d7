//! A tensor of weights, with its gradient and the forms that matrix products read.

use std::sync::OnceLock;

use candle_core::{Result, Tensor};

pub struct Parameter {
    /// The checkpoint's tensors that are stacked in this one, each with its number of rows.
    pub parts: Vec<(String, usize)>,
    pub value: Tensor,
    /// Backward passes add to it in place. `None` while the parameter is frozen.
    pub gradient: Option<Tensor>,
    /// Of a table that is sampled: the only rows that this step trains, sorted. The gradient has just those.
    pub touched: Option<Vec<u32>>,
    prepared: [OnceLock<Tensor>; 2],
}

/// The product that a prepared form is for.
#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Backward,
}

impl Parameter {
    /// A frozen parameter.
    pub fn new(name: &str, value: Tensor) -> Self {
        Self::stacked(vec![(name.into(), value.dims()[0])], value)
    }

    pub(super) fn stacked(parts: Vec<(String, usize)>, value: Tensor) -> Self {
        Self { parts, value, gradient: None, touched: None, prepared: Default::default() }
    }

    /// Gives the parameter a gradient of zeros.
    pub fn unfreeze(&mut self) -> Result<()> {
        let mut shape = self.value.dims().to_vec();
        shape[0] = self.touched.as_ref().map_or(shape[0], Vec::len);
        self.gradient = Some(Tensor::zeros(shape, self.value.dtype(), self.value.device())?);
        Ok(())
    }

    /// Sets [`Self::touched`], and starts any gradient afresh.
    pub fn touch(&mut self, rows: Vec<u32>) -> Result<()> {
        self.touched = Some(rows);
        self.gradient.take().map_or(Ok(()), |_| self.unfreeze())
    }

    /// A parameter whose `value` was computed from this one's. It has a gradient if this one has.
    pub fn derived(&self, value: Tensor) -> Result<Self> {
        let gradient = self.gradient.as_ref().map(|_| value.zeros_like()).transpose()?;
        Ok(Self { gradient, ..Self::new(&self.parts[0].0, value) })
    }

    /// Adds to the gradient. A frozen parameter never computes `delta`.
    pub fn accumulate(&self, delta: impl FnOnce() -> Result<Tensor>) -> Result<()> {
        let Some(gradient) = &self.gradient else { return Ok(()) };
        gradient.slice_set(&(gradient + delta()?.to_dtype(gradient.dtype())?)?, 0, 0)
    }

    /// The value as a backend wants it (cast, or packed), made once for each update.
    pub(super) fn prepared(&self, direction: Direction, prepare: impl FnOnce() -> Result<Tensor>) -> Result<&Tensor> {
        // Not inside `get_or_init`: `prepare` may run on rayon, whose idle threads could come back here.
        match self.already_prepared(direction) {
            Some(form) => Ok(form),
            None => prepare().map(|form| self.prepared[direction as usize].get_or_init(|| form)),
        }
    }

    pub(super) fn already_prepared(&self, direction: Direction) -> Option<&Tensor> {
        self.prepared[direction as usize].get()
    }

    /// Drops the prepared forms, once the value has changed.
    pub(super) fn changed(&mut self) {
        self.prepared = Default::default();
    }
}
