//! Random choices from an item's seed.

use std::ops::RangeInclusive;

/// The SplitMix64 generator, which gives the same numbers natively and in the sandbox.
pub struct Random(pub u64);

impl Random {
    pub fn seed(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// At least 0 and less than 1.
    pub fn fraction(&mut self) -> f32 {
        (self.seed() >> 40) as f32 / (1 << 24) as f32
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.fraction() < probability
    }

    pub fn between(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + (self.seed() % (range.end() - range.start() + 1) as u64) as usize
    }

    /// Panics if there is nothing to pick.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.between(0..=items.len() - 1)]
    }

    /// Rounds up or down, so that the mean over many items is `amount`.
    pub fn round(&mut self, amount: f32) -> usize {
        amount as usize + usize::from(self.chance(amount.fract()))
    }
}
