//! Candle's CPU tensors as slices, and buffers that many threads fill.

use std::mem::MaybeUninit;

use bytemuck::Zeroable;
use candle_core::{Result, Storage, Tensor, WithDType, bail};
use rayon::prelude::*;

fn elements<T: WithDType>(tensor: &Tensor) -> Result<*mut [T]> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cpu(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets()) else {
        bail!("the fused CPU ops take contiguous CPU tensors")
    };
    Ok(std::ptr::from_ref(&storage.as_slice::<T>()?[start..end]).cast_mut())
}

pub fn read<T: WithDType>(tensor: &Tensor) -> Result<&[T]> {
    // SAFETY: a tensor's buffer never moves, and lives as long as the tensor.
    Ok(unsafe { &*elements(tensor)? })
}

/// # Safety
/// Nothing else may read or write the tensor while the slice lives.
#[expect(clippy::mut_from_ref, reason = "candle's tensors are written through shared references")]
pub unsafe fn write(tensor: &Tensor) -> Result<&mut [f32]> {
    // SAFETY: as in `read`, and the caller promises that the slice is alone.
    Ok(unsafe { &mut *elements(tensor)? })
}

/// A buffer of consecutive blocks with the given lengths, each filled by one call on some thread.
/// Also returns the calls' results, in order.
pub fn fill_blocks<T: Zeroable + Send, R: Send>(
    lengths: impl Iterator<Item = usize> + Clone,
    fill: impl Fn(usize, &mut [T]) -> R + Sync,
) -> (Vec<T>, Vec<R>) {
    let total = lengths.clone().sum();
    let mut buffer = Vec::with_capacity(total);
    let mut rest = buffer.spare_capacity_mut();
    let blocks: Vec<&mut [MaybeUninit<T>]> = lengths.filter_map(|length| rest.split_off_mut(..length)).collect();
    // Each thread zeroes a block just before it fills it, while the block is in its cache.
    let zero_and_fill = |(index, block): (usize, &mut [MaybeUninit<T>])| {
        block.fill_with(MaybeUninit::zeroed);
        // SAFETY: zeros are a valid `T`.
        fill(index, unsafe { block.assume_init_mut() })
    };
    let results = blocks.into_par_iter().enumerate().map(zero_and_fill).collect();
    // SAFETY: the blocks cover the first `total` elements, and each was initialised.
    unsafe { buffer.set_len(total) };
    (buffer, results)
}

/// As [`fill_blocks`], for a matrix: `fill` gets a range of rows and their elements. The blocks do
/// not depend on the number of threads, so neither do sums over them.
pub fn fill_rows<T: Zeroable + Send, R: Send>(
    rows: usize,
    width: usize,
    fill: impl Fn(std::ops::Range<usize>, &mut [T]) -> R + Sync,
) -> (Vec<T>, Vec<R>) {
    const BLOCK_ELEMENTS: usize = 1 << 15;
    let step = BLOCK_ELEMENTS.div_ceil(width);
    let block = |index: usize| index * step..rows.min((index + 1) * step);
    fill_blocks((0..rows.div_ceil(step)).map(|index| block(index).len() * width), |index, out| fill(block(index), out))
}
