//! Vectors in four bits a dimension, for a first pass over all of them.
//!
//! An encoder's vectors lie close together, and a few dimensions vary far more than the rest. So what
//! is coded is each one's distance from the mean, in units of each dimension's own spread.

use anyhow::Result;
use multiversion::multiversion;
use rayon::prelude::*;

use crate::arrays::{Array, ArrayFile, Contents};
use crate::nn::math;

/// The vectors of a block lie side by side, one to a lane, so that no sum has to cross lanes.
const LANES: usize = 32;
/// The dimensions in one `u16`.
const PACKED: usize = 4;
/// Codes run from 0 to 15, and this one would be no distance.
const MIDDLE: f32 = 7.5;
const LARGEST_WEIGHT: f32 = 127.0;

pub struct Codes {
    mean: Array<f32>,
    spread: Array<f32>,
    /// For each vector, the spreads between one code and the next. Its farthest dimension is not clipped.
    steps: Array<f32>,
    /// (blocks, dimensions / `PACKED`, `LANES`)
    packed: Array<u16>,
}

impl Codes {
    pub fn new(count: usize, width: usize, vector: impl Fn(usize) -> Vec<f32> + Sync) -> Self {
        let (mean, spread) = mean_and_spread(count, width, &vector);
        let (mut steps, mut packed) = (vec![0.0; count], vec![0; count.div_ceil(LANES) * block_length(width)]);
        let blocks = packed.par_chunks_mut(block_length(width)).zip(steps.par_chunks_mut(LANES));
        blocks.enumerate().for_each(|(number, (block, steps))| {
            for (lane, step) in steps.iter_mut().enumerate() {
                let mut distances = vector(number * LANES + lane);
                distances.iter_mut().zip(&mean).zip(&spread).for_each(|((x, mean), spread)| *x = (*x - mean) / spread);
                *step = largest(&distances) / MIDDLE;
                for (dimension, distance) in distances.into_iter().enumerate() {
                    let code = (distance / *step + MIDDLE + 0.5) as u16;
                    block[dimension / PACKED * LANES + lane] |= code << (4 * (dimension % PACKED));
                }
            }
        });
        Self { mean: mean.into(), spread: spread.into(), steps: steps.into(), packed: packed.into() }
    }

    /// Each vector's dot product with `query`.
    pub fn products(&self, query: &[f32]) -> Vec<f32> {
        const BLOCKS_AT_ONCE: usize = 256;
        let weights: Vec<f32> = query.iter().zip(&*self.spread).map(|(x, spread)| x * spread).collect();
        let weight_step = largest(&weights) / LARGEST_WEIGHT;
        let mut weights: Vec<i16> = weights.iter().map(|weight| (weight / weight_step).round() as i16).collect();
        weights.resize(query.len().next_multiple_of(PACKED), 0);
        let (at_mean, at_middle) =
            (math::dot(query, &self.mean), MIDDLE * weights.iter().map(|&w| f32::from(w)).sum::<f32>());

        let mut products = vec![0.0; self.steps.len().next_multiple_of(LANES)];
        let packed = self.packed.par_chunks(BLOCKS_AT_ONCE * block_length(query.len()));
        let pieces = products.par_chunks_mut(BLOCKS_AT_ONCE * LANES).zip(self.steps.par_chunks(BLOCKS_AT_ONCE * LANES));
        pieces.zip(packed).for_each(|((products, steps), packed)| {
            weighted_sums(products.as_chunks_mut().0, packed.as_chunks().0, weights.as_chunks().0);
            products
                .iter_mut()
                .zip(steps)
                .for_each(|(sum, step)| *sum = at_mean + (*sum - at_middle) * weight_step * step);
        });
        products.truncate(self.steps.len());
        products
    }

    pub fn contents(&self) -> Contents<'_> {
        let contents = Contents::default().array("mean", &self.mean).array("spread", &self.spread);
        contents.array("steps", &self.steps).array("codes", &self.packed)
    }

    pub fn open(file: &ArrayFile, count: usize, width: usize) -> Result<Self> {
        let (mean, spread) = (file.array("mean")?, file.array("spread")?);
        let (steps, packed) = (file.array("steps")?, file.array("codes")?);
        let expected = [width, width, count, count.div_ceil(LANES) * block_length(width)];
        file.check([mean.len(), spread.len(), steps.len(), packed.len()] == expected)?;
        Ok(Self { mean, spread, steps, packed })
    }
}

