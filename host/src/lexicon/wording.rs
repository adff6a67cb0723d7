//! Evidence that BM25 cannot see: a query's terms side by side, or together in one sentence.

use super::Lexicon;
use super::terms::{is_stop_word, term, terms, words};

/// A query's terms, to be looked for in passages.
pub struct Wording {
    /// The different ones, each with its rarity.
    terms: Vec<(String, f32)>,
    /// The terms that are neighbours in the query, stop words aside.
    pairs: Vec<(usize, usize)>,
}

impl Wording {
    pub fn new(lexicon: &Lexicon, query: &str) -> Self {
        let (mut wording, mut previous) = (Self { terms: Vec::new(), pairs: Vec::new() }, None);
        for term in terms(query) {
            let at = wording.place(&term).unwrap_or_else(|| {
                let rarity = lexicon.rarity(lexicon.holders(&term).len());
                wording.terms.push((term, rarity));
                wording.terms.len() - 1
            });
            let pair = previous.replace(at).map(|previous| (previous, at));
            wording.pairs.extend(pair.filter(|pair| !wording.pairs.contains(pair)));
        }
        wording
    }

    /// The mean rarity of each pair that the unit has, plus the rarities in its fullest sentence.
    pub fn closeness(&self, title: &str, passage: &str) -> f32 {
        let mut has_pair = vec![false; self.pairs.len()];
        self.read(title, &mut has_pair);
        // Abbreviations split a few sentences too soon, but Unicode's rules would take ten times as long.
        let sentences = passage.split_inclusive(['\n', '?', '!', '。']).flat_map(|line| line.split(". "));
        let fullest = sentences.map(|sentence| self.read(sentence, &mut has_pair)).fold(0.0, f32::max);
        let held = self.pairs.iter().zip(has_pair).filter(|(_, held)| *held);
        fullest + held.map(|(&(a, b), _)| self.terms[a].1.midpoint(self.terms[b].1)).sum::<f32>()
    }

    /// Marks the pairs that the sentence has, and returns the summed rarity of its different terms.
    fn read(&self, sentence: &str, has_pair: &mut [bool]) -> f32 {
        let (mut held, mut previous) = (Vec::new(), None);
        for word in words(sentence) {
            // Stemming is slow and keeps a word's first letter, so most words need none.
            let initial = word.chars().next().and_then(|initial| initial.to_lowercase().next());
            let is_possible = self.terms.iter().any(|(term, _)| term.chars().next() == initial);
            let at = is_possible.then(|| self.place(&term(word)?)).flatten();
            if let Some(at) = at {
                let pair = self.pairs.iter().position(|pair| previous == Some(pair.0) && at == pair.1);
                pair.into_iter().for_each(|pair| has_pair[pair] = true);
                held.extend((!held.contains(&at)).then_some(at));
            }
            if at.is_some() || previous.is_some() && !is_stop_word(word) {
                previous = at;
            }
        }
        held.into_iter().map(|at| self.terms[at].1).sum()
    }

    fn place(&self, term: &str) -> Option<usize> {
        self.terms.iter().position(|(held, _)| held == term)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_and_the_fullest_sentence_count_once() {
        let terms = [("ferri", 1.0), ("fare", 2.0), ("rise", 8.0)].map(|(term, rarity)| (term.into(), rarity)).into();
        let wording = Wording { terms, pairs: vec![(0, 1), (1, 2)] };
        assert_eq!(wording.closeness("", "Ferries are late. Fares fell. Tides rise"), 8.0);
        assert_eq!(wording.closeness("", "Rising bus fares beat the ferry fare, and ferry fares."), 11.0 + 1.5);
        assert_eq!(wording.closeness("Fares are on the rise", "A ferry"), 1.0 + 5.0);
        assert_eq!(wording.closeness("", "Fares will never rise"), 10.0);
    }
}
