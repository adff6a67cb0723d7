//! A sampled softmax over atomic identifiers, whose cost does not depend on how many there are.

use rand::Rng;

/// The rows that stand in for the whole table during one step.
pub struct Sample {
    /// Sorted.
    pub rows: Vec<u32>,
    /// For each row, the log of how many it stands for. Added to the logits, they make the
    /// softmax's normaliser right on average.
    pub corrections: Vec<f32>,
}

impl Sample {
    /// The `targets`, which stand for themselves, and `size` of the table's rows at random.
    pub fn draw(table: usize, targets: impl Iterator<Item = usize>, size: usize, random: &mut impl Rng) -> Self {
        let stands_for = (table as f32 / size as f32).ln();
        let drawn = rand::seq::index::sample(random, table, size).into_iter().map(|row| (row as u32, stands_for));
        let mut rows: Vec<(u32, f32)> = targets.map(|row| (row as u32, 0.0)).chain(drawn).collect();
        // The sort is stable, so a target that was also drawn stays a target.
        rows.sort_by_key(|&(row, _)| row);
        rows.dedup_by_key(|&mut (row, _)| row);
        let (rows, corrections) = rows.into_iter().unzip();
        Self { rows, corrections }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_normaliser_is_right_on_average() {
        const DRAWS: usize = 4000;
        let mass = |row: u32| if row < 2 { 30.0 } else { (row % 7) as f32 };
        let mut random = crate::seed::generator(0, "sample", 0);
        let estimate = |_| {
            let Sample { rows, corrections } = Sample::draw(100, [1, 0, 1].into_iter(), 20, &mut random);
            rows.into_iter().zip(corrections).map(|(row, correction)| mass(row) * correction.exp()).sum::<f32>()
        };
        let (mean, exact) = ((0..DRAWS).map(estimate).sum::<f32>() / DRAWS as f32, (0..100).map(mass).sum::<f32>());
        assert!((mean / exact - 1.0).abs() < 0.01, "{mean} is not {exact}");
    }
}
