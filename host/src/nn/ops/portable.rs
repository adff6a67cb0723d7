//! The longer portable forms. Their backward is candle's autograd, so that the oracle shares no
//! derivation with the fused forms.

use candle_core::{D, DType, Result, Tensor, Var};
use rand::Rng;

use super::{Activation, Heads, Norm, Update};
use crate::nn::parameter::Direction;
use crate::nn::{Batch, Parameter};
use crate::seed;

/// The gradient of `x`, given that of `forward(x)`. Computed in f32.
pub fn gradient(x: &Tensor, dy: &Tensor, forward: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let input = Var::from_tensor(&x.to_dtype(DType::F32)?)?;
    let mut gradients = (forward(&input)? * dy.to_dtype(DType::F32)?)?.sum_all()?.backward()?;
    gradients.remove(&input).expect("every op depends on its input").detach().to_dtype(x.dtype())?.contiguous()
}

pub fn cast(parameter: &Parameter, dtype: DType) -> Result<&Tensor> {
    if parameter.value.dtype() == dtype {
        return Ok(&parameter.value);
    }
    parameter.prepared(Direction::Forward, || parameter.value.to_dtype(dtype))
}

pub fn plus(x: Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
    residual.map_or(Ok(x.clone()), |residual| x + residual)
}

/// `rows`, repeated across the columns of `like`, as candle's scatters want them.
pub fn row_index(rows: &[u32], like: &Tensor) -> Result<Tensor> {
    Tensor::new(rows, like.device())?.unsqueeze(1)?.broadcast_as(like.shape())?.contiguous()
}

pub fn standardise(x: &Tensor, norm: &Norm) -> Result<Tensor> {
    let x = if norm.bias.is_some() { x.broadcast_sub(&x.mean_keepdim(1)?)? } else { x.clone() };
    x.broadcast_div(&(x.sqr()?.mean_keepdim(1)? + f64::from(norm.epsilon))?.sqrt()?)
}

pub fn activate(x: &Tensor, activation: Activation) -> Result<Tensor> {
    match activation {
        Activation::Gelu => x.gelu_erf(),
        Activation::SwiGlu => {
            let [gate, up] = halves(x)?;
            // The tanh form of the sigmoid, whose gradient is finite for any gate.
            ((&gate * 0.5)?.tanh()?.affine(0.5, 0.5)? * gate)? * up
        }
    }
}

fn halves(x: &Tensor) -> Result<[Tensor; 2]> {
    let half = x.dim(D::Minus1)? / 2;
    Ok([x.narrow(D::Minus1, 0, half)?, x.narrow(D::Minus1, half, half)?])
}

pub fn rotate(qkv: &Tensor, turns: &Tensor, heads: Heads, backward: bool) -> Result<Tensor> {
    let (tokens, turned) = (qkv.dim(0)?, heads.query_width() + heads.key_width());
    let [first, second] = halves(&qkv.narrow(1, 0, turned)?.reshape((tokens, (), heads.width))?)?;
    let [cos, sin] = halves(&turns.unsqueeze(1)?)?;
    let sin = if backward { sin.neg()? } else { sin };
    let rotated = [
        (first.broadcast_mul(&cos)? - second.broadcast_mul(&sin)?)?,
        (second.broadcast_mul(&cos)? + first.broadcast_mul(&sin)?)?,
    ];
    let values = qkv.narrow(1, turned, heads.key_width())?;
    Tensor::cat(&[Tensor::cat(&rotated, 2)?.reshape((tokens, turned))?, values], 1)?.contiguous()
}

