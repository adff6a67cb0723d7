//! The fused CUDA forms: bf16 activations, for compute capability 8.0 and later.
//!
//! Everything is queued on one stream, and no op waits for the GPU. No kernel uses atomics, so
//! the same inputs give the same bits.

mod attention;
mod compile;
mod launch;
mod memory;
mod products;
mod rows;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use candle_core::cuda_backend::WrapErr;
use candle_core::cuda_backend::cudarc::driver::sys::CUdevice_attribute;
use candle_core::{DType, Device, Result, Tensor, bail};

pub use attention::Tiling;
pub use memory::idle_bytes;

use self::attention::Attention;
use self::launch::{Argument, Kernel, Kernels, LARGEST_BLOCK, Packs, source};
use self::memory::{address, indices, unfilled};
use self::products::Factor::{Plain, Transposed};
use self::products::Products;
use super::portable::cast;
use super::{Activation, Attended, Heads, Norm, Ops, Portable, Update};
use crate::nn::parameter::Direction;
use crate::nn::{Batch, Parameter};

pub struct Cuda {
    pub device: Device,
    kernels: Kernels,
    products: Products,
    multiprocessors: usize,
}

impl Cuda {
    /// A GPU is opened once, so that all its tensors share a stream.
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<BTreeMap<usize, &Cuda>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cuda) = open.get(&ordinal) {
            return Ok(cuda);
        }
        let cuda = Box::leak(Box::new(Self::open(ordinal)?));
        Ok(open.entry(ordinal).or_insert(cuda))
    }

    fn open(ordinal: usize) -> Result<Self> {
        // Candle's default is a stream for each thread, which would not order a model loaded on rayon.
        let device = Device::new_cuda_with_stream(ordinal)?;
        let stream = device.as_cuda_device()?.cuda_stream();
        let context = stream.context();
        let (major, minor) = context.compute_capability().w()?;
        if major < 8 {
            bail!("its compute capability is {major}.{minor}, and bf16 needs 8.0")
        }
        // SAFETY: the events only order one stream against another.
        unsafe { context.disable_event_tracking() };
        memory::keep_freed_buffers(context)?;
        let multiprocessors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).w()? as usize;
        Ok(Self { device, kernels: Kernels::new(stream.clone()), products: Products::new(stream)?, multiprocessors })
    }

    /// `None` where a row has more packs than a block has threads.
    fn norm_kernel(&self, name: &str, packs: Packs, norm: &Norm) -> Result<Option<Kernel<'_>>> {
        let define = if norm.bias.is_some() { "CENTRED true" } else { "CENTRED false" };
        (packs.count <= LARGEST_BLOCK).then(|| self.kernels.get(source!("norm.cu"), name, packs, define)).transpose()
    }

    fn activation_kernel(&self, name: &str, packs: Packs, activation: Activation) -> Result<Kernel<'_>> {
        let define = if activation == Activation::SwiGlu { "GATED true" } else { "GATED false" };
        self.kernels.get(source!("activate.cu"), name, packs, define)
    }

    /// Launches a cross-entropy kernel, which takes the packs in a row after `arguments`.
    fn over_logits(&self, name: &str, logits: &Tensor, arguments: [&dyn Argument; 3]) -> Result<()> {
        let packs = Packs::of_rows(logits)?;
        let kernel = self.kernels.get(source!("cross_entropy.cu"), name, packs, "")?;
        let block = [packs.threads().min(LARGEST_BLOCK / 2), 1];
        kernel.launch([logits.dim(0)?, 1], block, &[&arguments[..], &[&packs.count]].concat())
    }
}

