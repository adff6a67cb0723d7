//! From queries to hits: the filters, the inferred constraints and the guide, then the decoder.

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::inferred::{missed, penalties, subject};
use super::{Retriever, Trained};
use crate::corpus::{Filter, Metadata};
use crate::decode::{Found, Request, best_units, decode};
use crate::error::bad_input;
use crate::model::{Head, Model};
use crate::plugin::Part;

const LONGEST_QUERY_BYTES: usize = 16 * 1024;

/// A unit's score is its identifier's log-probability under the trained model, plus these terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchSettings {
    /// The weight of BM25.
    pub guide: f32,
    /// The weight of the untrained model's log-probability, for atomic identifiers.
    pub untrained: f32,
    /// What a unit loses for each inferred constraint that it misses.
    pub constraint: f32,
    /// The fields whose inferred constraints hide the units that miss them.
    pub strict: Vec<String>,
    pub beam: usize,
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

#[derive(Clone, Debug)]
pub struct Search {
    pub k: usize,
    pub filters: Vec<Filter>,
    pub system: System,
    /// Whether to give only each document's best unit.
    pub per_document: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self { k: 10, filters: Vec::new(), system: System::Full, per_document: false }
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
        let mut bonuses: Vec<Vec<f32>> =
            queries.par_iter().zip(&parts).map(|(query, parts)| self.bonus(query, parts, search)).collect();
        let group_of = |unit: usize| if search.per_document { corpus.document_of(unit).number } else { unit };

        let trained = match search.system {
            System::Bm25 => None,
            System::Untrained => Some(Trained::Not),
            System::Supervised => Some(Trained::Supervised),
            System::Unguided | System::Full => Some(Trained::Preference),
        };
        let inputs = self.template.queries(queries)?;
        // A first search loads two models, side by side.
        let (model, added) = rayon::join(
            || trained.map(|trained| self.model(trained)).transpose(),
            || self.add_untrained_scores(&inputs, &mut bonuses, search.system),
        );
        let (model, ()) = (model?, added?);
        let found = match model {
            None => bonuses.iter().map(|scores| best_units(scores, search.k, group_of)).collect(),
            Some(model) => {
                let requests: Vec<_> =
                    inputs.iter().zip(&bonuses).map(|(input, bonus)| Request { input, bonus: Some(bonus) }).collect();
                decode(model, &requests, search.k, settings.beam, group_of)?
            }
        };
        let answers = queries.iter().zip(parts).zip(found);
        Ok(answers.map(|((query, parts), found)| self.describe(query, &parts, &found, model)).collect())
    }

    /// What each unit gains from the guide and loses to filters and constraints.
    fn bonus(&self, query: &str, parts: &[Part], search: &Search) -> Vec<f32> {
        let (corpus, settings) = (self.corpus(), &self.manifest.search);
        let documents = penalties(corpus, &search.filters, parts, settings);
        let mut bonus: Vec<f32> = corpus.document_numbers().iter().map(|&at| -documents[at as usize]).collect();
        let guide = match search.system {
            System::Bm25 => 1.0,
            System::Full => settings.guide,
            _ => 0.0,
        };
        if guide > 0.0 {
            bonus
                .iter_mut()
                .zip(self.view.lexicon.scores(&subject(query, parts)))
                .for_each(|(bonus, bm25)| *bonus += guide * bm25);
        }
        bonus
    }

    fn add_untrained_scores(&self, inputs: &[Vec<u32>], bonuses: &mut [Vec<f32>], system: System) -> Result<()> {
        if system != System::Full || self.manifest.search.untrained == 0.0 || !self.blueprint.is_atomic() {
            return Ok(());
        }
        let untrained = self.model(Trained::Not)?;
        let Head::Atomic(atomic) = &untrained.head else { return Ok(()) };
        for (bonus, log_probs) in bonuses.iter_mut().zip(atomic.log_probs(&untrained.transformer, inputs)?) {
            bonus
                .iter_mut()
                .zip(log_probs)
                .for_each(|(bonus, log_prob)| *bonus += self.manifest.search.untrained * log_prob);
        }
        Ok(())
    }

    fn describe(&self, query: &str, parts: &[Part], found: &[Found], model: Option<&Model>) -> Answer<'_> {
        let (corpus, settings) = (self.corpus(), &self.manifest.search);
        let hit = |found: &Found| {
            let document = corpus.document_of(found.unit);
            let metadata = document.metadata();
            Hit {
                doc_id: document.id(),
                identifier: model.map_or_else(String::new, |model| model.head.text(found.identifier)),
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
