//! Which units hold these words, and how rare are they?

mod postings;
mod slots;
mod terms;
mod wording;

use std::path::Path;

use anyhow::Result;

pub use terms::terms;
pub use wording::Wording;

use self::postings::Postings;
use self::slots::Slots;
use crate::arrays::{Array, ArrayFile, Contents};
use crate::best::best;
use crate::corpus::Corpus;

const K1: f32 = 1.2;
const B: f32 = 0.75;
const FILE: &str = "lexicon.safetensors";

/// A BM25 index over the units' contexts. Its scores lack the constant factor `k1 + 1`.
pub struct Lexicon {
    postings: Postings,
    slots: Slots,
    /// For each unit, the count at which a term gives half of its most. It grows with the unit's length.
    saturations: Array<f32>,
}

impl Lexicon {
    pub fn new(corpus: &Corpus) -> Self {
        let (postings, mut lengths) = (Postings::new(corpus), vec![0f32; corpus.unit_count()]);
        for (&unit, &count) in postings.holders.items().iter().zip(&*postings.counts) {
            lengths[unit as usize] += f32::from(count);
        }
        let mean = (lengths.iter().copied().map(f64::from).sum::<f64>() / lengths.len() as f64) as f32;
        let saturation = |length: f32| K1 * (1.0 - B + B * length / mean.max(f32::MIN_POSITIVE));
        Self {
            slots: Slots::new(&postings.terms),
            postings,
            saturations: Vec::from_iter(lengths.into_iter().map(saturation)).into(),
        }
    }

    /// Every unit's score.
    pub fn scores(&self, text: &str) -> Vec<f32> {
        let mut scores = vec![0.0; self.saturations.len()];
        for term in terms(text) {
            self.gains(&term).for_each(|(unit, gain)| scores[unit] += gain);
        }
        scores
    }

    /// The scores of these units alone, at a cost that hardly grows with the corpus.
    pub fn scores_of(&self, text: &str, units: &[usize]) -> Vec<f32> {
        // A binary search for one unit costs about as much as a walk over this many.
        const WALKED_FOR_ONE: usize = 16;
        if WALKED_FOR_ONE * units.len() >= self.saturations.len() {
            let all = self.scores(text);
            return units.iter().map(|&unit| all[unit]).collect();
        }
        let mut scores = vec![0.0; units.len()];
        for term in terms(text) {
            let (holders, counts) = self.postings_of(&term);
            let rarity = self.rarity(holders.len());
            for (score, &unit) in scores.iter_mut().zip(units) {
                if let Ok(at) = holders.binary_search(&(unit as u32)) {
                    *score += rarity * strength(counts[at], self.saturations[unit]);
                }
            }
        }
        scores
    }

    /// Up to `count` of the `wanted` units that share the most with a text, best first. Only its
    /// rarest terms count, as many as a fixed amount of work allows.
    pub fn closest(&self, text: &str, count: usize, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        const MOST_POSTINGS: usize = 20_000;
        let mut terms: Vec<String> = terms(text).collect();
        terms.sort_by_cached_key(|term| self.holders(term).len());
        let gains = terms.iter().flat_map(|term| self.gains(term)).take(MOST_POSTINGS);
        let mut gains: Vec<_> = gains.filter(|&(unit, _)| wanted(unit)).collect();
        gains.sort_by_key(|&(unit, _)| unit);
        let sums = gains.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own.iter().map(|(_, gain)| gain).sum()));
        best(sums, count).into_iter().map(|(unit, _)| unit).collect()
    }

    /// The units that hold one of [`terms`], in order.
    pub fn holders(&self, term: &str) -> &[u32] {
        self.postings_of(term).0
    }

    /// A word's inverse document frequency. A stop word weighs 0.
    pub fn weight(&self, word: &str) -> f32 {
        terms(word).map(|term| self.rarity(self.holders(&term).len())).fold(0.0, f32::max)
    }

    /// What the term adds to the score of each unit that holds it.
    fn gains(&self, term: &str) -> impl Iterator<Item = (usize, f32)> + use<'_> {
        let ((holders, counts), saturations) = (self.postings_of(term), &*self.saturations);
        let rarity = self.rarity(holders.len());
        // Checking at the opening that each holder is a unit would read them all.
        holders.iter().zip(counts).filter_map(move |(&unit, &count)| {
            Some((unit as usize, rarity * strength(count, *saturations.get(unit as usize)?)))
        })
    }

    fn postings_of(&self, term: &str) -> (&[u32], &[u16]) {
        self.slots.find(&self.postings.terms, term).map(|at| self.postings.at(at)).unwrap_or_default()
    }

    fn rarity(&self, holders: usize) -> f32 {
        ((self.saturations.len() as f32 + 1.0) / (holders as f32 + 0.5)).ln()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let Postings { terms, holders, counts } = &self.postings;
        let contents = Contents::default().lists("terms", terms).lists("holders", holders).array("counts", counts);
        contents.array("slots", &self.slots.0).array("saturations", &self.saturations).save(&folder.join(FILE))
    }

    pub fn open(folder: &Path, units: usize) -> Result<Self> {
        let file = ArrayFile::open(&folder.join(FILE))?;
        let (terms, holders, counts) = (file.lists("terms")?, file.lists("holders")?, file.array("counts")?);
        let saturations = file.array("saturations")?;
        file.check(terms.count() == holders.count() && counts.len() == holders.items().len())?;
        file.check(saturations.len() == units)?;
        Ok(Self { postings: Postings { terms, holders, counts }, slots: Slots(file.array("slots")?), saturations })
    }
}

fn strength(count: u16, saturation: f32) -> f32 {
    f32::from(count) / (f32::from(count) + saturation)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::Document;

    fn document(text: &str) -> Document {
        Document { id: text.into(), title: "".into(), text: text.into(), metadata: [].into() }
    }

    #[test]
    fn a_few_units_score_as_they_do_among_all() {
        let text = |at: usize| document(&format!("n{} n{} n{} sails", at % 7, at % 11, at % 13));
        let lexicon = Lexicon::new(&Corpus::new((0..200).map(text).collect(), None));
        let (query, units) = ("n3 sailing n12 n3 whale", [199, 3, 12, 0]);
        let all = lexicon.scores(query);
        assert_eq!(lexicon.scores_of(query, &units), units.map(|unit| all[unit]));
        assert_eq!(lexicon.closest("n12 n10", 1, |unit| unit > 60), [142]);
    }

    #[test]
    fn scores_are_bm25_after_a_save() {
        let corpus = Corpus::new(["The ferry's ferries sail", "A bridge", "Sailing home"].map(document).into(), None);
        let folder = tempfile::tempdir().unwrap();
        Lexicon::new(&corpus).save(folder.path()).unwrap();
        let lexicon = Lexicon::open(folder.path(), 3).unwrap();

        // Lengths 3, 1 and 2. "ferri" is twice in one unit; "sail" is once in two.
        let (ferry, sail) = ((4.0f32 / 1.5).ln(), (4.0f32 / 2.5).ln());
        let expected = [ferry * 2.0 / 3.65 + sail / 2.65, 0.0, sail / 2.2];
        for (score, expected) in lexicon.scores("does the FERRY sail?").into_iter().zip(expected) {
            assert!((score - expected).abs() < 1e-6, "{score} is not {expected}");
        }
        assert_eq!(lexicon.weight("the"), 0.0);
    }
}
