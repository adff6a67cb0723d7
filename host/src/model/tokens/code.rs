//! A token's hidden state in two bits a dimension, and how closely a text's tokens match such codes.

use multiversion::multiversion;

use crate::nn::math;

const IN_A_BYTE: usize = 4;

/// The four dimensions that each byte holds: −3, −1, 1 or 3.
const LEVELS: [[i16; IN_A_BYTE]; 256] = {
    let (mut levels, mut at) = ([[0; IN_A_BYTE]; 256], 0);
    while at < 256 * IN_A_BYTE {
        let (byte, place) = (at / IN_A_BYTE, at % IN_A_BYTE);
        levels[byte][place] = 2 * (byte as i16 >> (2 * place) & 3) - 3;
        at += 1;
    }
    levels
};

pub fn bytes_a_token(width: usize) -> usize {
    width.div_ceil(IN_A_BYTE)
}

/// The codes of states that lie end to end. Only a state's direction is kept.
#[multiversion(targets = "simd")]
pub fn pack(states: &[f32], width: usize) -> Vec<u8> {
    let mut codes = Vec::with_capacity(states.len() / width * bytes_a_token(width));
    for state in states.chunks(width) {
        // For normal values, the step with the least error is their standard deviation.
        let step = length(state) / (width as f32).sqrt();
        let level = |&value: &f32| u8::from(value >= -step) + u8::from(value >= 0.0) + u8::from(value >= step);
        let byte = |four: &[f32]| four.iter().rev().fold(0, |byte, value| byte << 2 | level(value));
        codes.extend(state.chunks(IN_A_BYTE).map(byte));
    }
    codes
}

/// The hidden states of a query's tokens.
pub struct QueryTokens {
    /// Each of length `LENGTH`, and as wide as a code.
    states: Vec<i16>,
    width: usize,
}

impl QueryTokens {
    const LENGTH: f32 = 16_384.0;

    pub fn new(states: &[f32], width: usize) -> Self {
        let padded = IN_A_BYTE * bytes_a_token(width);
        let whole = |state: &[f32]| {
            let scale = Self::LENGTH / length(state);
            let values = state.iter().map(move |value| (scale * value).round() as i16);
            values.chain(std::iter::repeat(0)).take(padded).collect::<Vec<_>>()
        };
        Self { states: states.chunks(width).flat_map(whole).collect(), width: padded }
    }

    /// The mean, over the query's tokens, of the cosine with the closest of `codes`.
    pub fn cosine(&self, codes: &[u8]) -> f32 {
        let best = closest(&self.states, codes, self.width);
        best.iter().sum::<f32>() / Self::LENGTH / best.len().max(1) as f32
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn closest(states: &[i16], codes: &[u8], width: usize) -> Vec<f32> {
    let (mut best, mut levels) =
        (vec![-QueryTokens::LENGTH; states.len() / width], vec![[0; IN_A_BYTE]; width / IN_A_BYTE]);
    for code in codes.chunks_exact(width / IN_A_BYTE) {
        levels.iter_mut().zip(code).for_each(|(levels, &byte)| *levels = LEVELS[byte as usize]);
        let levels = levels.as_flattened();
        let scale = (dot(levels, levels) as f32).sqrt().recip();
        for (best, state) in best.iter_mut().zip(states.chunks_exact(width)) {
            *best = best.max(scale * dot(levels, state) as f32);
        }
    }
    best
}

#[inline(always)]
fn dot(a: &[i16], b: &[i16]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[inline(always)]
fn length(state: &[f32]) -> f32 {
    math::dot(state, state).sqrt()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_state_is_cut_at_zero_and_at_its_deviation() {
        assert_eq!(LEVELS[pack(&[-4.0, -1.0, 1.0, 4.0], 4)[0] as usize], [-3, -1, 1, 3]);
    }

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn the_match_is_near_the_mean_of_the_best_exact_cosines(
            values in prop::collection::vec(-1f32..1.0, 8 * 382), queried in 1..4usize
        ) {
            const WIDTH: usize = 382;
            // The passage has the query's second token, and none like the others.
            let passage = [&values[WIDTH..2 * WIDTH], &values[4 * WIDTH..]].concat();
            let cosine = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>() / length(a) / length(b);
            let best = |token| passage.chunks(WIDTH).map(|state| cosine(token, state)).fold(-1.0, f32::max);
            let query = &values[..queried * WIDTH];
            let exact = query.chunks(WIDTH).map(best).sum::<f32>() / queried as f32;
            prop_assert!((QueryTokens::new(query, WIDTH).cosine(&pack(&passage, WIDTH)) - exact).abs() < 0.08);
        }
    }
}
