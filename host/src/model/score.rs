//! The log-probabilities of given identifiers, and their gradients. Both losses are built on these.

use std::ops::Range;

use anyhow::Result;
use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::embed::Pool;
use super::softmax::{Choices, choose, choose_among};
use super::{Head, Model, Softmax};
use crate::nn::{Batch, Tape};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    pub input: Vec<u32>,
    /// They all share one pass over the input.
    pub identifiers: Vec<usize>,
    /// How many of them, at the end, are wrong answers.
    pub negatives: usize,
}

impl Example {
    /// One with right answers alone.
    pub fn new(input: Vec<u32>, identifiers: Vec<usize>) -> Self {
        Self { input, identifiers, negatives: 0 }
    }
}

/// A forward pass over some examples. It has a score for each identifier of each example, in
/// order; then, if asked for, a score for each example's input.
pub struct Scored<'a> {
    model: &'a Model,
    batch: Batch,
    tape: Option<Tape>,
    hidden: Tensor,
    terms: Vec<Terms<'a>>,
    scores: usize,
}

/// Log-probabilities that come from one softmax, each a term of some score.
struct Terms<'a> {
    score_of_term: Vec<usize>,
    source: Source,
    choices: Choices<'a>,
}

/// Which hidden states the choosing vectors were made from.
enum Source {
    Rows(Vec<u32>),
    Pool(Pool),
}

/// Next-token predictions that are yet to be computed.
#[derive(Default)]
struct Predictions {
    score_of_term: Vec<usize>,
    rows: Vec<u32>,
    targets: Vec<u32>,
}

impl Predictions {
    fn push(&mut self, score: usize, row: usize, target: u32) {
        self.score_of_term.push(score);
        self.rows.push(row as u32);
        self.targets.push(target);
    }
}

impl Model {
    /// Keeps what a backward pass needs only if some parameter has a gradient.
    pub fn score(&self, examples: &[Example], with_inputs: bool) -> Result<Scored<'_>> {
        let (transformer, ops) = (&self.transformer, self.transformer.backend.ops);
        let identifiers: usize = examples.iter().map(|example| example.identifiers.len()).sum();
        let mut batch = Batch::default();
        let (mut over_vocabulary, mut over_children) = (Predictions::default(), Predictions::default());
        let (mut spans, mut offered): (Vec<Range<usize>>, Vec<Vec<u32>>) = Default::default();
        let mut scores = 0..;
        for (index, example) in examples.iter().enumerate() {
            let input = batch.push(&example.input);
            if with_inputs {
                let next = input.clone().zip(&example.input[1..]);
                next.for_each(|(row, &token)| over_vocabulary.push(identifiers + index, row, token));
            }
            for (&identifier, score) in example.identifiers.iter().zip(&mut scores) {
                let trie = match &self.head {
                    Head::Atomic(atomic) => {
                        spans.push(atomic.pooling.rows(input.clone()));
                        continue;
                    }
                    Head::Text(trie) => trie,
                };
                let tokens = &trie.tokens(identifier);
                let fed = if tokens.len() > 1 { batch.push_continuation(&tokens[..tokens.len() - 1]) } else { 0..0 };
                for (depth, (row, &token)) in [input.end - 1].into_iter().chain(fed).zip(tokens).enumerate() {
                    if trie.softmax == Softmax::Vocabulary {
                        over_vocabulary.push(score, row, token);
                    } else {
                        over_children.push(score, row, token);
                        offered.push(trie.children(trie.node(&tokens[..depth])).map(|(token, _)| token).collect());
                    }
                }
            }
        }

        let (hidden, tape) = match transformer.is_training() {
            true => transformer.forward_taped(&batch, self.checkpointing).map(|(hidden, tape)| (hidden, Some(tape)))?,
            false => (transformer.forward(&batch, None)?, None),
        };
        let mut terms = Vec::new();
        if let (Head::Atomic(atomic), false) = (&self.head, spans.is_empty()) {
            let pool = Pool::new(&spans);
            let targets = examples.iter().flat_map(|example| &example.identifiers).map(|&target| target as u32);
            let choices = atomic.choose(ops, pool.forward(ops, &hidden)?, targets.collect())?;
            terms.push(Terms { score_of_term: (0..identifiers).collect(), source: Source::Pool(pool), choices });
        }
        for (Predictions { score_of_term, rows, targets }, local) in [(over_vocabulary, false), (over_children, true)] {
            if !rows.is_empty() {
                let states = ops.gather(&hidden, &rows)?;
                let choices = match local {
                    true => choose_among(transformer, states, &offered, &targets)?,
                    false => choose(ops, states, transformer.lm_head(), None, targets)?,
                };
                terms.push(Terms { score_of_term, source: Source::Rows(rows), choices });
            }
        }
        let scores = identifiers + if with_inputs { examples.len() } else { 0 };
        Ok(Scored { model: self, batch, tape, hidden, terms, scores })
    }

    /// How many tokens the example puts in a batch.
    pub fn tokens_in(&self, example: &Example) -> usize {
        example.input.len()
            + example.identifiers.iter().map(|&identifier| self.head.length(identifier) - 1).sum::<usize>()
    }
}

impl Scored<'_> {
    /// The scores. On a GPU, this waits for the forward pass.
    pub fn log_probs(&self) -> Result<Vec<f32>> {
        sum_terms(self.scores, self.terms.iter().map(|terms| (&terms.score_of_term, &terms.choices.log_probs)))
    }

    /// Adds to the model's gradients, given the loss's gradient for each score. Returns the scores.
    pub fn backward(self, d_scores: &[f32]) -> Result<Vec<f32>> {
        let (transformer, ops) = (&self.model.transformer, self.model.transformer.backend.ops);
        let d_hidden = self.hidden.zeros_like()?;
        let mut done = Vec::new();
        for Terms { score_of_term, source, choices } in self.terms {
            let d_vectors =
                (choices.backward)(&score_of_term.iter().map(|&score| d_scores[score]).collect::<Vec<_>>())?;
            match source {
                Source::Rows(rows) => ops.scatter_add(&d_hidden, &rows, &d_vectors)?,
                Source::Pool(pool) => pool.backward(ops, &d_vectors, &d_hidden)?,
            }
            done.push((score_of_term, choices.log_probs));
        }
        self.tape.map_or(Ok(()), |tape| transformer.backward(&self.batch, tape, &d_hidden))?;
        sum_terms(self.scores, done.iter().map(|(score_of_term, log_probs)| (score_of_term, log_probs)))
    }
}

fn sum_terms<'a>(scores: usize, terms: impl Iterator<Item = (&'a Vec<usize>, &'a Tensor)>) -> Result<Vec<f32>> {
    let mut sums = vec![0.0; scores];
    for (score_of_term, log_probs) in terms {
        score_of_term.iter().zip(log_probs.to_vec1::<f32>()?).for_each(|(&score, log_prob)| sums[score] += log_prob);
    }
    Ok(sums)
}

/// Splits items into runs of about equal size, each within `budget` tokens but for one item.
pub fn micro_batches<T>(items: &[T], budget: usize, tokens: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let total: usize = items.iter().map(&tokens).sum();
    let share = total.div_ceil(total.div_ceil(budget).max(1)).max(1);
    let (mut runs, mut start, mut taken) = (Vec::new(), 0, 0);
    for (index, item) in items.iter().enumerate() {
        taken += tokens(item);
        if taken >= share * (runs.len() + 1) || index + 1 == items.len() {
            runs.push(&items[start..=index]);
            start = index + 1;
        }
    }
    runs
}
