//! The best bonus under any node of the trie, after one pass over the identifiers.

use std::ops::Range;

const BLOCK: usize = 256;

pub struct Ceilings {
    of_identifiers: Vec<f32>,
    of_blocks: Vec<f32>,
}

impl Ceilings {
    /// From each unit's bonus, and each identifier's unit.
    pub fn new(bonus: &[f32], units: &[u32]) -> Self {
        let of_identifiers: Vec<f32> = units.iter().map(|&unit| bonus[unit as usize]).collect();
        Self { of_blocks: of_identifiers.chunks(BLOCK).map(highest).collect(), of_identifiers }
    }

    pub fn of(&self, Range { start, end }: Range<usize>) -> f32 {
        let whole = start.div_ceil(BLOCK)..end / BLOCK;
        if whole.is_empty() {
            return highest(&self.of_identifiers[start..end]);
        }
        let edges =
            [start..whole.start * BLOCK, whole.end * BLOCK..end].map(|edge| highest(&self.of_identifiers[edge]));
        highest(&edges).max(highest(&self.of_blocks[whole]))
    }
}

fn highest(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn a_ceiling_is_the_highest_bonus_in_its_range(bonus in prop::collection::vec(-9f32..9.0, 1100), a in 0..=1100usize, b in 0..=1100usize) {
            let (units, range) = (Vec::from_iter((0..1100).rev()), a.min(b)..a.max(b));
            prop_assert_eq!(Ceilings::new(&bonus, &units).of(range.clone()), highest(&bonus[1100 - range.end..1100 - range.start]));
        }
    }
}
