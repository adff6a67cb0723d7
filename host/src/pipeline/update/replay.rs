//! Which queries an update trains on.

use anyhow::Result;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::plugin::{SyntheticQuery, View};
use crate::records::Records;
use crate::seed;

/// The queries of the units from `first_new` on, and old ones, without which the new units would
/// draw every query. Each new query brings one of the old unit that it matches best, and one at random.
pub fn with_replay(
    mut queries: Records<SyntheticQuery>,
    view: &View,
    first_new: usize,
    seed: u64,
) -> Result<Records<SyntheticQuery>> {
    const FEWEST_AT_RANDOM: usize = 128;
    let (mut chosen, mut old) = (Vec::new(), Vec::new());
    for (index, query) in queries.iter().enumerate() {
        match &query?.positives[..] {
            units if units.iter().any(|&unit| unit >= first_new) => chosen.push(index),
            units => old.push((index, units.first().copied())),
        }
    }
    let rival = |&index: &usize| Ok(view.lexicon.closest(&queries.get(index)?.text, 1, |unit| unit < first_new).pop());
    let mut wanted = vec![0usize; first_new];
    chosen.par_iter().map(rival).collect::<Result<Vec<_>>>()?.into_iter().flatten().for_each(|unit| wanted[unit] += 1);

    old.shuffle(&mut seed::generator(seed, "replay", first_new as u64));
    let mut at_random = if chosen.is_empty() { 0 } else { chosen.len().max(FEWEST_AT_RANDOM) };
    for (index, unit) in old {
        let of_rival = unit.map(|unit| &mut wanted[unit]).filter(|wanted| **wanted > 0);
        let left = of_rival.unwrap_or(&mut at_random);
        if *left > 0 {
            *left -= 1;
            chosen.push(index);
        }
    }
    queries.select(&chosen);
    Ok(queries)
}
