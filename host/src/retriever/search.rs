//! From queries to hits: the filters, the inferred constraints and the guide, then the decoder.

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cover::cover;
use super::inferred::missed;
use super::probes::Questions;
use super::scores::scores;
use super::shortlist::{Probe, Shortlist};
use super::{Retriever, Trained};
use crate::corpus::{Filter, Metadata};
use crate::decode::{Found, Request, best_units, decode};
use crate::error::bad_input;
use crate::plugin::Part;

const LONGEST_QUERY_BYTES: usize = 16 * 1024;

/// A unit's score is its identifier's log-probability under the trained model, plus these terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchSettings {
    /// The weight of BM25.
    pub guide: f32,
    /// The weight, within the guide, of the query's terms side by side or in one sentence. This and the
    /// next three are for atomic identifiers.
    pub wording: f32,
    /// The weight of the untrained model's log-probability.
    pub untrained: f32,
    /// The weight of the match between the query's token states and the unit's.
    pub tokens: f32,
    /// The weight of the models' log-probabilities for the first unit of the document, in a short query.
    pub opening: f32,
    /// What a unit loses for each inferred constraint that it misses.
    pub constraint: f32,
    /// The fields whose inferred constraints hide the units that miss them.
    pub strict: Vec<String>,
    pub beam: usize,
    /// How many units of a large corpus are scored exactly, for atomic identifiers. 0 for all.
    pub shortlist: usize,
}

/// What ranks the units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    Bm25,
    Untrained,
    /// The model alone, as stage 1 left it.
    Supervised,
    /// The trained model alone.
    Unguided,
    Full,
}

impl System {
    /// Its main model.
    pub(super) fn model(self) -> Option<Trained> {
        match self {
            Self::Bm25 => None,
            Self::Untrained => Some(Trained::Not),
            Self::Supervised => Some(Trained::Supervised),
            Self::Unguided | Self::Full => Some(Trained::Preference),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub k: usize,
    pub filters: Vec<Filter>,
    pub system: System,
    /// Whether to give only each document's best unit.
    pub per_document: bool,
    /// Whether to score every unit exactly, however large the corpus.
    pub exact: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self { k: 10, filters: Vec::new(), system: System::Full, per_document: false, exact: false }
    }
}

#[derive(Serialize)]
pub struct Answer<'a> {
    pub constraints: Vec<Inferred>,
    pub hits: Vec<Hit<'a>>,
}

#[derive(Serialize)]
pub struct Inferred {
    pub filter: String,
    /// The query's words that it was read from.
    pub words: String,
    pub strict: bool,
}

#[derive(Serialize)]
pub struct Hit<'a> {
    pub doc_id: &'a str,
    pub identifier: String,
    pub score: f32,
    pub title: &'a str,
    pub text: &'a str,
    pub metadata: Metadata,
    /// The inferred filters that it does not pass.
    pub misses: Vec<String>,
}

