//! Kernels that work on a block of rows, built for each instruction set and picked at run time.

use multiversion::multiversion;

use super::math::{add_scaled, dot, normal, sigmoid, softmax, sum};
use crate::nn::ops::{Activation, Heads, Update};

/// Writes a row with unit mean square, and zero mean if `centred`. Returns what it was scaled by.
#[inline(always)]
fn standardise(out: &mut [f32], x: &[f32], centred: bool, epsilon: f32) -> f32 {
    let width = x.len() as f32;
    let mean = if centred { sum(x) / width } else { 0.0 };
    out.iter_mut().zip(x).for_each(|(out, x)| *out = x - mean);
    let scale = (dot(out, out) / width + epsilon).sqrt().recip();
    out.iter_mut().for_each(|out| *out *= scale);
    scale
}

#[multiversion(targets = "simd")]
pub fn norm(out: &mut [f32], x: &[f32], gain: &[f32], bias: Option<&[f32]>, epsilon: f32) {
    for (out, x) in out.chunks_mut(gain.len()).zip(x.chunks(gain.len())) {
        standardise(out, x, bias.is_some(), epsilon);
        out.iter_mut().zip(gain).for_each(|(out, gain)| *out *= gain);
        if let Some(bias) = bias {
            add_scaled(out, 1.0, bias);
        }
    }
}

/// Adds to `dx`, and returns these rows' part of the gain's gradient.
#[multiversion(targets = "simd")]
pub fn norm_backward(dx: &mut [f32], x: &[f32], dy: &[f32], gain: &[f32], centred: bool, epsilon: f32) -> Vec<f32> {
    let width = gain.len();
    let (mut d_gain, mut standard, mut d_standard) = (vec![0.0; width], vec![0.0; width], vec![0.0; width]);
    for ((dx, x), dy) in dx.chunks_mut(width).zip(x.chunks(width)).zip(dy.chunks(width)) {
        let scale = standardise(&mut standard, x, centred, epsilon);
        d_gain.iter_mut().zip(dy.iter().zip(&standard)).for_each(|(sum, (dy, standard))| *sum += dy * standard);
        d_standard.iter_mut().zip(dy.iter().zip(gain)).for_each(|(out, (dy, gain))| *out = dy * gain);
        let mean = if centred { sum(&d_standard) / width as f32 } else { 0.0 };
        let along = dot(&d_standard, &standard) / width as f32;
        for (dx, (d_standard, standard)) in dx.iter_mut().zip(d_standard.iter().zip(&standard)) {
            *dx += scale * (d_standard - mean - standard * along);
        }
    }
    d_gain
}

/// Adds every row of `x` to `sums`.
#[multiversion(targets = "simd")]
pub fn add_rows(sums: &mut [f32], x: &[f32]) {
    for row in x.chunks(sums.len()) {
        add_scaled(sums, 1.0, row);
    }
}

/// `out` has rows of `width`.
#[multiversion(targets = "simd")]
pub fn activate(out: &mut [f32], x: &[f32], width: usize, activation: Activation) {
    if activation == Activation::Gelu {
        for (out, &x) in out.iter_mut().zip(x) {
            *out = x * normal(x).0;
        }
        return;
    }
    for (out, x) in out.chunks_mut(width).zip(x.chunks(2 * width)) {
        for (out, (&gate, up)) in out.iter_mut().zip(x.iter().zip(&x[width..])) {
            *out = gate * sigmoid(gate) * up;
        }
    }
}

/// `dy` has rows of `width`.
#[multiversion(targets = "simd")]
pub fn activate_backward(dx: &mut [f32], x: &[f32], dy: &[f32], width: usize, activation: Activation) {
    if activation == Activation::Gelu {
        for (dx, (&x, dy)) in dx.iter_mut().zip(x.iter().zip(dy)) {
            let (below, density) = normal(x);
            *dx = dy * x.mul_add(density, below);
        }
        return;
    }
    for ((dx, x), dy) in dx.chunks_mut(2 * width).zip(x.chunks(2 * width)).zip(dy.chunks(width)) {
        let (d_gate, d_up) = dx.split_at_mut(width);
        for ((d_gate, d_up), ((&gate, up), dy)) in d_gate.iter_mut().zip(d_up).zip(x.iter().zip(&x[width..]).zip(dy)) {
            let open = sigmoid(gate);
            *d_gate = dy * up * open * gate.mul_add(1.0 - open, 1.0);
            *d_up = dy * gate * open;
        }
    }
}

/// Turns one token's query and key heads. `sign` is −1 to turn them back.
#[multiversion(targets = "simd")]
pub fn rotate(qkv: &mut [f32], turns: &[f32], heads: Heads, sign: f32) {
    let (cosines, sines) = turns.split_at(heads.width / 2);
    for head in qkv.chunks_mut(heads.width).take(heads.queries + heads.keys) {
        let (firsts, seconds) = head.split_at_mut(heads.width / 2);
        for ((first, second), (cos, sin)) in firsts.iter_mut().zip(seconds).zip(cosines.iter().zip(sines)) {
            (*first, *second) = (*first * cos - *second * sign * sin, *second * cos + *first * sign * sin);
        }
    }
}

#[multiversion(targets = "simd")]
pub fn log_prob(logits: &[f32], target: usize, scratch: &mut Vec<f32>) -> f32 {
    logits.clone_into(scratch);
    logits[target] - softmax(scratch)
}

/// Replaces one row of logits by its gradient.
#[multiversion(targets = "simd")]
pub fn log_prob_backward(logits: &mut [f32], target: usize, d_log_prob: f32) {
    softmax(logits);
    logits[target] -= 1.0;
    logits.iter_mut().for_each(|logit| *logit *= -d_log_prob);
}

#[multiversion(targets = "simd")]
pub fn sum_of_squares(x: &[f32]) -> f32 {
    dot(x, x)
}

#[multiversion(targets = "simd")]
pub fn adamw(
    value: &mut [f32],
    gradient: &mut [f32],
    mean: &mut [f32],
    variance: &mut [f32],
    scale: f32,
    update: &Update,
) {
    let [first, second] = Update::BETAS;
    let Update { kept, step_size, variance_scale, .. } = *update;
    // The moments of a rare word decay towards subnormal numbers, which are slow on some processors.
    let flushed = |x: f32| if x.abs() < 1e-30 { 0.0 } else { x };
    for ((value, gradient), (mean, variance)) in value.iter_mut().zip(gradient).zip(mean.iter_mut().zip(variance)) {
        let clipped = std::mem::take(gradient) * scale;
        *mean = flushed(first * *mean + (1.0 - first) * clipped);
        *variance = flushed(second * *variance + (1.0 - second) * clipped * clipped);
        *value = kept * *value - step_size * *mean / ((variance_scale * *variance).sqrt() + Update::EPSILON);
    }
}
