//! Answers a plugin's questions about the corpus.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use wasmtime::{Result, ensure, format_err};

use super::bindings::corpus::{self, FieldKind, FieldSummary};
use super::bindings::types::{Unit, Value};
use super::sandbox::State;
use super::{View, records};
use crate::corpus::Scalar;
use crate::seed;

/// A view, and its fields' values, which are counted once for all instances.
pub struct Catalog {
    pub view: View,
    fields: OnceLock<BTreeMap<String, Tally>>,
}

struct Tally {
    documents: u32,
    /// Most frequent first.
    values: Vec<(Value, u32)>,
}

impl Catalog {
    pub fn new(view: &View) -> Arc<Self> {
        Arc::new(Self { view: view.clone(), fields: OnceLock::new() })
    }

    fn fields(&self) -> &BTreeMap<String, Tally> {
        let corpus = &self.view.corpus;
        let tally = |field: &str| {
            let (mut documents, mut counts) = (0, BTreeMap::new());
            for held in corpus.documents.iter().filter_map(|document| document.metadata.get(field)) {
                documents += 1;
                for scalar in held.scalars() {
                    let key = scalar.date().map_or_else(|| Scalar::to_string(scalar), |day| day.to_string());
                    counts.entry(key).or_insert_with(|| (records::value(scalar), 0)).1 += 1;
                }
            }
            let mut values: Vec<(Value, u32)> = counts.into_values().collect();
            values.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            (field.into(), Tally { documents, values })
        };
        self.fields.get_or_init(|| corpus.fields().into_iter().map(tally).collect())
    }
}

impl Tally {
    fn kind(&self) -> FieldKind {
        let mostly =
            |is: fn(&Value) -> bool| 2 * self.values.iter().filter(|(value, _)| is(value)).count() > self.values.len();
        if mostly(|value| matches!(value, Value::Date(_))) {
            FieldKind::Date
        } else if mostly(|value| matches!(value, Value::Number(_))) {
            FieldKind::Number
        } else {
            FieldKind::Text
        }
    }
}

impl State {
    fn catalog(&self) -> Result<&Catalog> {
        self.catalog.as_deref().ok_or_else(|| format_err!("it read the corpus before it was configured"))
    }
}

/// The time limit cannot stop the host, so the work in any one of these calls is bounded.
impl corpus::Host for State {
    fn fields(&mut self) -> Result<Vec<FieldSummary>> {
        let summary = |(name, tally): (&String, &Tally)| FieldSummary {
            name: name.clone(),
            kind: tally.kind(),
            documents: tally.documents,
            distinct: tally.values.len() as u32,
        };
        Ok(self.catalog()?.fields().iter().map(summary).collect())
    }

    fn values(&mut self, field: String) -> Result<Vec<(Value, u32)>> {
        Ok(self.catalog()?.fields().get(&field).map(|tally| tally.values.clone()).unwrap_or_default())
    }

    fn weights(&mut self, words: Vec<String>) -> Result<Vec<f32>> {
        const MOST_BYTES: usize = 8 << 20;
        ensure!(words.iter().map(String::len).sum::<usize>() <= MOST_BYTES, "it weighed over 8 MiB of words at once");
        let lexicon = &self.catalog()?.view.lexicon;
        Ok(words.iter().map(|word| lexicon.weight(word)).collect())
    }

    fn has_phrase(&mut self, phrase: String) -> Result<bool> {
        const MOST_UNITS_READ: usize = 2000;
        const LONGEST_PHRASE: usize = 1000;
        let View { corpus, lexicon } = &self.catalog()?.view;
        let rarest = phrase.split_whitespace().take(LONGEST_PHRASE).map(|word| (lexicon.weight(word), word));
        let Some((weight, word)) = rarest.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| phrase.len() <= LONGEST_PHRASE)
        else {
            return Ok(false);
        };
        // The lexicon has no stop words, but they are in any unit.
        let holders = lexicon.scores(word).into_iter().enumerate().filter(|&(_, score)| score > 0.0 || weight == 0.0);
        Ok(holders.take(MOST_UNITS_READ).any(|(unit, _)| runs_in(corpus.text(unit), &phrase)))
    }

    fn related(&mut self, index: u32, count: u32) -> Result<Vec<Unit>> {
        const MOST_UNITS: u32 = 100;
        let View { corpus, lexicon } = &self.catalog()?.view;
        let unit = records::units(corpus, vec![index]).map_err(wasmtime::Error::from_anyhow)?[0];
        let mut scored: Vec<_> = lexicon.scores(&corpus.context(unit)).into_iter().enumerate().collect();
        scored.retain(|&(other, score)| score > 0.0 && corpus.units[other].document != corpus.units[unit].document);
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        let record = |(other, _)| records::unit(corpus, other, seed::derive(index.into(), "related", other as u64));
        Ok(scored.into_iter().take(count.min(MOST_UNITS) as usize).map(record).collect())
    }
}

/// Whether the phrase stands between spaces and punctuation, and not inside a word or an address.
fn runs_in(text: &str, phrase: &str) -> bool {
    let stands_alone = |(at, _)| {
        let after = text[at + phrase.len()..].trim_start_matches('.');
        (at == 0 || text[..at].ends_with(char::is_whitespace)) && !after.starts_with(char::is_alphanumeric)
    };
    // `contains` is vectorised, and `match_indices` is not.
    text.contains(phrase) && text.match_indices(phrase).any(stands_alone)
}
