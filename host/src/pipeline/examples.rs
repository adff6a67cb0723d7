//! Turns queries and passages into what the two losses train on, in scratch files.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use rand::RngCore;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::corpus::{Corpus, chunks};
use crate::model::{Example, Head, Template};
use crate::plugin::SyntheticQuery;
use crate::recipe::{Context2Id, Recipe};
use crate::records::{Records, Spool};
use crate::terminal::Progress;
use crate::train::Contrastive;
use crate::{ranks, seed};

/// A hard query, and the units that stage 2 sets against each other for it.
#[derive(Serialize, Deserialize)]
pub struct Pairs {
    pub query: String,
    pub positives: Vec<usize>,
    pub negatives: Vec<usize>,
}

/// What makes one model's examples.
pub struct Examples<'a> {
    pub template: &'a Template,
    pub head: &'a Head,
    /// Where the scratch file goes.
    pub folder: &'a Path,
}

/// An example's tokens, and its right and wrong units.
type Tokenised = (Vec<u32>, Vec<usize>, Vec<usize>);

impl Examples<'_> {
    /// Query2ID, and Context2ID for `units` if the recipe has it.
    pub fn supervised(
        &self,
        recipe: &Recipe,
        corpus: &Corpus,
        units: Range<usize>,
        synthetic: &Records<SyntheticQuery>,
        labelled: &[SyntheticQuery],
    ) -> Result<Records<Example>> {
        let mut random = seed::generator(recipe.seed, "examples", 0);
        // Where a unit is a whole document, each of its chunks leads to its identifier.
        let spans =
            |unit| chunks(corpus.text(unit), recipe.units.chunk_words).into_iter().map(move |span| (unit, span));
        let mut contexts: Vec<_> =
            units.filter(|_| recipe.examples.context2id != Context2Id::Off).flat_map(spans).collect();
        contexts.shuffle(&mut random);

        let queries = synthetic.len() + labelled.len();
        let passages = if contexts.is_empty() { 0 } else { context_count(recipe, queries, contexts.len()) };
        self.spool(queries + passages, random, |piece| {
            let query = |at: usize| match at.checked_sub(synthetic.len()) {
                Some(at) => Ok(labelled[at].clone()),
                None => synthetic.get(at),
            };
            let asked: Vec<_> = piece.clone().filter(|&at| at < queries).map(query).collect::<Result<_>>()?;
            let inputs = self.template.queries(asked.iter().map(|query| &query.text))?;
            let shown = piece.filter_map(|at| Some(&contexts[at.checked_sub(queries)? % contexts.len()]));
            let text =
                |(unit, span): &(usize, Range<usize>)| corpus.in_context(*unit, &corpus.text(*unit)[span.clone()]);
            let inputs = inputs.into_iter().chain(self.template.passages(shown.clone().map(text))?);
            let units = asked.into_iter().map(|query| query.positives).chain(shown.map(|&(unit, _)| vec![unit]));
            Ok(inputs.zip(units).map(|(input, units)| (input, units, Vec::new())).collect())
        })
    }

    /// The same `examples` of atomic identifiers, a few for each unit behind one copy of its passage.
    pub fn contrastive(&self, corpus: &Corpus, examples: &Records<Example>) -> Result<Contrastive> {
        let mut of_unit = vec![Vec::new(); corpus.unit_count()];
        for (index, example) in examples.iter().enumerate() {
            example?.identifiers.into_iter().for_each(|unit| of_unit[unit].push(index));
        }
        let (mut passages, mut queries) = (Spool::scratch(self.folder)?, Spool::scratch(self.folder)?);
        for (unit, own) in of_unit.iter().enumerate() {
            let input = self.template.passages([corpus.context(unit)])?.concat();
            for few in own.chunks(Contrastive::QUERIES_A_PASSAGE) {
                passages.extend([Example::new(input.clone(), vec![unit; few.len()])])?;
                queries.extend([examples.pick(few.iter().copied())?.into_iter().map(|query| query.input).collect()])?;
            }
        }
        Ok(Contrastive { passages: passages.finish()?, queries: queries.finish()? })
    }

    /// An example for each query: its positives, then its negatives.
    pub fn preference(&self, pairs: &Records<Pairs>, seed: u64) -> Result<Records<Example>> {
        self.spool(pairs.len(), seed::generator(seed, "pairs", 0), |piece| {
            let pairs = pairs.pick(piece)?;
            let inputs = self.template.queries(pairs.iter().map(|pairs| &pairs.query))?;
            Ok(inputs.into_iter().zip(pairs).map(|(input, pairs)| (input, pairs.positives, pairs.negatives)).collect())
        })
    }

    /// The ranks `tokenise` a share of the `items` each, and all keep every example.
    fn spool(
        &self,
        items: usize,
        mut random: ChaCha8Rng,
        tokenise: impl Fn(Range<usize>) -> Result<Vec<Tokenised>>,
    ) -> Result<Records<Example>> {
        const PIECE: usize = 8192;
        let (mut spool, progress) = (Spool::scratch(self.folder)?, Progress::new("tokenise", items));
        let mut example = |(input, right, wrong): Tokenised| {
            let identifiers =
                right.iter().chain(&wrong).map(|&unit| self.head.identifier(unit, random.next_u64())).collect();
            Example { input, identifiers, negatives: wrong.len() }
        };
        let work = |piece: Range<usize>| tokenise(piece.clone()).inspect(|_| progress.advance_together(piece.len()));
        ranks::share_out(items, PIECE, work, |tokenised| spool.extend(tokenised.into_iter().map(&mut example)))?;
        spool.finish()
    }
}

/// How many Context2ID examples join `queries`, when there are `distinct` ones.
pub fn context_count(recipe: &Recipe, queries: usize, distinct: usize) -> usize {
    match recipe.examples.context2id {
        Context2Id::Off => 0,
        Context2Id::Concatenate => distinct,
        Context2Id::Interleave => distinct.max((queries as f32 * recipe.examples.contexts_per_query) as usize),
    }
}
