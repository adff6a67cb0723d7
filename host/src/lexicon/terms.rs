//! Turns text into the terms that the lexicon counts.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| stop_words::get("en").iter().copied().collect());

/// Lower-case English stems, without stop words. Han characters stand alone.
pub fn terms(text: &str) -> impl Iterator<Item = String> {
    let stemmer = Stemmer::create(Algorithm::English);
    text.unicode_words()
        .flat_map(|word| word.split(['\'', '’', '_', ':']))
        .map(str::to_lowercase)
        .filter(|word| !word.is_empty() && !STOP_WORDS.contains(word.as_str()))
        .map(move |word| stemmer.stem(&word).into_owned())
}
