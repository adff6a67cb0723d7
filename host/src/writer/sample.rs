//! Drawing tokens from logits, each sequence with a generator of its own.

use anyhow::{Context, Result};
use candle_core::{DType, Tensor};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::nn::{Ops, Transformer};
use crate::plugin::Prompt;
use crate::seed;

/// One sequence's way of choosing its tokens.
pub struct Sampler {
    /// One over the temperature, or `None` to take the likeliest token.
    sharpness: Option<f32>,
    random: ChaCha8Rng,
}

impl Sampler {
    /// The sampler for the prompt's reply number `sample`.
    pub fn new(prompt: &Prompt, sample: usize) -> Self {
        const COLDEST: f32 = 1e-3;
        Self {
            sharpness: (prompt.temperature >= COLDEST).then(|| prompt.temperature.recip()),
            random: seed::generator(prompt.seed, "reply", sample as u64),
        }
    }

    pub fn is_greedy(&self) -> bool {
        self.sharpness.is_none()
    }

    /// One of the `top_k` likeliest tokens.
    pub fn among_likeliest(&mut self, logits: &[f32], top_k: usize) -> Result<u32> {
        let kept = if self.is_greedy() { 1 } else { top_k.min(logits.len()) };
        let mut tokens: Vec<usize> = (0..logits.len()).collect();
        tokens.select_nth_unstable_by(kept - 1, |&a, &b| logits[b].total_cmp(&logits[a]).then(a.cmp(&b)));
        tokens.truncate(kept);
        tokens.sort_unstable();
        let sharpened: Vec<f32> = tokens.iter().map(|&token| logits[token] * self.sharpness.unwrap_or(1.0)).collect();
        Ok(tokens[self.draw(&sharpened)?] as u32)
    }

    /// An index, drawn by the softmax of `logits`.
    fn draw(&mut self, logits: &[f32]) -> Result<usize> {
        let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut total = 0.0;
        let add = |logit: &f32| {
            total += f64::from((logit - highest).exp());
            total
        };
        let running: Vec<f64> = logits.iter().map(add).collect();
        let point = self.random.random::<f64>() * total;
        running.iter().position(|&sum| sum > point).context("the writer's logits are not finite")
    }
}

/// The next token for each row of `hidden`, from the whole vocabulary.
pub fn next_tokens(transformer: &Transformer, hidden: &Tensor, samplers: &mut [&mut Sampler]) -> Result<Vec<u32>> {
    let ops = transformer.backend.ops;
    // Logits are linear in the hidden state, which is far smaller.
    let sharpness =
        Tensor::from_iter(samplers.iter().map(|sampler| sampler.sharpness.unwrap_or(1.0)), hidden.device())?;
    let sharpened = hidden.to_dtype(DType::F32)?.broadcast_mul(&sharpness.unsqueeze(1)?)?.to_dtype(hidden.dtype())?;
    let logits = ops.linear(&sharpened, transformer.lm_head(), None, None)?;
    let mut tokens = draw_by_blocks(ops, &logits, samplers)?;
    if samplers.iter().any(|sampler| sampler.is_greedy()) {
        for ((token, likeliest), sampler) in tokens.iter_mut().zip(logits.argmax(1)?.to_vec1()?).zip(samplers) {
            if sampler.is_greedy() {
                *token = likeliest;
            }
        }
    }
    Ok(tokens)
}

/// Draws a block of the vocabulary, then a token inside it. That is exact, and only the blocks'
/// totals and one block of each row leave the device.
fn draw_by_blocks(ops: &dyn Ops, logits: &Tensor, samplers: &mut [&mut Sampler]) -> Result<Vec<u32>> {
    const BLOCK: usize = 128;
    let (rows, vocabulary) = logits.dims2()?;
    let blocks = vocabulary.div_ceil(BLOCK);
    let padded = match blocks * BLOCK - vocabulary {
        0 => logits.clone(),
        padding => {
            let never = Tensor::full(-1e30f32, (rows, padding), logits.device())?.to_dtype(logits.dtype())?;
            Tensor::cat(&[logits, &never], 1)?
        }
    };
    let by_block = padded.reshape((rows * blocks, BLOCK))?;
    // A logit less its log-probability inside its block is the log of the block's total.
    let firsts = by_block.narrow(1, 0, 1)?.squeeze(1)?.to_dtype(DType::F32)?;
    let totals = (firsts - ops.log_probs(&by_block, &vec![0; rows * blocks])?)?.to_vec1::<f32>()?;
    let mut chosen = Vec::with_capacity(rows);
    for (row, (sampler, totals)) in samplers.iter_mut().zip(totals.chunks(blocks)).enumerate() {
        chosen.push((row * blocks + sampler.draw(totals)?) as u32);
    }
    let insides = ops.gather(&by_block, &chosen)?.to_dtype(DType::F32)?.to_vec2::<f32>()?;
    let draws = samplers.iter_mut().zip(chosen).zip(insides);
    draws
        .map(|((sampler, block), inside)| Ok((block as usize % blocks * BLOCK + sampler.draw(&inside)?) as u32))
        .collect()
}
