//! Cuts a ragged batch into tiles, and launches the attention kernels over them.

use std::cmp::Reverse;

use candle_core::{DType, Result, Tensor};

use super::launch::{Argument, Kernels, Packs, source};
use super::memory::{check_indices, unfilled};
use super::rows;
use crate::nn::Batch;
use crate::nn::ops::{Attended, Heads};

/// As in `tensor_cores.cuh`.
const TILE: usize = 64;
const THREADS: usize = 128;

/// A batch as the kernels read it. Every layer shares one.
pub struct Tiling {
    /// A row for each tile, with the fields of the kernels' `Tile`.
    tiles: Tensor,
    key_rows: Tensor,
    slots: Tensor,
    highest_key_row: u32,
}

impl Tiling {
    fn of<'a>(batch: &'a Batch, beside: &Tensor) -> Result<&'a Self> {
        if let Some(tiling) = batch.tiling.get() {
            return Ok(tiling);
        }
        let mut tiles = Vec::new();
        for family in batch.families() {
            for (index, sequence) in family.iter().enumerate() {
                let (rows, keys) = (&sequence.rows, &sequence.keys);
                let readers_end = if index == 0 { family[family.len() - 1].rows.end } else { rows.end };
                tiles.extend(rows.clone().step_by(TILE).map(|row| {
                    let (count, position) = (TILE.min(rows.end - row), batch.positions[row] as usize);
                    [row, count, position, keys.start, keys.len(), rows.start, readers_end].map(|field| field as u32)
                }));
            }
        }
        // The longest blocks start first, so that none is left running alone at the end.
        tiles.sort_by_key(|&[_, _, position, ..]| Reverse(position));
        let tiling = Self {
            tiles: Tensor::from_slice(tiles.as_flattened(), (tiles.len(), 7), beside.device())?,
            key_rows: Tensor::new(&batch.keys[..], beside.device())?,
            slots: Tensor::new(batch.slots(), beside.device())?,
            highest_key_row: batch.keys.iter().copied().max().unwrap_or(0),
        };
        Ok(batch.tiling.get_or_init(|| tiling))
    }
}

/// One layer's attention.
pub struct Attention<'a> {
    kernels: &'a Kernels,
    qkv: &'a Tensor,
    tiling: &'a Tiling,
    heads: Heads,
}

impl<'a> Attention<'a> {
    /// `None` for what the tensor cores do not take.
    pub fn new(kernels: &'a Kernels, qkv: &'a Tensor, batch: &'a Batch, heads: Heads) -> Result<Option<Self>> {
        let fits = qkv.dtype() == DType::BF16 && heads.width.is_multiple_of(16) && heads.width <= 128;
        fits.then(|| Ok(Self { kernels, qkv, tiling: Tiling::of(batch, qkv)?, heads })).transpose()
    }

    pub fn forward(&self, cache: Option<&Tensor>) -> Result<Attended> {
        let Self { qkv, tiling, heads, .. } = *self;
        check_indices(&[tiling.highest_key_row], cache.unwrap_or(qkv).dim(0)?)?;
        if let Some(cache) = cache {
            rows::copy(self.kernels, (cache, Some(&tiling.slots)), (qkv, None))?;
        }
        let output = unfilled((qkv.dim(0)?, heads.query_width()), DType::BF16, qkv)?;
        let log_sums = unfilled((heads.queries, qkv.dim(0)?), DType::F32, qkv)?;
        self.launch("attend", heads.queries, &[&tiling.key_rows, &cache, &output, &log_sums])?;
        Ok(Attended { output, log_sums: Some(log_sums) })
    }

    pub fn backward(&self, output: &Tensor, log_sums: &Tensor, dy: &Tensor) -> Result<Tensor> {
        let Self { qkv, tiling, heads, .. } = *self;
        let d_qkv = unfilled(qkv.shape(), DType::BF16, qkv)?;
        let notes = unfilled((log_sums.elem_count(), 2), DType::F32, qkv)?;
        self.launch("queries_backward", heads.queries, &[&tiling.key_rows, output, log_sums, dy, &notes, &d_qkv])?;
        self.launch("keys_backward", heads.keys, &[dy, &notes, &d_qkv])?;
        Ok(d_qkv)
    }

    fn launch(&self, name: &str, blocks_for_tile: usize, arguments: &[&dyn Argument]) -> Result<()> {
        let Self { kernels, qkv, tiling: Tiling { tiles, .. }, heads } = *self;
        let (source, define) = (source!("tensor_cores.cuh", "attention.cu"), format!("WIDTH {}", heads.width));
        let stage_bytes = TILE * (2 * size_of::<half::bf16>() * (heads.width + 8) + 2 * size_of::<f32>());
        let kernel = kernels.get(source, name, Packs::of_rows(qkv)?, &define)?.with_shared_bytes(2 * stage_bytes)?;
        let (tokens, causal, scale) = (qkv.dim(0)?, usize::from(heads.causal), heads.scale());
        let common: &[&dyn Argument] = &[tiles, qkv, &tokens, &heads.queries, &heads.keys, &causal, &scale];
        kernel.launch([tiles.dim(0)? * blocks_for_tile, 1], [THREADS, 1], &[common, arguments].concat())
    }
}