impl Ops for Cuda {
    fn name(&self) -> &'static str {
        "fused bf16 kernels"
    }

    fn linear(
        &self,
        x: &Tensor,
        weight: &Parameter,
        bias: Option<&Parameter>,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (weight, bias) = (cast(weight, x.dtype())?, bias.map(|bias| cast(bias, x.dtype())).transpose()?);
        let y = unfilled((x.dim(0)?, weight.dim(0)?), x.dtype(), x)?;
        self.products.multiply(&y, [Plain(x), Transposed(weight)], bias, residual)?;
        Ok(y)
    }

    fn linear_backward(
        &self,
        x: &Tensor,
        weight: &Parameter,
        bias: Option<&Parameter>,
        dy: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        if (x.dtype(), weight.value.dtype()) == (DType::F32, DType::BF16) {
            return Portable.linear_backward(x, weight, bias, dy, residual);
        }
        rows::add_all(&self.kernels, bias.and_then(|bias| bias.gradient.as_ref()), dy)?;
        if let Some(gradient) = &weight.gradient {
            self.products.multiply(gradient, [Transposed(dy), Plain(x)], None, Some(gradient))?;
        }
        let dx = unfilled(x.shape(), x.dtype(), x)?;
        self.products.multiply(&dx, [Plain(dy), Plain(cast(weight, x.dtype())?)], None, residual)?;
        Ok(dx)
    }

    fn norm(&self, x: &Tensor, norm: &Norm) -> Result<Tensor> {
        let packs = Packs::of_rows(x)?;
        let Some(kernel) = self.norm_kernel("normalise", packs, norm)? else { return Portable.norm(x, norm) };
        let (y, bias) = (unfilled(x.shape(), x.dtype(), x)?, norm.bias.as_ref().map(|bias| &bias.value));
        let (grid, block) = ([x.dim(0)?, 1], [packs.threads(), 1]);
        kernel.launch(grid, block, &[&y, x, &norm.gain.value, &bias, &packs.count, &norm.epsilon])?;
        Ok(y)
    }

    fn norm_backward(&self, x: &Tensor, norm: &Norm, dy: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let ((tokens, width), packs) = (x.dims2()?, Packs::of_rows(x)?);
        let Some(kernel) = self.norm_kernel("normalise_backward", packs, norm)? else {
            return Portable.norm_backward(x, norm, dy, residual);
        };
        // As many blocks as run at once: more would only leave more parts to sum.
        let (blocks, gain) = (tokens.min(LARGEST_BLOCK / packs.threads() * self.multiprocessors), &norm.gain);
        let (dx, d_gains) = (unfilled(x.shape(), x.dtype(), x)?, unfilled((blocks, width), DType::F32, x)?);
        let (grid, block) = ([blocks, 1], [packs.threads(), 1]);
        kernel.launch(
            grid,
            block,
            &[&dx, &d_gains, x, dy, &residual, &gain.value, &tokens, &packs.count, &norm.epsilon],
        )?;
        rows::add_all(&self.kernels, gain.gradient.as_ref(), &d_gains)?;
        rows::add_all(&self.kernels, norm.bias.as_ref().and_then(|bias| bias.gradient.as_ref()), dy)?;
        Ok(dx)
    }

    fn rotate(&self, qkv: Tensor, turns: &Tensor, heads: Heads, backward: bool) -> Result<Tensor> {
        let (half, turned) = (Packs::new(qkv.dtype(), heads.width / 2), heads.queries + heads.keys);
        let (kernel, sign) =
            (self.kernels.get(source!("rotate.cu"), "rotate", half, "")?, if backward { -1f32 } else { 1.0 });
        let count = qkv.dim(0)? * turned * half.count;
        kernel.for_each(count, &[&qkv, turns, &half.count, &turned, &(turned + heads.keys), &sign])?;
        Ok(qkv)
    }

    fn attention(&self, qkv: &Tensor, cache: Option<&Tensor>, batch: &Batch, heads: Heads) -> Result<Attended> {
        match Attention::new(&self.kernels, qkv, batch, heads)? {
            Some(attention) => attention.forward(cache),
            None => Portable.attention(qkv, cache, batch, heads),
        }
    }

    fn attention_backward(
        &self,
        qkv: &Tensor,
        attended: &Attended,
        batch: &Batch,
        heads: Heads,
        dy: &Tensor,
    ) -> Result<Tensor> {
        match Attention::new(&self.kernels, qkv, batch, heads)?.zip(attended.log_sums.as_ref()) {
            Some((attention, log_sums)) => attention.backward(&attended.output, log_sums, dy),
            None => Portable.attention_backward(qkv, attended, batch, heads, dy),
        }
    }

    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        let y = unfilled((x.dim(0)?, x.dim(1)? / activation.inputs()), x.dtype(), x)?;
        let packs = Packs::of_rows(&y)?;
        let kernel = self.activation_kernel("activate", packs, activation)?;
        kernel.for_each(x.dim(0)? * packs.count, &[&y, x, &packs.count])?;
        Ok(y)
    }

    fn activate_backward(&self, x: &Tensor, activation: Activation, dy: &Tensor) -> Result<Tensor> {
        let (dx, packs) = (unfilled(x.shape(), x.dtype(), x)?, Packs::of_rows(dy)?);
        let kernel = self.activation_kernel("activate_backward", packs, activation)?;
        kernel.for_each(x.dim(0)? * packs.count, &[&dx, x, dy, &packs.count])?;
        Ok(dx)
    }

    fn log_probs(&self, logits: &Tensor, targets: &[u32]) -> Result<Tensor> {
        let log_probs = unfilled(logits.dim(0)?, DType::F32, logits)?;
        self.over_logits("log_probs", logits, [&log_probs, logits, &indices(targets, logits.dim(1)?, logits)?])?;
        Ok(log_probs)
    }

    fn log_probs_backward(&self, logits: Tensor, targets: &[u32], d_log_probs: &[f32]) -> Result<Tensor> {
        let (targets, d_log_probs) =
            (indices(targets, logits.dim(1)?, &logits)?, Tensor::new(d_log_probs, &self.device)?);
        self.over_logits("log_probs_backward", &logits, [&logits, &targets, &d_log_probs])?;
        Ok(logits)
    }

    fn gather(&self, table: &Tensor, rows: &[u32]) -> Result<Tensor> {
        let found = unfilled((rows.len(), table.dim(1)?), table.dtype(), table)?;
        rows::copy(&self.kernels, (&found, None), (table, Some(&indices(rows, table.dim(0)?, table)?)))?;
        Ok(found)
    }

    fn scatter(&self, table: &Tensor, rows: &[u32], source: &Tensor) -> Result<()> {
        rows::copy(&self.kernels, (table, Some(&indices(rows, table.dim(0)?, table)?)), (source, None))
    }

    fn scatter_add(&self, table: &Tensor, rows: &[u32], delta: &Tensor) -> Result<()> {
        rows::add_each(&self.kernels, table, rows, delta)
    }

    fn sum_of_squares(&self, tensors: &[&Tensor]) -> Result<Tensor> {
        const BLOCKS_FOR_TENSOR: usize = 128;
        let mut buffers = Vec::new();
        for tensor in tensors {
            buffers.extend([
                address(tensor)? as i64,
                tensor.elem_count() as i64,
                (tensor.dtype() == DType::BF16).into(),
            ]);
        }
        let (buffers, total) = (Tensor::new(buffers, &self.device)?, Tensor::zeros((), DType::F32, &self.device)?);
        let parts = unfilled((tensors.len() * BLOCKS_FOR_TENSOR, 1), DType::F32, &total)?;
        let kernel = self.kernels.get(source!("squares.cu"), "squares", Packs::new(DType::BF16, 8), "")?;
        kernel.launch([BLOCKS_FOR_TENSOR, tensors.len()], [512, 1], &[&parts, &buffers])?;
        rows::add_all(&self.kernels, Some(&total), &parts)?;
        Ok(total)
    }

    fn adamw(&self, parameter: &mut Parameter, [mean, variance]: &[Tensor; 2], update: &Update) -> Result<()> {
        let Parameter { value, gradient: Some(gradient), .. } = &*parameter else { return Ok(()) };
        let copy = parameter.already_prepared(Direction::Forward).filter(|copy| copy.dtype() == DType::BF16);
        let (packs, [first_beta, second_beta]) = (Packs::new(value.dtype(), value.elem_count()), Update::BETAS);
        let Update { gradient_scale, kept, step_size, variance_scale, seed } = update;
        let tensors: &[&dyn Argument] = &[value, gradient, mean, variance, &copy, *gradient_scale];
        let numbers: &[&dyn Argument] =
            &[&first_beta, &second_beta, &Update::EPSILON, kept, step_size, variance_scale, seed];
        self.kernels
            .get(source!("adamw.cu"), "adamw", packs, "")?
            .for_each(packs.count, &[tensors, numbers].concat())?;
        if copy.is_none() {
            parameter.changed();
        }
        Ok(())
    }
}
