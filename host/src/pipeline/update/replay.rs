//! Which queries an update trains on.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::plugin::{SyntheticQuery, View};
use crate::seed;

/// The queries of the units from `first_new` on, and old ones, without which the new units would
/// draw every query. Each new query brings one of the old unit that it matches best, and one at random.
pub fn with_replay(queries: Vec<SyntheticQuery>, view: &View, first_new: usize, seed: u64) -> Vec<SyntheticQuery> {
    const FEWEST_AT_RANDOM: usize = 128;
    let (mut chosen, mut old): (Vec<_>, Vec<_>) =
        queries.into_iter().partition(|query| query.positives.iter().any(|&unit| unit >= first_new));
    let rival = |query: &SyntheticQuery| view.lexicon.closest(&query.text, 1, |unit| unit < first_new).pop();
    let mut wanted = vec![0usize; first_new];
    chosen.par_iter().filter_map(rival).collect::<Vec<_>>().into_iter().for_each(|unit| wanted[unit] += 1);

    old.shuffle(&mut seed::generator(seed, "replay", first_new as u64));
    let mut at_random = if chosen.is_empty() { 0 } else { chosen.len().max(FEWEST_AT_RANDOM) };
    for query in old {
        let of_rival = query.positives.first().map(|&unit| &mut wanted[unit]).filter(|wanted| **wanted > 0);
        let left = of_rival.unwrap_or(&mut at_random);
        if *left > 0 {
            *left -= 1;
            chosen.push(query);
        }
    }
    chosen
}
