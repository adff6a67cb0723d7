//! Finding known names among a query's words.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Words, corpus};

/// Everyday words that often serve as a label or a title, and that a small corpus may happen to lack.
const EVERYDAY: &str = "all art arts business center centre closed culture daily draft economy education energy \
    entertainment environment federal finance food fortune general health high history home independent \
    international law left legal life local low media medium money music national nature new news none open opinion \
    other people politics post private public reason review right science security society sport sports state style \
    sun support technology time times today travel unknown weather week world";

/// Names and what they mean. Case, spaces and punctuation do not matter: "Sky-Line" finds "Skyline".
pub struct Names<T> {
    meanings: BTreeMap<String, Vec<T>>,
    longest: usize,
}

/// A name in a query.
pub struct Mention<'a, T> {
    pub at: Range<usize>,
    pub meanings: &'a [T],
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { meanings: BTreeMap::new(), longest: 0 }
    }
}

impl<T: PartialEq> Names<T> {
    pub fn add(&mut self, name: &str, meaning: T) {
        let key = Words::new(name).all().concat();
        self.longest = self.longest.max(key.len());
        let meanings = self.meanings.entry(key).or_default();
        if !meanings.contains(&meaning) {
            meanings.push(meaning);
        }
    }

    /// The names from left to right. Where they overlap, the first and longest is taken.
    pub fn find(&self, words: &Words) -> Vec<Mention<'_, T>> {
        let (mut mentions, mut start) = (Vec::new(), 0);
        while start < words.all().len() {
            let (mut key, mut found) = (String::new(), None);
            for (end, word) in (start + 1..).zip(&words.all()[start..]) {
                key.push_str(word);
                if key.len() > self.longest {
                    break;
                }
                found = self.meanings.get(&key).map(|meanings| Mention { at: start..end, meanings }).or(found);
            }
            start = found.as_ref().map_or(start + 1, |mention| mention.at.end);
            mentions.extend(found);
        }
        mentions
    }
}

impl Words<'_> {
    /// Whether words that spell a proper name are meant as that name. "Reuters" always is.
    /// "Fortune" is only where its capital says so, and not in "Wheel of Fortune".
    pub fn is_proper_name(&self, at: Range<usize>) -> bool {
        let written = self.written(at.clone());
        let head = self.after(at.start, "the").filter(|&head| head < at.end).unwrap_or(at.start);
        let everyday = written.len() <= 3 && written.is_ascii()
            || at.end - head == 1 && EVERYDAY.split(' ').any(|word| word == self.get(head))
            || corpus::has_phrase(&written.to_lowercase());
        if !everyday {
            return true;
        }
        let acronym = written.len() > 1 && !written.contains(char::is_lowercase);
        let introduced = self.before(self.back_over(at.start, "the"), Self::PROVENANCE).is_some();
        let publishes = self.after(at.end, Self::DOCUMENT).is_some();
        let capital_tells = acronym || at.len() > 1 || publishes || !self.opens_sentence(head);
        self.is_capitalised(head) && capital_tells && !self.is_in_longer_name(at, introduced)
    }

    fn is_in_longer_name(&self, at: Range<usize>, introduced: bool) -> bool {
        let links = if introduced { "of" } else { "of, for" };
        let next = self.after(at.end, links).unwrap_or(at.end);
        let runs_on = self.gap(at.end) == " " && self.is_capitalised(next);
        let previous = self.back_over(at.start, "of").checked_sub(1).filter(|&previous| self.get(previous) != "the");
        let runs_back = previous.is_some_and(|previous| {
            let capital_tells = !self.opens_sentence(previous) || previous + 1 < at.start;
            self.gap(at.start) == " " && self.is_capitalised(previous) && capital_tells
        });
        runs_on || runs_back
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(query: &str, expected: &[&str]) {
        corpus::pretend("on the verge of a fortune", Vec::new());
        let mut names = Names::default();
        for name in ["Fortune", "The Verge", "Skyline", "Skyline Sport", "WHO", "Center"] {
            names.add(name, name);
        }
        let words = Words::new(query);
        let found = names.find(&words).into_iter().filter(|mention| words.is_proper_name(mention.at.clone()));
        assert_eq!(found.map(|mention| mention.meanings[0]).collect::<Vec<_>>(), expected, "{query}");
    }

    #[test]
    fn a_distinctive_name_counts_however_it_is_written() {
        check("sky-line sport and skyline", &["Skyline Sport", "Skyline"]);
    }

    #[test]
    fn an_everyday_word_needs_its_capital_and_to_stand_alone() {
        check("Did The Verge, Fortune or the WHO say so?", &["The Verge", "Fortune", "WHO"]);
        check("Fortune articles on banks", &["Fortune"]);
        check("Who is on the verge of a fortune?", &[]);
        check("Fortune favours the Center for Disease Control and the Wheel of Fortune", &[]);
    }
}
