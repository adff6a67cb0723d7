//! The paper's negatives: the first results that the model ranks above an answer.

use gr_sdk::{Negatives, NegativesRequest, Plugin, Ranked, Result};

#[derive(Default)]
pub struct HardNegatives;

impl Plugin for HardNegatives {}

impl Negatives for HardNegatives {
    fn negatives(&self, query: &Ranked, request: NegativesRequest) -> Result<Vec<u32>> {
        let rank = |positive| query.ranking.iter().position(|unit| unit == positive).unwrap_or(query.ranking.len());
        let lowest = query.positives.iter().map(rank).max().unwrap_or_default();
        let above = query.ranking[..lowest].iter().filter(|unit| !query.positives.contains(unit));
        Ok(above.take(request.count as usize).copied().collect())
    }
}

gr_sdk::export!(HardNegatives: negatives);
