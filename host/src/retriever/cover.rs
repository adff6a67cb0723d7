//! One ranking from those of a query's parts, in which no part crowds out another.

use crate::nn::math;

/// Units in order, and their scores.
pub type Scored = (Vec<usize>, Vec<f32>);

/// With several parts, each one's scores become log-probabilities, and a unit has its highest. A part
/// with one clear answer thus takes one high rank, however well or badly its words match.
pub fn cover(mut parts: Vec<Scored>) -> Scored {
    // Scores add up several kinds of evidence that overlap, so they overstate their certainty.
    const TEMPERATURE: f32 = 2.0;
    if parts.len() == 1 {
        return parts.swap_remove(0);
    }
    let mut all = Vec::new();
    for (units, scores) in parts {
        let scores = scores.into_iter().map(|score| score / TEMPERATURE);
        let shown: Vec<_> = units.into_iter().zip(scores).filter(|(_, score)| score.is_finite()).collect();
        let normaliser = math::softmax(&mut Vec::from_iter(shown.iter().map(|(_, score)| *score)));
        all.extend(shown.into_iter().map(|(unit, score)| (unit, score - normaliser)));
    }
    all.sort_by_key(|&(unit, _)| unit);
    let highest = |own: &[(usize, f32)]| (own[0].0, own.iter().map(|(_, score)| *score).fold(f32::MIN, f32::max));
    all.chunk_by(|a, b| a.0 == b.0).map(highest).unzip()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weak_part_s_answer_comes_before_a_strong_part_s_runners_up() {
        let strong = (vec![0, 1, 2], vec![90.0, 86.0, f32::NEG_INFINITY]);
        let (weak, hidden) = ((vec![1, 2, 3], vec![-40.0, 3.0, 3.0]), (vec![4], vec![f32::NEG_INFINITY]));
        let (units, scores) = cover(vec![strong, weak, hidden]);
        assert_eq!(units, [0, 1, 2, 3]);
        // σ(2) is 0.8808.
        for (score, expected) in scores.into_iter().zip([0.8808, 0.1192, 0.5, 0.5]) {
            assert!((score.exp() - expected).abs() < 1e-3, "{score} is not ln {expected}");
        }
    }
}
