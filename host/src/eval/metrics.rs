//! One query's scores, from 0 to 1.

use std::collections::HashSet;

use crate::corpus::Judgements;

/// Every metric looks at the first ten results at most.
pub const DEPTH: usize = 10;

/// The first name of each list is its headline.
pub const BY_DOCUMENT: &[&str] = &["ndcg@10", "hits@1", "hits@5", "hits@10", "mrr@10", "map@10", "recall@10"];
pub const BY_PASSAGE: &[&str] = &["hits@4", "hits@10", "mrr@10", "map@10", "all-facts@10"];

/// Scores distinct documents as trec_eval does: a document's gain is its grade.
pub fn by_document(judgements: &Judgements, ranking: &[&str]) -> Vec<f64> {
    let gains: Vec<f64> = ranking.iter().take(DEPTH).map(|id| judgements.get(*id).copied().unwrap_or(0.0)).collect();
    let mut ideal: Vec<f64> = judgements.values().copied().collect();
    ideal.sort_by(|a, b| b.total_cmp(a));
    let discounted =
        |gains: &[f64]| (2..).zip(gains).take(DEPTH).map(|(at, gain)| gain / f64::from(at).log2()).sum::<f64>();
    let ranks: Vec<u32> = (1..).zip(&gains).filter(|(_, gain)| **gain > 0.0).map(|(rank, _)| rank).collect();
    let precisions: f64 = (1..).zip(&ranks).map(|(found, &rank)| f64::from(found) / f64::from(rank)).sum();
    let (first, relevant) = (ranks.first().copied(), judgements.len() as f64);
    let ndcg = discounted(&gains) / discounted(&ideal);
    vec![
        ndcg,
        hit(first, 1),
        hit(first, 5),
        hit(first, 10),
        reciprocal(first),
        precisions / relevant,
        ranks.len() as f64 / relevant,
    ]
}

/// Scores passages as MultiHop-RAG does: one is relevant if it holds a fact.
pub fn by_passage(facts: &[String], passages: &[&str]) -> Vec<f64> {
    let mut missing: HashSet<&String> = facts.iter().collect();
    let (mut first, mut precisions) = (None, 0.0);
    for (rank, passage) in (1..).zip(passages).take(DEPTH) {
        let before = missing.len();
        missing.retain(|fact| !holds_fact(passage, fact));
        first = first.or((missing.len() < before).then_some(rank));
        precisions += (before - missing.len()) as f64 / f64::from(rank);
    }
    vec![
        hit(first, 4),
        hit(first, 10),
        reciprocal(first),
        precisions / facts.len().min(DEPTH) as f64,
        missing.is_empty().into(),
    ]
}

/// Spaces and line feeds are ignored, and case is not.
pub fn holds_fact(passage: &str, fact: &str) -> bool {
    passage.replace([' ', '\n'], "").contains(&fact.replace([' ', '\n'], ""))
}

fn hit(first: Option<u32>, depth: u32) -> f64 {
    first.is_some_and(|rank| rank <= depth).into()
}

fn reciprocal(first: Option<u32>) -> f64 {
    first.map_or(0.0, |rank| 1.0 / f64::from(rank))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(actual: Vec<f64>, expected: &[f64]) {
        assert_eq!(actual.iter().map(|score| (score * 1e4).round() / 1e4).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn documents_are_scored_by_rank_and_grade() {
        let judgements = Judgements::from([("a".into(), 1.0), ("b".into(), 2.0), ("c".into(), 1.0)]);
        // (1 / log₂3 + 2 / log₂5) / (2 + 1 / log₂3 + 1 / 2), and (1/2 + 2/4) / 3.
        check(by_document(&judgements, &["x", "a", "y", "b"]), &[0.4766, 0.0, 1.0, 1.0, 0.5, 0.3333, 0.6667]);
        check(by_document(&judgements, &[]), &[0.0; 7]);
    }

    #[test]
    fn a_fact_counts_where_it_is_first_found() {
        let facts = ["tide turns".to_string(), "fog lifts".to_string()];
        let passages = ["Tide turns", "the tide\nturns", "tide turns", "no", "fog  lifts"];
        check(by_passage(&facts, &passages), &[1.0, 1.0, 0.5, 0.35, 1.0]);
        check(by_passage(&facts, &["", "", "", "", "fog lifts"]), &[0.0, 1.0, 0.2, 0.1, 0.0]);
    }
}
