//! Finds the trained model's mistakes on hard queries, for stage 2 to learn from.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use anyhow::Result;

use super::examples::Pairs;
use super::outputs::PAIRS;
use crate::decode::{Request, decode};
use crate::model::{Head, Model, Template};
use crate::plugin::{Plugins, Ranked, SyntheticQuery, View};
use crate::recipe::{self, Recipe};
use crate::records::{Records, Spool};
use crate::terminal::{Progress, counted};
use crate::{ranks, seed};

/// Drops the queries that stage 1 trained on, in any case of letters.
pub fn drop_seen(queries: &mut Records<SyntheticQuery>, seen: &Records<SyntheticQuery>) -> Result<()> {
    let hash = |query: SyntheticQuery| BuildHasherDefault::<DefaultHasher>::new().hash_one(query.text.to_lowercase());
    let mut seen: Vec<u64> = seen.iter().map(|query| query.map(hash)).collect::<Result<_>>()?;
    seen.sort_unstable();
    queries.retain(|query| seen.binary_search(&hash(query)).is_err())
}

/// The model's own ranking for each query, in a scratch file in `folder`.
///
/// Every query against every atomic identifier would take quadratic time. A query is therefore
/// ranked within its positive's neighbourhood, which holds many of the units that it is mistaken for.
pub fn rank(
    mut model: Model,
    template: &Template,
    queries: &Records<SyntheticQuery>,
    &recipe::Pairs { retrieve, among, .. }: &recipe::Pairs,
    folder: &Path,
) -> Result<Records<Ranked>> {
    const LOT: usize = 512;
    let neighbourhoods = match &model.head {
        Head::Atomic(atomic) => ranks::lead(|| atomic.neighbourhoods(model.transformer.backend.ops, among))?,
        Head::Text(_) => Vec::new(),
    };
    let groups = by_neighbourhood(queries, &neighbourhoods)?;
    let lots: Vec<(usize, &[usize])> =
        groups.iter().enumerate().flat_map(|(home, group)| group.chunks(LOT).map(move |lot| (home, lot))).collect();

    let (progress, mut spool) = (Progress::new("mine negatives", queries.len()), Spool::scratch(folder)?);
    let rank_lot = |lot: std::ops::Range<usize>| {
        let (home, lot) = lots[lot.start];
        let (queries, mut rivals) = (queries.pick(lot.iter().copied())?, Vec::new());
        if let Head::Atomic(atomic) = &mut model.head {
            // A query's other positives may lie elsewhere, and its ranking needs them too.
            rivals.extend(queries.iter().flat_map(|query| &query.positives).map(|&unit| unit as u32));
            rivals.extend(&neighbourhoods[home]);
            rivals.sort_unstable();
            rivals.dedup();
            atomic.restrict(rivals.clone())?;
        }
        let unit_of = |found: usize| if rivals.is_empty() { found } else { rivals[found] as usize };
        let inputs = template.queries(queries.iter().map(|query| &query.text))?;
        let requests: Vec<Request> = inputs.iter().map(|input| Request { input, bonus: None }).collect();
        let rankings = decode(&model, &requests, retrieve, retrieve, |unit| unit)?;
        progress.advance_together(lot.len());
        let ranked = queries.into_iter().zip(rankings).map(|(query, found)| Ranked {
            query: query.text,
            positives: query.positives,
            ranking: found.iter().map(|found| unit_of(found.unit)).collect(),
        });
        Ok(ranked.collect())
    };
    ranks::share_out(lots.len(), 1, rank_lot, |ranked| spool.extend(ranked))?;
    spool.finish()
}

/// The queries whose first positive is in each neighbourhood. Without any, all are one group.
fn by_neighbourhood(queries: &Records<SyntheticQuery>, neighbourhoods: &[Vec<u32>]) -> Result<Vec<Vec<usize>>> {
    let mut homes = vec![0; neighbourhoods.iter().map(Vec::len).sum()];
    for (home, units) in neighbourhoods.iter().enumerate() {
        units.iter().for_each(|&unit| homes[unit as usize] = home);
    }
    let mut groups = vec![Vec::new(); neighbourhoods.len().max(1)];
    for (index, query) in queries.iter().enumerate() {
        groups[homes.get(query?.positives[0]).copied().unwrap_or(0)].push(index);
    }
    Ok(groups)
}

/// Has the plugin pick each query's negatives, saves the queries that have any, and sums them up.
pub fn save_pairs(
    ranked: &Records<Ranked>,
    plugins: &Plugins,
    view: &View,
    recipe: &Recipe,
    folder: &Path,
) -> Result<String> {
    const PIECE: usize = 16_384;
    let (mut spool, mut found) = (Spool::create(&folder.join(PAIRS))?, 0);
    for start in (0..ranked.len()).step_by(PIECE) {
        let (piece, seed) =
            (ranked.pick(start..ranked.len().min(start + PIECE))?, seed::derive(recipe.seed, "mining", start as u64));
        let negatives = plugins.negatives(view, &piece, recipe.pairs.negatives, seed)?;
        found += negatives.iter().map(Vec::len).sum::<usize>();
        let pairs = piece.into_iter().zip(negatives).filter(|(_, negatives)| !negatives.is_empty());
        spool.extend(pairs.map(|(Ranked { query, positives, .. }, negatives)| Pairs {
            query,
            positives,
            negatives,
        }))?;
    }
    Ok(format!("{}, from {} of the {} hard queries", counted(found, "negative"), spool.finish()?.len(), ranked.len()))
}
