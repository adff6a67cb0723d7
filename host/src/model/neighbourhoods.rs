//! Groups of atomic identifiers whose rows are alike.

use anyhow::Result;
use candle_core::Tensor;

use crate::nn::Ops;

/// Rows that are read at once, and that a direction is estimated from.
const PIECE: usize = 2048;

/// Halves the table across the direction in which its rows differ most, and each half likewise,
/// until no part has over `most` rows. Each part is sorted.
pub fn neighbourhoods(ops: &dyn Ops, table: &Tensor, most: usize) -> Result<Vec<Vec<u32>>> {
    let (mut parts, mut waiting) = (Vec::new(), vec![Vec::from_iter(0..table.dim(0)? as u32)]);
    while let Some(mut rows) = waiting.pop() {
        rows.sort_unstable();
        if rows.len() <= most {
            parts.push(rows);
            continue;
        }
        let sample: Vec<u32> = rows.iter().copied().step_by(rows.len().div_ceil(PIECE)).collect();
        let direction = widest_direction(&ops.gather(table, &sample)?)?;
        let mut placed: Vec<(f32, u32)> = Vec::with_capacity(rows.len());
        for rows in rows.chunks(PIECE) {
            let places = ops.gather(table, rows)?.matmul(&direction)?.flatten_all()?.to_vec1::<f32>()?;
            placed.extend(places.into_iter().zip(rows.iter().copied()));
        }
        placed.sort_by(|a, b| a.0.total_cmp(&b.0));
        waiting.extend(placed.chunks(rows.len().div_ceil(2)).map(|half| half.iter().map(|&(_, row)| row).collect()));
    }
    Ok(parts)
}

/// The first principal component, by power iteration, as a column.
fn widest_direction(rows: &Tensor) -> Result<Tensor> {
    const ROUNDS: usize = 16;
    let centred = rows.broadcast_sub(&rows.mean_keepdim(0)?)?;
    let mut direction = centred.narrow(0, 0, 1)?.t()?.contiguous()?;
    for _ in 0..ROUNDS {
        direction = centred.t()?.matmul(&centred.matmul(&direction)?)?;
        direction = direction.broadcast_div(&(direction.sqr()?.sum_all()? + 1e-24)?.sqrt()?)?;
    }
    Ok(direction)
}

#[cfg(test)]
mod tests {
    use candle_core::Device;
    use rand::Rng;

    use super::*;
    use crate::nn::Backend;

    #[test]
    fn clusters_stay_together() {
        let mut random = crate::seed::generator(0, "rows", 0);
        let centre = |row: usize| [[3.0, 0.0, 9.0], [3.0, 1.0, 9.0], [0.0, 0.0, 9.0], [0.0, 0.0, 8.0]][row % 4];
        let values = (0..40).flat_map(centre).map(|x: f32| x + random.random_range(-0.1..0.1)).collect();
        let table = Tensor::from_vec(values, (40, 3), &Device::Cpu).unwrap();
        let mut parts = neighbourhoods(Backend::cpu().ops, &table, 12).unwrap();
        parts.sort();
        assert_eq!(parts, [0, 1, 2, 3].map(|first| Vec::from_iter((first..40).step_by(4))));
    }
}
