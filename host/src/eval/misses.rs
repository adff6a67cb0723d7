//! The test queries that a system answers worst, with what was wanted and what was found.

use serde::Serialize;

use super::Judged;
use crate::corpus::{Corpus, StoredDocument};
use crate::retriever::Hit;

const MOST_MISSES: usize = 10;
const PASSAGES_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct Miss {
    query: String,
    /// Of the headline metric.
    percent: f64,
    wanted: Vec<Passage>,
    found: Vec<Passage>,
}

/// Some of a document's text, to be shown to a person.
#[derive(Serialize)]
pub struct Passage {
    doc_id: String,
    title: String,
    text: String,
}

impl Passage {
    pub fn of(document: StoredDocument, text: &str) -> Self {
        Self { doc_id: document.id().into(), title: document.title().into(), text: text.into() }
    }
}

/// Those short of a perfect headline metric, worst first. The other metrics break ties.
pub fn worst(judged: &[Judged], corpus: &Corpus) -> Vec<Miss> {
    let mut missed: Vec<&Judged> = judged.iter().filter(|judged| judged.scores[0] < 1.0).collect();
    let overall = |judged: &Judged| judged.scores.iter().sum::<f64>();
    missed.sort_by(|a, b| a.scores[0].total_cmp(&b.scores[0]).then(overall(a).total_cmp(&overall(b))));
    missed.into_iter().take(MOST_MISSES).map(|judged| Miss::of(judged, corpus)).collect()
}

impl Miss {
    fn of(Judged { query, judgements, hits, scores }: &Judged, corpus: &Corpus) -> Self {
        let mut grades = Vec::from_iter(judgements.iter());
        grades.sort_by(|a, b| b.1.total_cmp(a.1));
        let wanted = |id: &String| match corpus.documents().find(|document| document.id() == id) {
            Some(document) => {
                let fact = query.evidence.iter().find(|fact| super::holds_fact(document.text(), fact));
                Passage::of(document, fact.map_or(document.text(), String::as_str))
            }
            None => Passage { doc_id: id.clone(), title: "Not in the retriever".into(), text: String::new() },
        };
        let found = |hit: &Hit| Passage { doc_id: hit.doc_id.into(), title: hit.title.into(), text: hit.text.into() };
        Self {
            query: query.text.clone(),
            percent: 100.0 * scores[0],
            wanted: grades.into_iter().take(PASSAGES_SHOWN).map(|(id, _)| wanted(id)).collect(),
            found: hits.iter().take(PASSAGES_SHOWN).map(found).collect(),
        }
    }
}
