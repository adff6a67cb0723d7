//! Answers a plugin's questions about the corpus.

use wasmtime::{Result, ensure, format_err};

use super::bindings::corpus::{self, FieldKind, FieldSummary};
use super::bindings::types::{Unit, Value};
use super::sandbox::State;
use super::{View, records};
use crate::corpus::Field;
use crate::lexicon::terms;
use crate::seed;

impl State {
    fn view(&self) -> Result<&View> {
        self.view.as_ref().ok_or_else(|| format_err!("it read the corpus before it was configured"))
    }
}

/// The time limit cannot stop the host, so the work in any one of these calls is bounded.
impl corpus::Host for State {
    fn fields(&mut self) -> Result<Vec<FieldSummary>> {
        let summary = |(name, field): (&String, &Field)| FieldSummary {
            name: name.clone(),
            kind: kind(field),
            documents: field.documents as u32,
            distinct: field.distinct() as u32,
        };
        Ok(self.view()?.corpus.fields().all().iter().map(summary).collect())
    }

    fn values(&mut self, field: String) -> Result<Vec<(Value, u32)>> {
        const MOST_VALUES: usize = 50_000;
        let fields = self.view()?.corpus.fields();
        let values = fields.all().get(&field).into_iter().flat_map(|field| fields.commonest(field, MOST_VALUES));
        Ok(values.map(|(scalar, documents)| (records::value(&scalar), documents as u32)).collect())
    }

    fn weights(&mut self, words: Vec<String>) -> Result<Vec<f32>> {
        const MOST_BYTES: usize = 8 << 20;
        ensure!(words.iter().map(String::len).sum::<usize>() <= MOST_BYTES, "it weighed over 8 MiB of words at once");
        let lexicon = &self.view()?.lexicon;
        Ok(words.iter().map(|word| lexicon.weight(word)).collect())
    }

    fn has_phrase(&mut self, phrase: String) -> Result<bool> {
        const MOST_UNITS_READ: usize = 2000;
        const LONGEST_PHRASE: usize = 1000;
        let View { corpus, lexicon } = self.view()?;
        if phrase.len() > LONGEST_PHRASE || phrase.trim().is_empty() {
            return Ok(false);
        }
        let holds = |unit: usize| unit < corpus.unit_count() && runs_in(corpus.text(unit), &phrase);
        Ok(match terms(&phrase).map(|term| lexicon.holders(&term)).min_by_key(|holders| holders.len()) {
            Some(holders) => holders.iter().take(MOST_UNITS_READ).any(|&unit| holds(unit as usize)),
            // The lexicon has no stop words, but they are in any unit.
            None => (0..MOST_UNITS_READ).any(holds),
        })
    }

    fn related(&mut self, index: u32, count: u32) -> Result<Vec<Unit>> {
        const MOST_UNITS: u32 = 100;
        let View { corpus, lexicon } = self.view()?;
        let unit = records::units(corpus, vec![index]).map_err(wasmtime::Error::from_anyhow)?[0];
        let own = corpus.document_of(unit).units();
        let related =
            lexicon.closest(&corpus.context(unit), count.min(MOST_UNITS) as usize, |unit| !own.contains(&unit));
        let record = |other| records::unit(corpus, other, seed::derive(index.into(), "related", other as u64));
        Ok(related.into_iter().map(record).collect())
    }
}

/// What most of the field's distinct values are.
fn kind(field: &Field) -> FieldKind {
    match field.distinct() / 2 {
        half if field.dates > half => FieldKind::Date,
        half if field.exact_numbers > half => FieldKind::Number,
        _ => FieldKind::Text,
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
