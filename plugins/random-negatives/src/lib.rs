//! The paper's control for hard negatives: units drawn at random, whatever the model ranked.

use gr_sdk::{Negatives, NegativesRequest, Plugin, Random, Ranked, Result};

#[derive(Default)]
pub struct RandomNegatives;

impl Plugin for RandomNegatives {}

impl Negatives for RandomNegatives {
    fn negatives(&self, query: &Ranked, request: NegativesRequest) -> Result<Vec<u32>> {
        let (mut random, units) = (Random(query.seed), request.units as usize);
        let wanted = units.saturating_sub(query.positives.len()).min(request.count as usize);
        let mut drawn = Vec::new();
        while drawn.len() < wanted {
            let unit = random.between(0..=units - 1) as u32;
            if !query.positives.contains(&unit) && !drawn.contains(&unit) {
                drawn.push(unit);
            }
        }
        Ok(drawn)
    }
}

gr_sdk::export!(RandomNegatives: negatives);
