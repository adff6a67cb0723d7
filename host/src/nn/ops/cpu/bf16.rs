//! Matrix products on AVX-512's bf16 dot product: bf16 factors, f32 sums.
//!
//! The instruction multiplies *pairs* of neighbours along the summed dimension, held in a `u32`.
//! The right factor is packed in *panels* of 64 columns, (panels, pairs, 64). Each output is
//! summed in one order, so it does not depend on the other rows or on the number of threads.

use std::arch::x86_64::*;

use candle_core::{Device, Result, Tensor};
use multiversion::multiversion;
use rayon::prelude::*;

use super::memory::{fill_blocks, fill_rows, read, write};
use crate::nn::Parameter;
use crate::nn::parameter::Direction;

const PANEL: usize = 64;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Products(());

impl Products {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw")).then_some(Self(()))
    }

    /// `x · weightᵀ` or, backward, `x · weight`; plus `bias` and `residual`.
    pub fn multiply(
        self,
        x: &Tensor,
        weight: &Parameter,
        direction: Direction,
        bias: Option<&[f32]>,
        residual: Option<&[f32]>,
    ) -> Result<Tensor> {
        let ((rows, depth), (outputs, inputs)) = (x.dims2()?, weight.value.dims2()?);
        let (columns, expected_depth) = match direction {
            Direction::Forward => (outputs, inputs),
            Direction::Backward => (inputs, outputs),
        };
        let pack = if let Direction::Forward = direction { pack_transposed } else { pack_panels };
        assert!(depth == expected_depth && bias.is_none_or(|bias| bias.len() == columns));
        assert!(residual.is_none_or(|residual| residual.len() == rows * columns));
        let packed = weight.prepared(direction, || Tensor::new(pack(read(&weight.value)?, inputs), &Device::Cpu))?;

        let pairs = depth.div_ceil(2);
        let mut out = Vec::with_capacity(rows * columns);
        let product = Product {
            left: &pack_rows(read(x)?, depth),
            block: 96,
            row_step: pairs,
            pair_step: 1,
            right: read(packed)?,
            shape: (rows, columns, pairs),
            bias: bias.map(<[f32]>::as_ptr),
            addend: residual.map(<[f32]>::as_ptr),
            out: out.as_mut_ptr(),
        };
        // SAFETY: the sizes were checked above, and the product writes every element.
        unsafe {
            product.run();
            out.set_len(rows * columns);
        }
        Tensor::from_vec(out, (rows, columns), &Device::Cpu)
    }

    /// `gradient += dyᵀ · x`.
    pub fn add_weight_gradient(self, gradient: &Tensor, x: &Tensor, dy: &Tensor) -> Result<()> {
        let ((tokens, inputs), outputs) = (x.dims2()?, dy.dim(1)?);
        assert!(gradient.dims() == [outputs, inputs] && dy.dim(0)? == tokens);
        // SAFETY: only one backward pass adds to a gradient at a time.
        let out = unsafe { write(gradient)? }.as_mut_ptr();
        let product = Product {
            left: &pack_panels(read(dy)?, outputs),
            block: PANEL,
            row_step: 1,
            pair_step: PANEL,
            right: &pack_panels(read(x)?, inputs),
            shape: (outputs, inputs, tokens.div_ceil(2)),
            bias: None,
            addend: Some(out),
            out,
        };
        // SAFETY: the sizes were checked above.
        unsafe { product.run() };
        Ok(())
    }
}

/// `out = left · right + bias + addend`.
struct Product<'a> {
    /// Blocks of `block` rows, each of `block × pairs` elements, laid out by the two steps.
    left: &'a [u32],
    block: usize,
    row_step: usize,
    pair_step: usize,
    right: &'a [u32],
    /// Rows, columns and pairs.
    shape: (usize, usize, usize),
    bias: Option<*const f32>,
    addend: Option<*const f32>,
    out: *mut f32,
}

// SAFETY: each task writes its own tile of `out`, and reads only that tile of `addend`.
unsafe impl Sync for Product<'_> {}

