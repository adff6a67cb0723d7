//! For each term, the units that hold it and how often.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::terms::{term, words};
use crate::arrays::{Array, Lists, Texts};
use crate::corpus::Corpus;

pub struct Postings {
    /// Sorted.
    pub terms: Texts,
    /// For each term, in order.
    pub holders: Lists<u32>,
    /// Beside each holder. BM25 has long levelled off where these stop.
    pub counts: Array<u16>,
}

impl Postings {
    pub fn new(corpus: &Corpus) -> Self {
        // A run of units stems each of its distinct words once, and its tables stay near the core.
        const LONGEST_RUN: usize = 16_384;
        let units = corpus.unit_count();
        let run = units.div_ceil(rayon::current_num_threads()).clamp(1, LONGEST_RUN);
        let of_run = |first: usize| Self::of_units(corpus, first..units.min(first + run));
        Self::joined(&(0..units).into_par_iter().step_by(run).map(of_run).collect::<Vec<_>>())
    }

    /// A term's holders and their counts.
    pub fn at(&self, term: usize) -> (&[u32], &[u16]) {
        (&self.holders[term], &self.counts[self.holders.span(term..term + 1)])
    }

    fn of_units(corpus: &Corpus, units: Range<usize>) -> Self {
        let mut list_of_word: HashMap<String, Option<usize>> = HashMap::new();
        let mut list_of_term: HashMap<String, usize> = HashMap::new();
        let mut lists: Vec<Vec<(u32, u16)>> = Vec::new();
        for unit in units {
            for word in words(&corpus.context(unit)) {
                let list = list_of_word.get(word).copied().unwrap_or_else(|| {
                    let list = term(word).map(|term| *list_of_term.entry(term).or_insert(lists.len()));
                    lists.resize(list_of_term.len(), Vec::new());
                    list_of_word.insert(word.into(), list);
                    list
                });
                let Some(list) = list.map(|list| &mut lists[list]) else { continue };
                match list.last_mut() {
                    Some((holder, count)) if *holder as usize == unit => *count = count.saturating_add(1),
                    _ => list.push((unit as u32, 1)),
                }
            }
        }
        let mut terms = Vec::from_iter(list_of_term);
        terms.sort_unstable();
        let mut postings = Self::with_capacity(lists.iter().map(Vec::len).sum());
        for (term, list) in terms {
            let (holders, counts): (Vec<_>, Vec<_>) = lists[list].iter().copied().unzip();
            postings.push(term.as_bytes(), &holders, &counts);
        }
        postings
    }

    /// From those of consecutive runs of units.
    fn joined(runs: &[Self]) -> Self {
        let mut pieces: Vec<(&Self, usize)> =
            runs.iter().flat_map(|run| (0..run.terms.count()).map(move |term| (run, term))).collect();
        pieces.par_sort_by(|(a, ours), (b, theirs)| a.terms[*ours].cmp(&b.terms[*theirs]));
        let mut postings = Self::with_capacity(runs.iter().map(|run| run.counts.len()).sum());
        for pieces in pieces.chunk_by(|(a, ours), (b, theirs)| a.terms[*ours] == b.terms[*theirs]) {
            let (holders, counts): (Vec<_>, Vec<_>) = pieces.iter().map(|(run, term)| run.at(*term)).unzip();
            postings.push(&pieces[0].0.terms[pieces[0].1], &holders.concat(), &counts.concat());
        }
        postings
    }

    fn with_capacity(postings: usize) -> Self {
        let (holders, counts) = (Lists::with_capacity(postings), Vec::with_capacity(postings).into());
        Self { terms: Texts::default(), holders, counts }
    }

    fn push(&mut self, term: &[u8], holders: &[u32], counts: &[u16]) {
        self.terms.push(term);
        self.holders.push(holders);
        self.counts.to_mut().extend_from_slice(counts);
    }
}
