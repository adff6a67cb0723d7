//! Turns text into the terms that the lexicon counts.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| stop_words::get("en").iter().copied().collect());

/// Lower-case English stems, without stop words. Han characters stand alone.
pub fn terms(text: &str) -> impl Iterator<Item = String> {
    words(text).filter_map(term)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.unicode_words().flat_map(|word| word.split(['\'', '’', '_', ':'])).filter(|word| !word.is_empty())
}

pub fn term(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    (!STOP_WORDS.contains(word.as_str())).then(|| Stemmer::create(Algorithm::English).stem(&word).into_owned())
}

pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(word.to_lowercase().as_str())
}
