//! Which units hold these words, and how rare are they?

mod terms;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

pub use terms::terms;

use crate::corpus::Corpus;

const K1: f32 = 1.2;
const B: f32 = 0.75;
const FILE: &str = "lexicon.safetensors";

/// A BM25 index over the units' contexts.
pub struct Lexicon {
    units: usize,
    /// Sorted. Term `i` has the postings `starts[i]..starts[i + 1]`.
    terms: Vec<String>,
    starts: Vec<u32>,
    holders: Vec<u32>,
    /// Each posting's term frequency, saturated and normalised for length.
    strengths: Vec<f32>,
}

impl Lexicon {
    pub fn new(corpus: &Corpus) -> Self {
        let units = corpus.units.len();
        let count = |unit| {
            let mut counts: HashMap<String, f32> = HashMap::new();
            terms(&corpus.context(unit)).for_each(|term| *counts.entry(term).or_default() += 1.0);
            (counts.values().sum(), counts)
        };
        let counted: Vec<(f32, HashMap<String, f32>)> = (0..units).into_par_iter().map(count).collect();
        let mean_length = (counted.iter().map(|(length, _)| f64::from(*length)).sum::<f64>() / units as f64) as f32;
        let mut postings: BTreeMap<String, Vec<(u32, f32)>> = BTreeMap::new();
        for (unit, (length, counts)) in (0..).zip(counted) {
            for (term, count) in counts {
                let strength = count / (count + K1 * (1.0 - B + B * length / mean_length));
                postings.entry(term).or_default().push((unit, strength));
            }
        }
        let mut lexicon = Self { units, terms: vec![], starts: vec![0], holders: vec![], strengths: vec![] };
        for (term, list) in postings {
            lexicon.terms.push(term);
            lexicon.holders.extend(list.iter().map(|posting| posting.0));
            lexicon.strengths.extend(list.iter().map(|posting| posting.1));
            lexicon.starts.push(lexicon.holders.len() as u32);
        }
        lexicon
    }

    /// Every unit's BM25 score, without the constant factor `k1 + 1`.
    pub fn scores(&self, query: &str) -> Vec<f32> {
        let mut scores = vec![0.0; self.units];
        for term in terms(query) {
            let postings = self.postings(&term);
            let rarity = self.rarity(postings.len());
            for (&unit, strength) in self.holders[postings.clone()].iter().zip(&self.strengths[postings]) {
                scores[unit as usize] += rarity * strength;
            }
        }
        scores
    }

    /// A word's inverse document frequency. A stop word weighs 0.
    pub fn weight(&self, word: &str) -> f32 {
        terms(word).map(|term| self.rarity(self.postings(&term).len())).fold(0.0, f32::max)
    }

    fn rarity(&self, holders: usize) -> f32 {
        ((self.units as f32 + 1.0) / (holders as f32 + 0.5)).ln()
    }

    fn postings(&self, term: &str) -> std::ops::Range<usize> {
        let found = self.terms.binary_search_by(|held| held.as_str().cmp(term));
        found.map_or(0..0, |at| self.starts[at] as usize..self.starts[at + 1] as usize)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let terms: String = self.terms.iter().flat_map(|term| [term, "\n"]).collect();
        let arrays: [(&str, Dtype, &[u8]); 4] = [
            ("terms", Dtype::U8, terms.as_bytes()),
            ("starts", Dtype::U32, bytemuck::cast_slice(&self.starts)),
            ("holders", Dtype::U32, bytemuck::cast_slice(&self.holders)),
            ("strengths", Dtype::F32, bytemuck::cast_slice(&self.strengths)),
        ];
        let view = |(name, dtype, bytes): (_, Dtype, _)| {
            Ok((name, TensorView::new(dtype, vec![8 * <[u8]>::len(bytes) / dtype.bitsize()], bytes)?))
        };
        let views = arrays.into_iter().map(view).collect::<Result<Vec<_>>>()?;
        Ok(safetensors::serialize_to_file(views, None, &folder.join(FILE))?)
    }

    pub fn open(folder: &Path, units: usize) -> Result<Self> {
        let path = folder.join(FILE);
        let read = || {
            let bytes = std::fs::read(&path)?;
            let file = SafeTensors::deserialize(&bytes)?;
            let terms: Vec<_> = str::from_utf8(file.tensor("terms")?.data())?.lines().map(String::from).collect();
            let starts: Vec<u32> = bytemuck::pod_collect_to_vec(file.tensor("starts")?.data());
            let holders: Vec<u32> = bytemuck::pod_collect_to_vec(file.tensor("holders")?.data());
            let strengths: Vec<f32> = bytemuck::pod_collect_to_vec(file.tensor("strengths")?.data());
            let whole = starts.len() == terms.len() + 1
                && starts.is_sorted()
                && [holders.len(), strengths.len()] == [starts[terms.len()] as usize; 2]
                && holders.iter().all(|&unit| (unit as usize) < units);
            ensure!(whole, "its postings do not fit the corpus");
            Ok(Self { units, terms, starts, holders, strengths })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::Document;

    #[test]
    fn scores_are_bm25_after_a_save() {
        let document =
            |text: &str| Document { id: text.into(), title: "".into(), text: text.into(), metadata: [].into() };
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