impl Product<'_> {
    unsafe fn run(&self) {
        let (rows, columns, pairs) = self.shape;
        let panels = columns.div_ceil(PANEL);
        (0..rows.div_ceil(self.block) * panels).into_par_iter().for_each(|task| {
            let (first, column) = (task / panels * self.block, task % panels * PANEL);
            let height = self.block.min(rows - first);
            for row in (0..height).step_by(6) {
                let tile = [
                    Self::tile::<1>,
                    Self::tile::<2>,
                    Self::tile::<3>,
                    Self::tile::<4>,
                    Self::tile::<5>,
                    Self::tile::<6>,
                ];
                let left = &self.left[first * pairs + row * self.row_step..];
                // SAFETY: a `Products` exists, and the tile lies inside the matrices.
                unsafe { tile[(height - row).min(6) - 1](self, left.as_ptr(), first + row, column) };
            }
        });
    }

    /// Up to 6 rows of one panel: 24 of the 32 registers.
    #[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
    unsafe fn tile<const ROWS: usize>(&self, left: *const u32, first_row: usize, column: usize) {
        let (_, columns, pairs) = self.shape;
        let as_pairs = |bits: __m512i| unsafe { std::mem::transmute::<__m512i, __m512bh>(bits) };
        let mut sums = [[_mm512_setzero_ps(); 4]; ROWS];
        for (pair, right) in self.right[column * pairs..][..PANEL * pairs].chunks_exact(PANEL).enumerate() {
            let right =
                [0, 16, 32, 48].map(|lane| as_pairs(unsafe { _mm512_loadu_si512(right[lane..].as_ptr().cast()) }));
            for (row, sums) in sums.iter_mut().enumerate() {
                let left = unsafe { *left.add(row * self.row_step + pair * self.pair_step) };
                let left = as_pairs(_mm512_set1_epi32(left as i32));
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = _mm512_dpbf16_ps(*sum, left, right);
                }
            }
        }
        let inside = u64::MAX >> (PANEL - PANEL.min(columns - column));
        for (row, sums) in sums.into_iter().enumerate() {
            for (vector, mut sum) in sums.into_iter().enumerate() {
                let (mask, column) = ((inside >> (16 * vector)) as u16, column + 16 * vector);
                let at = (first_row + row) * columns + column;
                // SAFETY: the mask leaves out the columns past the matrix's edge.
                unsafe {
                    if let Some(bias) = self.bias {
                        sum = _mm512_add_ps(sum, _mm512_maskz_loadu_ps(mask, bias.wrapping_add(column)));
                    }
                    if let Some(addend) = self.addend {
                        sum = _mm512_add_ps(sum, _mm512_maskz_loadu_ps(mask, addend.wrapping_add(at)));
                    }
                    _mm512_mask_storeu_ps(self.out.wrapping_add(at), mask, sum);
                }
            }
        }
    }
}

/// Two numbers, each rounded to the nearest bf16.
#[inline(always)]
fn pair(low: f32, high: f32) -> u32 {
    let rounded = |x: f32| x.to_bits().wrapping_add(0x7fff + (x.to_bits() >> 16 & 1));
    rounded(low) >> 16 | rounded(high) & 0xffff_0000
}

/// (rows, width) to (rows, pairs).
fn pack_rows(x: &[f32], width: usize) -> Vec<u32> {
    fill_rows(x.len() / width, width.div_ceil(2), |rows, out| pair_along_rows(out, &x[rows.start * width..], width)).0
}

/// (depth, columns) to panels.
fn pack_panels(x: &[f32], columns: usize) -> Vec<u32> {
    let length = (x.len() / columns).div_ceil(2) * PANEL;
    fill_blocks(std::iter::repeat_n(length, columns.div_ceil(PANEL)), |panel, out| {
        pair_across_rows(out, x, columns, panel)
    })
    .0
}

/// (columns, depth) to panels.
fn pack_transposed(x: &[f32], depth: usize) -> Vec<u32> {
    let pairs = depth.div_ceil(2);
    let pack = |panel: usize, out: &mut [u32]| {
        let mut rows = vec![0; PANEL * pairs];
        pair_along_rows(&mut rows, &x[panel * PANEL * depth..], depth);
        for (pair, out) in out.chunks_exact_mut(PANEL).enumerate() {
            out.iter_mut().zip(rows.chunks_exact(pairs)).for_each(|(out, row)| *out = row[pair]);
        }
    };
    fill_blocks(std::iter::repeat_n(PANEL * pairs, (x.len() / depth).div_ceil(PANEL)), pack).0
}

#[multiversion(targets("x86_64+avx512f+avx512bw"))]
fn pair_along_rows(out: &mut [u32], x: &[f32], width: usize) {
    for (out, row) in out.chunks_exact_mut(width.div_ceil(2)).zip(x.chunks_exact(width)) {
        let (twos, odd) = row.as_chunks::<2>();
        out.iter_mut().zip(twos).for_each(|(out, &[low, high])| *out = pair(low, high));
        if let [last] = odd {
            out[twos.len()] = pair(*last, 0.0);
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw"))]
fn pair_across_rows(out: &mut [u32], x: &[f32], columns: usize, panel: usize) {
    let span = panel * PANEL..columns.min((panel + 1) * PANEL);
    for (out, rows) in out.chunks_exact_mut(PANEL).zip(x.chunks(2 * columns)) {
        let (low, high) = rows.split_at(columns);
        let high = high.get(span.clone()).unwrap_or(&[0.0; PANEL]);
        match (<&[f32; PANEL]>::try_from(&low[span.clone()]), <&[f32; PANEL]>::try_from(high)) {
            (Ok(low), Ok(high)) => {
                out.copy_from_slice(&std::array::from_fn::<_, PANEL, _>(|at| pair(low[at], high[at])))
            }
            _ => out
                .iter_mut()
                .zip(low[span.clone()].iter().zip(high))
                .for_each(|(out, (&low, &high))| *out = pair(low, high)),
        }
    }
}