/// Pads every sequence to the longest, and masks what a token may not see. Returns f32.
pub fn attend(qkv: &Tensor, keys_and_values: &Tensor, batch: &Batch, heads: Heads) -> Result<Tensor> {
    let (device, count) = (qkv.device(), batch.sequences.len());
    let most_rows = batch.sequences.iter().map(|sequence| sequence.rows.len()).max().unwrap_or(0);
    let most_keys = batch.sequences.iter().map(|sequence| sequence.keys.len()).max().unwrap_or(0);
    let (mut query_rows, mut key_rows, mut visible, mut real) = (vec![], vec![], vec![], vec![]);
    for sequence in &batch.sequences {
        let (rows, keys) = (&sequence.rows, batch.keys_of(sequence));
        real.extend((0..rows.len()).map(|row| (query_rows.len() + row) as u32));
        for row in (0..most_rows).map(|row| (rows.start + row).min(rows.end - 1)) {
            query_rows.push(row as u32);
            visible.push(if heads.causal { batch.positions[row] + 1 } else { keys.len() as u32 });
        }
        key_rows.extend((0..most_keys).map(|key| keys[key.min(keys.len() - 1)]));
    }

    // (sequences, key heads, group, tokens, head width), with the group and the tokens merged.
    let group = heads.queries / heads.keys;
    let by_head = |source: &Tensor, start: usize, group: usize, rows: &[u32]| {
        let source = source.narrow(1, start, group * heads.key_width())?.contiguous()?;
        let padded = source.index_select(&Tensor::new(rows, device)?, 0)?.to_dtype(DType::F32)?;
        let padded = padded.reshape((count, (), heads.keys * group, heads.width))?.transpose(1, 2)?;
        padded.contiguous()?.reshape((count, heads.keys, (), heads.width))
    };
    let queries = by_head(qkv, 0, group, &query_rows)?;
    let keys = by_head(keys_and_values, 0, 1, &key_rows)?;
    let values = by_head(keys_and_values, heads.key_width(), 1, &key_rows)?;

    let visible = Tensor::from_vec(visible, (count, 1, most_rows, 1), device)?;
    let hidden = Tensor::arange(0, most_keys as u32, device)?.broadcast_ge(&visible)?.to_dtype(DType::F32)?;
    let scores = (queries.matmul(&keys.t()?)? * f64::from(heads.scale()))?;
    let scores = scores.reshape((count, heads.queries, most_rows, most_keys))?.broadcast_add(&(hidden * -1e30)?)?;
    let shares = log_softmax(&scores)?.exp()?.reshape((count, heads.keys, (), most_keys))?;
    let output = shares.matmul(&values)?.reshape((count, heads.queries, most_rows, heads.width))?.transpose(1, 2)?;
    output.contiguous()?.reshape(((), heads.query_width()))?.index_select(&Tensor::new(real, device)?, 0)
}

fn log_softmax(x: &Tensor) -> Result<Tensor> {
    let shifted = x.broadcast_sub(&x.max_keepdim(D::Minus1)?.detach())?;
    shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)
}

pub fn log_probs(logits: &Tensor, targets: &[u32]) -> Result<Tensor> {
    log_softmax(logits)?.gather(&Tensor::new(targets, logits.device())?.unsqueeze(1)?, 1)?.squeeze(1)
}

pub fn adamw(parameter: &mut Parameter, [mean, variance]: &[Tensor; 2], update: &Update) -> Result<()> {
    let Some(gradient) = &parameter.gradient else { return Ok(()) };
    let [first, second] = Update::BETAS.map(f64::from);
    let times = |tensor: &Tensor, factor: f64| tensor.to_dtype(DType::F32)? * factor;
    let clipped = gradient.to_dtype(DType::F32)?.broadcast_mul(update.gradient_scale)?;
    let new_mean = (times(mean, first)? + times(&clipped, 1.0 - first)?)?;
    let new_variance = (times(variance, second)? + times(&clipped.sqr()?, 1.0 - second)?)?;
    let spread = (times(&new_variance, update.variance_scale.into())?.sqrt()? + f64::from(Update::EPSILON))?;
    let step = times(&(&new_mean / spread)?, update.step_size.into())?;
    let new_value = (times(&parameter.value, update.kept.into())? - step)?;

    let mut random = seed::generator(update.seed, "rounding", 0);
    for (stored, exact) in [(&parameter.value, new_value), (mean, new_mean), (variance, new_variance)] {
        let rounded = if stored.dtype() == DType::BF16 { round_stochastically(&exact, &mut random)? } else { exact };
        stored.slice_set(&rounded, 0, 0)?;
    }
    gradient.zero_set()?;
    parameter.changed();
    Ok(())
}

/// Rounds up with the probability that makes the result right on average.
fn round_stochastically(exact: &Tensor, random: &mut impl Rng) -> Result<Tensor> {
    let round = |x: f32| half::bf16::from_bits((x.to_bits().wrapping_add(random.random::<u16>().into()) >> 16) as u16);
    let rounded = exact.flatten_all()?.to_vec1::<f32>()?.into_iter().map(round).collect();
    Tensor::from_vec(rounded, exact.shape(), exact.device())
}
