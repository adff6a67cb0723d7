//! Arithmetic that the compiler can vectorise, inlined into kernels built for each instruction set.
//! Loops that hold a fused multiply-add are `for` loops: a closure that is not inlined loses the
//! instruction set, and calls the C library instead.

const LANES: usize = 16;

/// Folds `term(a, b)` over pairs in a fixed order, on sixteen accumulators.
#[inline(always)]
fn reduce(a: &[f32], b: &[f32], start: f32, term: impl Fn(f32, f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        lanes = std::array::from_fn(|lane| join(lanes[lane], term(a[lane], b[lane])));
    }
    // Kept opaque, or the loop above is vectorised no wider than the steps below.
    let lanes = std::hint::black_box(lanes);
    let eight: [f32; 8] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 8]));
    let four: [f32; 4] = std::array::from_fn(|lane| join(eight[lane], eight[lane + 4]));
    let all = join(join(four[0], four[2]), join(four[1], four[3]));
    a_rest.iter().zip(b_rest).fold(all, |all, (&a, &b)| join(all, term(a, b)))
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub fn sum(x: &[f32]) -> f32 {
    reduce(x, x, 0.0, |x, _| x, |a, b| a + b)
}

#[inline(always)]
fn max(x: &[f32]) -> f32 {
    reduce(x, x, f32::NEG_INFINITY, |x, _| x, |a, b| if a > b { a } else { b })
}

/// `into += factor · x`.
#[inline(always)]
pub fn add_scaled(into: &mut [f32], factor: f32, x: &[f32]) {
    for (into, x) in into.iter_mut().zip(x) {
        *into = x.mul_add(factor, *into);
    }
}

/// Replaces `x` by its softmax, and returns the log of the sum of its exponentials.
#[inline(always)]
pub fn softmax(x: &mut [f32]) -> f32 {
    let max = max(x);
    for x in x.iter_mut() {
        *x = exp(*x - max);
    }
    let sum = sum(x);
    let share = sum.recip();
    x.iter_mut().for_each(|x| *x *= share);
    max + sum.ln()
}

/// Within 2e-7 of `eˣ`, relatively. Below −60 it is 0, so that no later product is subnormal.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    let bounded = x.clamp(-60.0, 88.0);
    let rounded = bounded.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add(-LN_2[1], power.mul_add(-LN_2[0], bounded));
    let taylor = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = taylor.into_iter().fold(1f32 / 720.0, |series, term| series.mul_add(rest, term));
    if x < -60.0 { 0.0 } else { series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23) }
}

/// The standard normal's distribution function and density. Abramowitz and Stegun, 26.2.17.
#[inline(always)]
pub fn normal(x: f32) -> (f32, f32) {
    let density = 0.398_942_3 * exp(-0.5 * x * x);
    let t = x.abs().mul_add(0.231_641_9, 1.0).recip();
    let terms = [-1.821_256, 1.781_477_9, -0.356_563_78, 0.319_381_53];
    let tail = density * t * terms.into_iter().fold(1.330_274_4f32, |series, term| series.mul_add(t, term));
    (if x > 0.0 { 1.0 - tail } else { tail }, density)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    (1.0 + exp(-x)).recip()
}
