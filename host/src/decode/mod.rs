//! Which identifiers answer this query?

mod beam;
mod ceilings;

use anyhow::Result;
use rayon::prelude::*;

use crate::best::best;
use crate::model::{Head, Model, micro_batches};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    pub identifier: usize,
    pub unit: usize,
    /// The identifier's log-probability, plus the unit's bonus.
    pub score: f32,
}

pub struct Request<'a> {
    pub input: &'a [u32],
    /// Added to each unit's score. A unit whose bonus is −∞ is never found.
    pub bonus: Option<&'a [f32]>,
}

/// For each request, the best identifier of each of the best `k` groups of units, best first.
/// Text identifiers are searched with a beam of at least `k`.
pub fn decode(
    model: &Model,
    requests: &[Request],
    k: usize,
    beam: usize,
    group_of: impl Fn(usize) -> usize + Sync,
) -> Result<Vec<Vec<Found>>> {
    let mut results = Vec::with_capacity(requests.len());
    match &model.head {
        Head::Atomic(atomic) => {
            for requests in requests.chunks(256) {
                let inputs: Vec<_> = requests.iter().map(|request| request.input).collect();
                let best = |(mut scores, request): (Vec<f32>, &Request)| {
                    scores.iter_mut().zip(request.bonus.unwrap_or_default()).for_each(|(score, bonus)| *score += bonus);
                    best_units(&scores, k, &group_of)
                };
                results
                    .par_extend(atomic.log_probs(&model.transformer, &inputs)?.into_par_iter().zip(requests).map(best));
            }
        }
        Head::Text(trie) => {
            let width = beam.max(k).min(trie.count());
            for requests in micro_batches(requests, model.tokens_at_once / 2, |request| request.input.len() + width) {
                for (found, request) in beam::search(model, trie, requests, width)?.into_iter().zip(requests) {
                    let search =
                        |width| anyhow::Ok(beam::search(model, trie, std::slice::from_ref(request), width)?.concat());
                    results.push(widen(found, width, k, &group_of, search)?);
                }
            }
        }
    }
    Ok(results)
}

/// The best unit of each of the best `k` groups, from every unit's score.
pub fn best_units(scores: &[f32], k: usize, group_of: impl Fn(usize) -> usize) -> Vec<Found> {
    let best = |count: usize| {
        let found = |(unit, score)| Found { identifier: unit, unit, score };
        Ok::<_, std::convert::Infallible>(
            best(scores.iter().copied().enumerate(), count).into_iter().map(found).collect(),
        )
    };
    let Ok(found) = best(k).and_then(|found| widen(found, k, k, group_of, best));
    found
}

/// Asks `search` for more and more, until `k` groups are among the results or there are no more.
fn widen<E>(
    mut found: Vec<Found>,
    mut asked: usize,
    k: usize,
    group_of: impl Fn(usize) -> usize,
    mut search: impl FnMut(usize) -> Result<Vec<Found>, E>,
) -> Result<Vec<Found>, E> {
    loop {
        let exhausted = found.len() < asked;
        let mut seen = std::collections::HashSet::new();
        found.retain(|found| seen.insert(group_of(found.unit)));
        if found.len() >= k || exhausted {
            found.truncate(k);
            return Ok(found);
        }
        asked *= 4;
        found = search(asked)?;
    }
}
