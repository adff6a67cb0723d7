//! Wrong answers to train against, from the last plugin that picks any.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::batch::Job;
use super::bindings::negatives::{self, Request};
use super::sandbox::call;
use super::{Interface, Plugins, View, records};
use crate::corpus::Corpus;

/// A query, the units that answer it, and the model's results, best first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranked {
    pub query: String,
    pub positives: Vec<usize>,
    pub ranking: Vec<usize>,
}

impl Plugins {
    /// At most `count` units for each query. None is a positive, or repeats a positive's text.
    pub fn negatives(&self, view: &View, ranked: &[Ranked], count: u32, seed: u64) -> Result<Vec<Vec<usize>>> {
        let (plugin, corpus) = (self.last(Interface::Negatives, "hard-negatives")?, &*view.corpus);
        let job = Job::new(plugin, Interface::Negatives, view, ranked.len());
        let request = Request { count, units: corpus.unit_count() as u32 };
        let record = |at: usize| {
            let Ranked { query, positives, ranking } = &ranked[at];
            let shown =
                ranking.iter().filter(|&unit| positives.contains(unit) || !ranked[at].is_answered_by(*unit, corpus));
            negatives::Ranked {
                query: query.clone(),
                positives: positives.iter().map(|&unit| unit as u32).collect(),
                ranking: shown.map(|&unit| unit as u32).collect(),
                seed: job.seed(seed, at),
            }
        };
        job.run(
            0..ranked.len(),
            |sandbox, batch| call!(sandbox, negatives.call_pick(&batch.map(record).collect::<Vec<_>>(), request)),
            |at, picked| {
                let wrong = records::units(corpus, picked)?
                    .into_iter()
                    .filter(|&unit| !ranked[at].is_answered_by(unit, corpus));
                Ok(wrong.take(count as usize).collect())
            },
        )
    }
}

impl Ranked {
    /// Whether the unit is a positive, or has the same words as one.
    fn is_answered_by(&self, unit: usize, corpus: &Corpus) -> bool {
        let words = |unit| match corpus.text(unit).trim() {
            "" => corpus.document_of(unit).title().split_whitespace(),
            text => text.split_whitespace(),
        };
        self.positives.iter().any(|&positive| words(positive).eq(words(unit)))
    }
}
