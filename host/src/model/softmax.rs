//! Softmaxes over the rows of a weight matrix, computed only where a loss or the decoder needs one.

use std::borrow::Borrow;
use std::sync::Arc;

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::Softmax;
use crate::nn::{Ops, Parameter, Transformer};

/// Some vectors' choices of a target each.
pub struct Choices<'a> {
    pub log_probs: Tensor,
    pub backward: Backward<'a>,
}

/// Takes the gradient of each log-probability, adds to the weights', and returns the vectors'.
type Backward<'a> = Box<dyn FnOnce(&[f32]) -> Result<Tensor> + 'a>;

/// `mask` is added to the logits.
pub fn choose<'a>(
    ops: &'a dyn Ops,
    vectors: Tensor,
    weight: impl Borrow<Parameter> + 'a,
    mask: Option<&Tensor>,
    targets: Vec<u32>,
) -> Result<Choices<'a>> {
    let logits = ops.linear(&vectors, weight.borrow(), None, mask)?;
    let log_probs = ops.log_probs(&logits, &targets)?;
    let backward = Box::new(move |d_log_probs: &[f32]| {
        let d_logits = ops.log_probs_backward(logits, &targets, d_log_probs)?;
        Ok(ops.linear_backward(&vectors, weight.borrow(), None, &d_logits, None)?)
    });
    Ok(Choices { log_probs, backward })
}

/// Each hidden state chooses its target from among its own `offered` tokens.
pub fn choose_among<'a>(
    transformer: &'a Transformer,
    hidden: Tensor,
    offered: &[Vec<u32>],
    targets: &[u32],
) -> Result<Choices<'a>> {
    let (ops, columns) = (transformer.backend.ops, Columns::new(transformer, offered)?);
    let mut mask = vec![-1e30f32; offered.len() * columns.tokens.len()];
    columns.cells(offered).for_each(|cell| mask[cell as usize] = 0.0);
    let mask =
        Tensor::from_vec(mask, (offered.len(), columns.tokens.len()), hidden.device())?.to_dtype(hidden.dtype())?;
    let targets = targets.iter().map(|&token| columns.of(token)).collect();
    let Choices { log_probs, backward } = choose(ops, hidden, columns.weight.clone(), Some(&mask), targets)?;
    let backward = Box::new(move |d_log_probs: &[f32]| {
        let d_hidden = backward(d_log_probs)?;
        if let (Some(table), Some(delta)) = (&transformer.lm_head().gradient, &columns.weight.gradient) {
            ops.scatter_add(table, &columns.tokens, delta)?;
        }
        Ok(d_hidden)
    });
    Ok(Choices { log_probs, backward })
}

/// For each hidden state, the log-probability of each of its `offered` tokens.
pub fn next_log_probs(
    transformer: &Transformer,
    hidden: &Tensor,
    offered: &[Vec<u32>],
    softmax: Softmax,
) -> Result<Vec<Vec<f32>>> {
    let ops = transformer.backend.ops;
    let read = |logits: Tensor, cells: Vec<u32>| -> Result<Vec<Vec<f32>>> {
        let picked = logits.flatten_all()?.index_select(&Tensor::new(cells, logits.device())?, 0)?;
        let mut picked = picked.to_dtype(DType::F32)?.to_vec1::<f32>()?.into_iter();
        Ok(offered.iter().map(|tokens| picked.by_ref().take(tokens.len()).collect()).collect())
    };
    let (rows, firsts): (_, Vec<f32>) = match softmax {
        Softmax::Vocabulary => {
            let logits = ops.linear(hidden, transformer.lm_head(), None, None)?;
            let firsts = ops.log_probs(&logits, &offered.iter().map(|tokens| tokens[0]).collect::<Vec<_>>())?;
            let starts = (0..).step_by(transformer.config.vocab_size);
            let cells = starts.zip(offered).flat_map(|(start, tokens)| tokens.iter().map(move |token| start + token));
            (read(logits, cells.collect())?, firsts.to_vec1()?)
        }
        Softmax::TrieLocal => {
            let columns = Columns::new(transformer, offered)?;
            let rows = read(ops.linear(hidden, &columns.weight, None, None)?, columns.cells(offered).collect())?;
            let firsts = rows.iter().map(|logits| logits[0] - log_sum_exp(logits)).collect();
            (rows, firsts)
        }
    };
    Ok(normalised(rows, firsts))
}

/// Turns rows of logits into log-probabilities, given that of each row's first. One that is not a
/// number becomes very unlikely, so that a broken model's hits are still real and in order.
pub fn normalised(mut logits: Vec<Vec<f32>>, firsts: Vec<f32>) -> Vec<Vec<f32>> {
    for (row, first) in logits.iter_mut().zip(firsts) {
        let normaliser = row[0] - first;
        for logit in row {
            *logit = Some(*logit - normaliser).filter(|log_prob| log_prob.is_finite()).unwrap_or(-1e4);
        }
    }
    logits
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let max = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    max + logits.iter().map(|logit| (logit - max).exp()).sum::<f32>().ln()
}

/// The output embeddings of the tokens that any row is offered.
struct Columns {
    /// Sorted.
    tokens: Vec<u32>,
    weight: Arc<Parameter>,
}

impl Columns {
    fn new(transformer: &Transformer, offered: &[Vec<u32>]) -> Result<Self> {
        let mut tokens = offered.concat();
        tokens.sort_unstable();
        tokens.dedup();
        let table = transformer.lm_head();
        let weight = Arc::new(table.derived(transformer.backend.ops.gather(&table.value, &tokens)?)?);
        Ok(Self { tokens, weight })
    }

    fn of(&self, token: u32) -> u32 {
        self.tokens.partition_point(|&held| held < token) as u32
    }

    /// Where each offered token's logit is in the flattened matrix.
    fn cells(&self, offered: &[Vec<u32>]) -> impl Iterator<Item = u32> {
        let starts = (0..).step_by(self.tokens.len());
        starts.zip(offered).flat_map(move |(start, tokens)| tokens.iter().map(move |&token| start + self.of(token)))
    }
}