/// Each vector's codes times `weights`, summed.
#[multiversion(targets = "simd")]
fn weighted_sums(sums: &mut [[f32; LANES]], packed: &[[u16; LANES]], weights: &[[i16; PACKED]]) {
    // Sixteen products of a code and a weight fit in an `i16`, of which a register holds twice as many.
    const SUMMED_NARROW: usize = 16 / PACKED;
    for (sums, block) in sums.iter_mut().zip(packed.chunks_exact(weights.len())) {
        let mut wide = [0i32; LANES];
        for (words, weights) in block.chunks(SUMMED_NARROW).zip(weights.chunks(SUMMED_NARROW)) {
            let mut narrow = [0i16; LANES];
            for (words, [a, b, c, d]) in words.iter().zip(weights) {
                for (sum, word) in narrow.iter_mut().zip(words) {
                    let code = |place: u16| (word >> (4 * place) & 15) as i16;
                    *sum += code(0) * a + code(1) * b + code(2) * c + code(3) * d;
                }
            }
            wide.iter_mut().zip(narrow).for_each(|(wide, narrow)| *wide += i32::from(narrow));
        }
        sums.iter_mut().zip(wide).for_each(|(sum, wide)| *sum = wide as f32);
    }
}

fn block_length(width: usize) -> usize {
    width.div_ceil(PACKED) * LANES
}

/// Of the magnitudes, and never 0.
fn largest(values: &[f32]) -> f32 {
    values.iter().fold(1e-30, |largest, value| value.abs().max(largest))
}

/// Of each dimension, over an even sample.
fn mean_and_spread(count: usize, width: usize, vector: impl Fn(usize) -> Vec<f32>) -> (Vec<f32>, Vec<f32>) {
    const SAMPLE: usize = 1 << 14;
    let sample: Vec<Vec<f32>> = (0..count).step_by(count.div_ceil(SAMPLE)).map(vector).collect();
    let mean_of = |value: &dyn Fn(usize, f32) -> f32| {
        let mut means = vec![0.0; width];
        for (dimension, &x) in sample.iter().flat_map(|vector| vector.iter().enumerate()) {
            means[dimension] += value(dimension, x) / sample.len() as f32;
        }
        means
    };
    let mean = mean_of(&|_, x| x);
    let variances = mean_of(&|dimension, x| (x - mean[dimension]).powi(2));
    // A vector may stray in a dimension where the sample never does, and would lose all the others to it.
    let least = (variances.iter().sum::<f32>() / width as f32 / 16.0).max(1e-12);
    (mean, variances.into_iter().map(|variance| variance.max(least).sqrt()).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::Rng;

    use super::*;
    use crate::seed;

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        /// Far from the origin, as an encoder's are.
        #[test]
        fn products_are_close_against_how_much_they_differ(count in 40..200usize, width in 8..100usize, seed: u64) {
            let vector = |at: usize| -> Vec<f32> {
                let mut random = seed::generator(seed, "vector", at as u64);
                (0..width).map(|dimension| 3.0 + (1 + dimension % 3) as f32 * random.random_range(-0.1..0.1)).collect()
            };
            let query = vector(count);
            let exact: Vec<f32> = (0..count).map(|at| math::dot(&vector(at), &query)).collect();
            let mean = exact.iter().sum::<f32>() / count as f32;
            let rough = Codes::new(count, width, vector).products(&query);
            let error: f32 = rough.iter().zip(&exact).map(|(rough, exact)| (rough - exact).powi(2)).sum();
            prop_assert_eq!(rough.len(), count);
            prop_assert!(error < 0.02 * exact.iter().map(|exact| (exact - mean).powi(2)).sum::<f32>());
        }
    }

    #[test]
    fn the_largest_sums_do_not_overflow() {
        let mut sums = [[0.0; LANES]];
        weighted_sums(&mut sums, &[[u16::MAX; LANES]; 9], &[[-LARGEST_WEIGHT as i16; PACKED]; 9]);
        assert_eq!(sums, [[-36.0 * 15.0 * LARGEST_WEIGHT; LANES]]);
    }
}
