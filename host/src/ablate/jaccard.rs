//! The paper's Jaccard analysis: how close synthetic queries come to real ones.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

use crate::corpus::Corpus;
use crate::eval::{TestSet, holds_fact};
use crate::plugin::SyntheticQuery;

/// The percent of test queries for which one set of synthetic queries comes closer than another,
/// or less close. The rest are ties.
#[derive(Debug, PartialEq, Serialize)]
pub struct Contest {
    pub wins: f64,
    pub losses: f64,
}

impl Contest {
    /// `None` if they always tie.
    pub fn between(ours: &[f64], theirs: &[f64]) -> Option<Self> {
        let share =
            |a: &[f64], b: &[f64]| 100.0 * a.iter().zip(b).filter(|(a, b)| a > b).count() as f64 / a.len() as f64;
        (ours != theirs).then(|| Self { wins: share(ours, theirs), losses: share(theirs, ours) })
    }
}

/// For each test query, its highest similarity to a synthetic query of any unit that answers it.
pub fn similarities(test_set: &TestSet, corpus: &Corpus, synthetic: &[SyntheticQuery]) -> Vec<f64> {
    let mut by_document: HashMap<&str, Vec<(usize, &str)>> = HashMap::new();
    for query in synthetic {
        for &unit in &query.positives {
            by_document.entry(corpus.document_of(unit).id()).or_default().push((unit, &query.text));
        }
    }
    let closest = test_set.0.iter().map(|(query, judgements)| {
        let (own, mut answers) = (words(&query.text), HashMap::new());
        let candidates = judgements.keys().filter_map(|id| by_document.get(id.as_str())).flatten();
        let holds_one =
            |unit| query.evidence.is_empty() || query.evidence.iter().any(|fact| holds_fact(corpus.text(unit), fact));
        let of_answers = candidates.filter(|(unit, _)| *answers.entry(*unit).or_insert_with(|| holds_one(*unit)));
        of_answers.map(|(_, text)| jaccard(&own, &words(text))).fold(0.0, f64::max)
    });
    closest.collect()
}

fn words(text: &str) -> HashSet<String> {
    text.unicode_words().map(str::to_lowercase).collect()
}

fn jaccard(a: &HashSet<String>, b: &HashSet<String>) -> f64 {
    a.intersection(b).count() as f64 / a.union(b).count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::{Document, Query};

    #[test]
    fn only_the_answering_units_queries_count() {
        let document = |id: &str| Document {
            id: id.into(),
            title: "".into(),
            text: "Tides turn. Fog lifts.".into(),
            metadata: [].into(),
        };
        let corpus = Corpus::new(vec![document("gold"), document("other")], Some(2));
        let synthetic =
            [("When do tides turn", 0), ("why does fog lift?", 1), ("When does fog lift", 3)].map(|(text, unit)| {
                SyntheticQuery { text: text.into(), kind: "".into(), positives: vec![unit], plugin: "".into() }
            });
        let test = |evidence: &[&str]| {
            let query = Query {
                id: "".into(),
                text: "when does fog lift".into(),
                evidence: evidence.iter().map(|&fact| fact.into()).collect(),
            };
            (query, [("gold".to_string(), 1.0)].into())
        };
        assert_eq!(
            similarities(&TestSet(vec![test(&[]), test(&["Tides turn"])]), &corpus, &synthetic),
            [3.0 / 5.0, 1.0 / 7.0]
        );
    }

    #[test]
    fn a_win_is_strict() {
        assert_eq!(
            Contest::between(&[0.5, 0.4, 0.2, 0.1], &[0.1, 0.1, 0.2, 0.3]),
            Some(Contest { wins: 50.0, losses: 25.0 })
        );
    }
}
