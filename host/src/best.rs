//! The best few of many scores.

use std::cmp::Ordering;

/// The `count` highest scores above −∞, each with its number, best first. Of equals, the earlier wins.
pub fn best(scores: impl IntoIterator<Item = (usize, f32)>, count: usize) -> Vec<(usize, f32)> {
    let order = |a: &(usize, f32), b: &(usize, f32)| -> Ordering { b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)) };
    let (mut kept, mut floor) = (Vec::new(), f32::MIN);
    for scored in scores {
        if scored.1 >= floor {
            kept.push(scored);
            if kept.len() / 2 > count {
                floor = kept.select_nth_unstable_by(count, order).1.1;
                kept.truncate(count);
            }
        }
    }
    kept.sort_unstable_by(order);
    kept.truncate(count);
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn the_best_are_the_start_of_a_stable_sort(grades in prop::collection::vec(0..9u8, 0..200), count in 0..20usize) {
            let scores = grades.iter().map(|&grade| f32::from(grade).ln()).enumerate();
            let mut sorted: Vec<_> = scores.clone().filter(|(_, score)| score.is_finite()).collect();
            sorted.sort_by(|a, b| b.1.total_cmp(&a.1));
            sorted.truncate(count);
            prop_assert_eq!(super::best(scores.rev(), count), sorted);
        }
    }
}
