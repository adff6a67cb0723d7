//! Turns queries and passages into what the two losses train on.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use rand::RngCore;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::corpus::{Corpus, chunks};
use crate::decode::{Request, decode};
use crate::model::{Example, Head, Model, Template};
use crate::plugin::{Ranked, SyntheticQuery};
use crate::recipe::{Context2Id, Recipe};
use crate::seed;
use crate::terminal::Progress;

/// A hard query, and the units that stage 2 sets against each other for it.
#[derive(Serialize, Deserialize)]
pub struct Pairs {
    pub query: String,
    pub positives: Vec<usize>,
    pub negatives: Vec<usize>,
}

/// Query2ID, and Context2ID for `units` if the recipe has it.
pub fn supervised(
    recipe: &Recipe,
    corpus: &Corpus,
    units: Range<usize>,
    queries: &[SyntheticQuery],
    template: &Template,
    head: &Head,
) -> Result<Vec<Example>> {
    let mut random = seed::generator(recipe.seed, "examples", 0);
    let mut contexts = Vec::new();
    if recipe.examples.context2id != Context2Id::Off {
        // Where a unit is a whole document, each of its chunks leads to its identifier.
        let pieces = |unit| {
            let text = corpus.text(unit);
            chunks(text, recipe.units.chunk_words)
                .into_iter()
                .map(move |span| (corpus.in_context(unit, &text[span]), unit))
        };
        let (texts, units): (Vec<_>, Vec<_>) = units.flat_map(pieces).unzip();
        contexts = template.passages(texts)?.into_iter().zip(units).collect();
        contexts.shuffle(&mut random);
    }
    let contexts = contexts.iter().cycle().take(context_count(recipe, queries.len(), contexts.len()));
    let contexts = contexts.map(|(input, unit)| (input.clone(), std::slice::from_ref(unit)));
    let inputs = template.queries(queries.iter().map(|query| &query.text))?;
    let queries = inputs.into_iter().zip(queries.iter().map(|query| &query.positives[..]));
    Ok(queries.chain(contexts).map(|(input, units)| example(head, input, units, &mut random)).collect())
}

/// How many Context2ID examples join `queries`, when there are `distinct` ones.
pub fn context_count(recipe: &Recipe, queries: usize, distinct: usize) -> usize {
    match recipe.examples.context2id {
        Context2Id::Off => 0,
        Context2Id::Concatenate => distinct,
        Context2Id::Interleave => distinct.max((queries as f32 * recipe.examples.contexts_per_query) as usize),
    }
}

/// The model's own ranking for each hard query that stage 1 did not train on.
pub fn rank(
    model: &Model,
    template: &Template,
    mut queries: Vec<SyntheticQuery>,
    seen: &[SyntheticQuery],
    depth: usize,
) -> Result<Vec<Ranked>> {
    let seen: HashSet<String> = seen.iter().map(|query| query.text.to_lowercase()).collect();
    queries.retain(|query| !seen.contains(&query.text.to_lowercase()));
    let inputs = template.queries(queries.iter().map(|query| &query.text))?;
    let requests: Vec<Request> = inputs.iter().map(|input| Request { input, bonus: None }).collect();
    let progress = Progress::new("mine negatives", queries.len());
    let mut rankings = Vec::new();
    for requests in requests.chunks(model.tokens_at_once / 8) {
        rankings.extend(decode(model, requests, depth, depth, |unit| unit)?);
        progress.advance(requests.len());
    }
    let ranked = queries.into_iter().zip(rankings).map(|(query, found)| Ranked {
        query: query.text,
        positives: query.positives,
        ranking: found.iter().map(|found| found.unit).collect(),
    });
    Ok(ranked.collect())
}

/// An example for each positive of each query: that positive, then the query's negatives.
pub fn preference(pairs: &[Pairs], template: &Template, head: &Head, seed: u64) -> Result<Vec<Example>> {
    let mut random = seed::generator(seed, "pairs", 0);
    let mut examples = Vec::new();
    for (input, pairs) in template.queries(pairs.iter().map(|pairs| &pairs.query))?.into_iter().zip(pairs) {
        for &positive in &pairs.positives {
            examples.push(example(head, input.clone(), &[&[positive], &pairs.negatives[..]].concat(), &mut random));
        }
    }
    Ok(examples)
}

fn example(head: &Head, input: Vec<u32>, units: &[usize], random: &mut impl RngCore) -> Example {
    Example { input, identifiers: units.iter().map(|&unit| head.identifier(unit, random.next_u64())).collect() }
}