impl Retriever {
    /// An answer for each query, which does not depend on the other queries.
    pub fn search(&self, queries: &[&str], search: &Search) -> Result<Vec<Answer<'_>>> {
        // Each query has a score for every unit, so only so many are held at once.
        const SCORES_AT_ONCE: usize = 1 << 22;
        self.check(queries, search)?;
        let mut answers = Vec::with_capacity(queries.len());
        for queries in queries.chunks(SCORES_AT_ONCE.div_ceil(self.corpus().unit_count()).min(256)) {
            answers.extend(self.answer(queries, search)?);
        }
        Ok(answers)
    }

    fn check(&self, queries: &[&str], search: &Search) -> Result<()> {
        if let Some(long) = queries.iter().find(|query| query.len() > LONGEST_QUERY_BYTES) {
            let action = format!("cannot search for {:?}…", &long[..long.floor_char_boundary(40)]);
            let cause = format!("the query has {} bytes, and the limit is {LONGEST_QUERY_BYTES}", long.len());
            return Err(bad_input(action, cause, "shorten it"));
        }
        if let Some(filter) = search.filters.iter().find(|filter| !self.corpus().fields().has(&filter.field)) {
            let cause = format!("no document has the field {:?}", filter.field);
            return Err(bad_input(format!("cannot filter by {filter}"), cause, self.corpus().fields().hint()));
        }
        Ok(())
    }

    fn answer(&self, queries: &[&str], search: &Search) -> Result<Vec<Answer<'_>>> {
        let (corpus, settings) = (self.corpus(), &self.manifest.search);
        let infers = search.system == System::Full && (settings.constraint > 0.0 || !settings.strict.is_empty());
        let parts = if infers {
            self.plugins.constraints(&self.view, queries)?
        } else {
            queries.iter().map(|_| Vec::new()).collect()
        };
        let questions = Questions::read(self, queries, &parts, search)?;
        let probes = (0..queries.len()).into_par_iter().map(|query| questions.probes(query));
        let group_of = |unit: usize| if search.per_document { corpus.document_of(unit).number } else { unit };

        let found = match search.system.model().filter(|_| !self.blueprint.is_atomic()) {
            None => probes.map(|probes| self.rank(probes, search, group_of)).collect::<Result<_>>()?,
            Some(trained) => {
                let bonuses: Vec<Vec<f32>> = probes.flatten_iter().map(|probe| probe.bonuses(&self.view)).collect();
                let inputs = self.template.queries(queries)?;
                let requests: Vec<_> =
                    inputs.iter().zip(&bonuses).map(|(input, bonus)| Request { input, bonus: Some(bonus) }).collect();
                decode(self.model(trained)?, &requests, search.k, settings.beam, group_of)?
            }
        };
        let answers = queries.iter().zip(&parts).zip(found);
        Ok(answers.map(|((query, parts), found)| self.describe(query, parts, &found, search.system)).collect())
    }

    /// The best unit of each of the best `k` groups, without a trie.
    fn rank<'a>(
        &self,
        probes: impl Iterator<Item = Probe<'a>>,
        search: &Search,
        group_of: impl Fn(usize) -> usize,
    ) -> Result<Vec<Found>> {
        let size = if search.exact { 0 } else { self.manifest.search.shortlist };
        let score = |probe: Probe| {
            let shortlist = Shortlist::new(&self.view, &probe, size, search.k, &group_of);
            scores(&self.view, &probe, &shortlist).map(|scores| (shortlist.units, scores))
        };
        let (units, scores) = cover(probes.map(score).collect::<Result<_>>()?);
        let best = best_units(&scores, search.k, |at| group_of(units[at])).into_iter();
        Ok(best.map(|Found { unit: at, score, .. }| Found { identifier: units[at], unit: units[at], score }).collect())
    }

    fn describe(&self, query: &str, parts: &[Part], found: &[Found], system: System) -> Answer<'_> {
        let (corpus, settings) = (self.corpus(), &self.manifest.search);
        let hit = |found: &Found| {
            let document = corpus.document_of(found.unit);
            let metadata = document.metadata();
            Hit {
                doc_id: document.id(),
                identifier: system.model().map_or_else(String::new, |_| self.blueprint.text(found.identifier)),
                score: found.score,
                title: document.title(),
                text: corpus.text(found.unit),
                misses: missed(parts, &metadata, settings).iter().map(|missed| missed.filter.to_string()).collect(),
                metadata,
            }
        };
        let mut constraints: Vec<Inferred> = Vec::new();
        for constraint in parts.iter().flat_map(|part| &part.constraints) {
            let (filter, words) = (constraint.filter.to_string(), query[constraint.words.clone()].to_string());
            if !constraints.iter().any(|earlier| earlier.filter == filter) {
                constraints.push(Inferred {
                    filter,
                    words,
                    strict: settings.strict.contains(&constraint.filter.field),
                });
            }
        }
        Answer { constraints, hits: found.iter().map(hit).collect() }
    }
}
