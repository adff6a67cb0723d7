//! A query as a row of words, with ways to look for cues around some of them.

use std::ops::Range;

use crate::{Constraint, Span, Test, Value};

/// Positions here count words. A list of `cues` has commas between its phrases: `"from, according to"`.
pub struct Words<'a> {
    text: &'a str,
    spans: Vec<Range<usize>>,
    folded: Vec<String>,
}

impl<'a> Words<'a> {
    /// Words that say where something was published.
    pub const PROVENANCE: &'static str =
        "according to, as reported by, reported by, published by, published in, written by, from, by";

    /// Words that mean a document.
    pub const DOCUMENT: &'static str = "article, articles, report, reports, story, stories, piece, pieces, post, \
        posts, coverage, reporting, document, documents, paper, papers, editorial, editorials";

    /// A word is a run of letters and digits. A number keeps its point and its commas.
    pub fn new(text: &'a str) -> Self {
        let mut spans: Vec<Range<usize>> = Vec::new();
        for (at, c) in text.char_indices() {
            let digit = |c: char| c.is_ascii_digit();
            let in_number = matches!(c, '.' | ',') && text[..at].ends_with(digit) && text[at + 1..].starts_with(digit);
            match spans.last_mut() {
                _ if !c.is_alphanumeric() && !in_number => {}
                // Each Han character stands alone, so that a name is found without spaces around it.
                Some(word) if word.end == at && !is_han(c) && !text[..at].ends_with(is_han) => word.end += c.len_utf8(),
                _ => spans.push(at..at + c.len_utf8()),
            }
        }
        let folded = spans.iter().map(|span| text[span.clone()].to_lowercase()).collect();
        Self { text, spans, folded }
    }

    /// All the words, in lower case.
    pub fn all(&self) -> &[String] {
        &self.folded
    }

    /// A word in lower case, or nothing beyond the end.
    pub fn get(&self, at: usize) -> &str {
        self.folded.get(at).map_or("", String::as_str)
    }

    /// The bytes from the first to the last of one or more words.
    pub fn span(&self, at: Range<usize>) -> Span {
        (self.spans[at.start].start..self.spans[at.end - 1].end).into()
    }

    /// One or more words, as the query has them.
    pub fn written(&self, at: Range<usize>) -> &'a str {
        self.span(at).of(self.text)
    }

    /// The spaces and punctuation before a word.
    pub fn gap(&self, at: usize) -> &'a str {
        let start = at.checked_sub(1).and_then(|before| self.spans.get(before)).map_or(0, |word| word.end);
        &self.text[start..self.spans.get(at).map_or(self.text.len(), |word| word.start)]
    }

    pub fn opens_sentence(&self, at: usize) -> bool {
        at == 0 || self.gap(at).contains(['.', '?', '!', ':', '\n']) && self.gap(at).contains(char::is_whitespace)
    }

    pub fn is_capitalised(&self, at: usize) -> bool {
        at < self.spans.len() && self.written(at..at + 1).starts_with(char::is_uppercase)
    }

    /// The start of the longest cue that ends just before word `at`.
    pub fn before(&self, at: usize, cues: &str) -> Option<usize> {
        let start = |cue: &str| at.checked_sub(cue.split_whitespace().count()).filter(|&start| self.reads(start, cue));
        cues.split(',').filter_map(start).min()
    }

    /// The end of the longest cue that starts at word `at`.
    pub fn after(&self, at: usize, cues: &str) -> Option<usize> {
        cues.split(',').filter(|cue| self.reads(at, cue)).map(|cue| at + cue.split_whitespace().count()).max()
    }

    /// As [`Self::before`], for a cue that may be missing.
    pub fn back_over(&self, at: usize, cues: &str) -> usize {
        self.before(at, cues).unwrap_or(at)
    }

    /// The start of a "not from" or an "except" just before word `at`.
    pub fn negation(&self, at: usize) -> Option<usize> {
        let at = self.back_over(self.back_over(at, "the, a, an"), Self::PROVENANCE);
        let negations = "not, but not, non, neither, except, except for, excluding, exclude, other than, outside";
        self.before(self.back_over(at, "in, about, with"), negations)
    }

    /// Whether nothing but a comma, an "and" or an "or" lies between two items of a list.
    pub fn continues_list(&self, end: usize, next: usize) -> bool {
        end <= next && self.back_over(self.back_over(next, "the"), "and, or, nor") <= end && !self.opens_sentence(next)
    }

    /// The constraint that the words `at` name these values, or rule them out if a negation comes first.
    pub fn naming(&self, at: Range<usize>, field: &str, values: Vec<Value>, confidence: f32) -> Constraint {
        let (start, test) = match self.negation(at.start) {
            Some(start) => (start, Test::NoneOf(values)),
            None => (at.start, Test::AnyOf(values)),
        };
        Constraint { field: field.into(), test, words: self.span(start..at.end), confidence }
    }

    fn reads(&self, at: usize, cue: &str) -> bool {
        !cue.trim().is_empty() && (at..).zip(cue.split_whitespace()).all(|(at, word)| self.get(at) == word)
    }
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_letters_and_whole_numbers() {
        assert_eq!(
            Words::new("Émile's 1,200.5 left-wing 山田.").all(),
            ["émile", "s", "1,200.5", "left", "wing", "山", "田"]
        );
    }

    #[test]
    fn the_longest_cue_wins() {
        let words = Words::new("Not as reported by Ada");
        assert_eq!(words.before(4, Words::PROVENANCE), Some(1));
        assert_eq!(words.negation(4), Some(0));
        assert_eq!(words.after(1, "as, as reported, "), Some(3));
        assert_eq!(words.after(5, "ada, "), None);
    }
}
