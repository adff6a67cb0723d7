//! The paper's negatives: the first results that the model ranks above the answer.

use gr_sdk::{Negatives, NegativesRequest, Plugin, Ranked, Result};

#[derive(Default)]
pub struct HardNegatives;

impl Plugin for HardNegatives {}

impl Negatives for HardNegatives {
    fn negatives(&self, query: &Ranked, request: NegativesRequest) -> Result<Vec<u32>> {
        let above = query.ranking.iter().take_while(|unit| !query.positives.contains(unit));
        Ok(above.take(request.count as usize).copied().collect())
    }
}

gr_sdk::export!(HardNegatives: negatives);
