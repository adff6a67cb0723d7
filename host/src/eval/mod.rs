//! How good is it?

mod interval;
mod metrics;
mod misses;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

pub use interval::Interval;
pub use metrics::holds_fact;
pub use misses::{Miss, Passage};

use crate::corpus::{Corpus, Judgements, Query, judged_queries, read_results};
use crate::files::unreadable;
use crate::retriever::{Answer, Hit, Retriever, Search, System};
use crate::terminal::{Progress, note};

/// Test queries, each with the documents that answer it.
pub struct TestSet(pub Vec<(Query, Judgements)>);

/// What a result is judged as.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// For queries that list the facts they need.
    Passage,
    Document,
}

/// Each query's value for each of a level's metrics.
pub type Scores = Vec<Vec<f64>>;

/// Systems side by side, in percent.
#[derive(Serialize)]
pub struct Comparison {
    pub level: Level,
    pub queries: usize,
    pub metrics: &'static [&'static str],
    pub systems: Vec<Summary>,
    /// The full system's worst.
    pub misses: Vec<Miss>,
}

/// One system's means.
#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub values: Vec<f64>,
    pub headline: Interval,
}

/// One system's answer to a test query, and its value for each metric.
struct Judged<'a> {
    query: &'a Query,
    judgements: &'a Judgements,
    hits: Vec<Hit<'a>>,
    scores: Vec<f64>,
}

impl Level {
    /// The first is the headline.
    pub fn metrics(self) -> &'static [&'static str] {
        match self {
            Self::Passage => metrics::BY_PASSAGE,
            Self::Document => metrics::BY_DOCUMENT,
        }
    }

    /// Each metric's value for hits that are a document's id and a passage.
    fn score<'a>(self, query: &Query, judged: &Judgements, hits: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<f64> {
        let (mut ids, passages): (Vec<_>, Vec<_>) = hits.unzip();
        let mut seen = HashSet::new();
        ids.retain(|&id| seen.insert(id));
        match self {
            Self::Passage => metrics::by_passage(&query.evidence, &passages),
            Self::Document => metrics::by_document(judged, &ids),
        }
    }
}

impl Summary {
    fn of(name: &str, scores: &Scores) -> Self {
        let headlines: Vec<f64> = scores.iter().map(|query| 100.0 * query[0]).collect();
        Self { name: name.into(), values: percentages(scores), headline: Interval::of(&headlines) }
    }
}

impl TestSet {
    /// Whether `corpus` is a BEIR folder with test judgements.
    pub fn is_in(corpus: &Path) -> bool {
        corpus.join("qrels/test.tsv").is_file()
    }

    /// Reads a BEIR folder, or a two-column file of queries and document ids.
    pub fn read(collection: &Path, corpus: &Corpus) -> Result<Self> {
        let ids: HashSet<&str> = corpus.documents().map(|document| document.id()).collect();
        let judged = judged_queries(collection, "test", |id| ids.contains(id))?;
        let absent: Vec<&String> =
            judged.iter().flat_map(|(_, judged)| judged.keys()).filter(|id| !ids.contains(id.as_str())).collect();
        if let [first, ..] = absent[..] {
            note(format!(
                "warning: {} judgements name a document that is not in the retriever, such as {first:?}; they count as misses",
                absent.len()
            ));
        }
        Ok(Self(judged))
    }

    /// The collection's own level comes first.
    pub fn levels(&self) -> &'static [Level] {
        if self.0.iter().any(|(query, _)| !query.evidence.is_empty()) {
            &[Level::Passage, Level::Document]
        } else {
            &[Level::Document]
        }
    }

    pub fn score(&self, retriever: &Retriever, system: System, level: Level) -> Result<Scores> {
        Ok(self.judge(retriever, system, level)?.into_iter().map(|judged| judged.scores).collect())
    }

    /// Scores the results that another system left in a file. A query that it lacks scores 0.
    pub fn summarise(&self, file: &Path, level: Level) -> Result<Summary> {
        let results = read_results(file)?;
        if !self.asked(level).any(|(query, _)| results.contains_key(&query.id)) {
            return Err(unreadable(file, "it answers none of the test queries", "give each its id as \"query_id\""));
        }
        let score = |(query, judgements): &(Query, Judgements)| {
            let hits = results.get(&query.id).into_iter().flatten();
            level.score(query, judgements, hits.map(|hit| (hit.doc_id.as_str(), hit.text.as_str())))
        };
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Summary::of(&name, &self.asked(level).map(score).collect()))
    }

    fn asked(&self, level: Level) -> impl Iterator<Item = &(Query, Judgements)> {
        self.0.iter().filter(move |(query, _)| level == Level::Document || !query.evidence.is_empty())
    }

    fn judge<'a>(&'a self, retriever: &'a Retriever, system: System, level: Level) -> Result<Vec<Judged<'a>>> {
        let asked: Vec<_> = self.asked(level).collect();
        let search = Search { k: metrics::DEPTH, system, per_document: level == Level::Document, ..Search::default() };
        let answers =
            retriever.search(&asked.iter().map(|(query, _)| query.text.as_str()).collect::<Vec<_>>(), &search)?;
        let judged = asked.into_iter().zip(answers).map(|((query, judgements), Answer { hits, .. })| {
            let scores = level.score(query, judgements, hits.iter().map(|hit| (hit.doc_id, hit.text)));
            Judged { query, judgements, hits, scores }
        });
        Ok(judged.collect())
    }

    /// BM25, the model before and after each stage, and the full system.
    pub fn compare(&self, retriever: &mut Retriever, level: Level) -> Result<Comparison> {
        let mut systems = vec![("BM25", System::Bm25), ("untrained model", System::Untrained)];
        systems.extend(retriever.is_trained().then_some(("stage 1, unguided", System::Supervised)));
        systems.extend(retriever.has_preference_stage().then_some(("stage 2, unguided", System::Unguided)));
        systems.push(("full system", System::Full));
        let progress = Progress::new("evaluate", systems.len());
        let mut comparison =
            Comparison { level, queries: 0, metrics: level.metrics(), systems: Vec::new(), misses: Vec::new() };
        for (name, system) in systems {
            // Three large models might not fit at once.
            retriever.unload();
            let judged = self.judge(retriever, system, level)?;
            if system == System::Full {
                comparison.misses = misses::worst(&judged, retriever.corpus());
            }
            let scores: Scores = judged.into_iter().map(|judged| judged.scores).collect();
            comparison.queries = scores.len();
            comparison.systems.push(Summary::of(name, &scores));
            progress.advance(1);
        }
        Ok(comparison)
    }
}

/// Each metric's mean over the queries.
pub fn percentages(scores: &Scores) -> Vec<f64> {
    let mean = |metric: usize| 100.0 * scores.iter().map(|query| query[metric]).sum::<f64>() / scores.len() as f64;
    (0..scores.first().map_or(0, Vec::len)).map(mean).collect()
}
