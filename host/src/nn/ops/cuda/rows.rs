//! Copies and sums of chosen rows.

use candle_core::{Result, Tensor};

use super::launch::{Kernels, Packs, source};
use super::memory::check_indices;

/// A matrix, and the rows of it that are meant: without a list, each in turn.
pub type Chosen<'a> = (&'a Tensor, Option<&'a Tensor>);

/// Where `source` is the wider, copies the ends of its rows.
pub fn copy(kernels: &Kernels, (out, out_rows): Chosen, (source, source_rows): Chosen) -> Result<()> {
    let (packs, rows) = (Packs::of_rows(out)?, source_rows.unwrap_or(source).dim(0)?);
    let (kernel, source_packs) =
        (kernels.get(source!("copy_rows.cu"), "copy_rows", packs, "")?, source.dim(1)? / packs.size);
    kernel.for_each(rows * packs.count, &[out, &out_rows, source, &source_rows, &packs.count, &source_packs])
}

/// Adds every row of `delta` to the vector `sums`, if there is one.
pub fn add_all(kernels: &Kernels, sums: Option<&Tensor>, delta: &Tensor) -> Result<()> {
    sums.map_or(Ok(()), |sums| add_groups(kernels, sums, delta, None))
}

/// Adds each row of `delta` to its row of `table`.
pub fn add_each(kernels: &Kernels, table: &Tensor, rows: &[u32], delta: &Tensor) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    check_indices(rows, table.dim(0)?)?;
    let mut moves: Vec<(u32, u32)> = rows.iter().copied().zip(0..).collect();
    moves.sort_unstable();
    let (mut groups, mut start) = (Vec::new(), 0);
    for group in moves.chunk_by(|a, b| a.0 == b.0) {
        groups.extend([group[0].0, start, start + group.len() as u32]);
        start += group.len() as u32;
    }
    let groups = Tensor::new(groups, table.device())?.reshape(((), 3))?;
    let delta_rows = Tensor::from_iter(moves.into_iter().map(|(_, from)| from), table.device())?;
    add_groups(kernels, table, delta, Some((&groups, &delta_rows)))
}

fn add_groups(kernels: &Kernels, table: &Tensor, delta: &Tensor, grouping: Option<(&Tensor, &Tensor)>) -> Result<()> {
    let ((groups, delta_rows), packs, rows) = (grouping.unzip(), Packs::of_rows(delta)?, delta.dim(0)?);
    let count = groups.map_or(Ok(1), |groups| groups.dim(0))?;
    // The larger the groups, the more of a block's threads go down the rows instead of across them.
    let lanes = (rows / count).next_power_of_two().clamp(4, 256);
    let across = (128 / lanes).max(2);
    let kernel = kernels.get(source!("add_rows.cu"), "add_rows", packs, &format!("SUM {}", table.dtype().as_str()))?;
    let grid = [count, packs.count.div_ceil(across)];
    kernel.launch(grid, [across, lanes], &[table, delta, &groups, &delta_rows, &rows, &packs.count])
}
