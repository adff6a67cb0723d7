//! Cuts text into chunks of whole sentences.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

const LONGEST_WORD_BYTES: usize = 48;

/// Spans of at most `words` words that cover the text in order. A sentence is cut only when it
/// is longer than a chunk.
pub fn chunks(text: &str, words: usize) -> Vec<Range<usize>> {
    let mut chunks: Vec<Range<usize>> = Vec::new();
    let mut room = 0;
    let unspaced = text.len() > LONGEST_WORD_BYTES * (1 + text.matches(' ').count());
    for sentence in sentences(text) {
        for piece in word_spans(text, sentence, unspaced).chunks(words) {
            let span = piece[0].start..piece[piece.len() - 1].end;
            match chunks.last_mut() {
                Some(chunk) if piece.len() <= room => chunk.end = span.end,
                _ => {
                    chunks.push(span);
                    room = words;
                }
            }
            room -= piece.len();
        }
    }
    chunks
}

/// The spans of the text's sentences, without the space around them.
pub fn sentences(text: &str) -> Vec<Range<usize>> {
    // Unicode ends a sentence at every line break, which would cut up hard-wrapped text.
    let mut unwrapped = text.replace('\r', " ").into_bytes();
    for (at, _) in text.match_indices('\n') {
        if text[at + 1..].trim_start_matches([' ', '\t']).starts_with(char::is_lowercase) {
            unwrapped[at] = b' ';
        }
    }
    let unwrapped = String::from_utf8(unwrapped).expect("only ASCII was replaced");

    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut unfinished = false;
    for (at, sentence) in unwrapped.split_sentence_bound_indices() {
        let span = at + sentence.len() - sentence.trim_start().len()..at + sentence.trim_end().len();
        match spans.last_mut() {
            _ if span.is_empty() => {}
            Some(last) if unfinished => last.end = span.end,
            _ => spans.push(span),
        }
        unfinished = ends_in_abbreviation(sentence);
    }
    spans
}

/// "Mr. ", "J. " and "U.S. " seldom end a sentence, though Unicode's rules say they do.
fn ends_in_abbreviation(sentence: &str) -> bool {
    let Some(before) = sentence.strip_suffix(". ") else { return false };
    let word = before.rsplit([' ', '.']).next().unwrap_or_default();
    let mut letters = word.chars();
    word.len() <= 3 && letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase)
}

/// Runs of text between spaces. A long run, as in Chinese or Thai, counts as several words, and
/// so does a short sentence in a text that is `unspaced` as a whole.
fn word_spans(text: &str, within: Range<usize>, unspaced: bool) -> Vec<Range<usize>> {
    const BYTES_FOR_A_WORD: usize = 5;
    let mut spans = Vec::new();
    for run in text[within].split_whitespace() {
        let mut start = run.as_ptr().addr() - text.as_ptr().addr();
        let end = start + run.len();
        let is_phrase = (unspaced || run.len() > LONGEST_WORD_BYTES) && !run.is_ascii();
        let step = if is_phrase { BYTES_FOR_A_WORD } else { LONGEST_WORD_BYTES };
        while start < end {
            let mut cut = text.ceil_char_boundary((start + step).min(end));
            // A Thai vowel or tone mark stays with its letter.
            while unspaced && cut < end && GraphemeCursor::new(cut, end, true).is_boundary(&text[..end], 0) == Ok(false)
            {
                cut = text.ceil_char_boundary(cut + 1);
            }
            spans.push(start..cut);
            start = cut;
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn check(text: &str, words: usize, expected: &[&str]) {
        assert_eq!(chunks(text, words).into_iter().map(|span| &text[span]).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn chunks_hold_whole_sentences() {
        check("One two. Three four five.\n\nSix  seven.", 5, &["One two. Three four five.", "Six  seven."]);
        check("It rained. Dr. Vale left early.", 4, &["It rained.", "Dr. Vale left early."]);
        check("It rained. The line was\r\nwrapped here.", 5, &["It rained.", "The line was\r\nwrapped here."]);
    }

    #[test]
    fn an_overlong_sentence_is_cut_between_words() {
        check("a b c d e", 2, &["a b", "c d", "e"]);
    }

    #[test]
    fn text_without_spaces_is_cut_too() {
        check(&"山".repeat(20), 5, &[&"山".repeat(10), &"山".repeat(10)]);
    }

    #[test]
    fn short_sentences_without_spaces_count_by_their_length() {
        check(&"今天下雨了。".repeat(4), 6, &["今天下雨了。今天下雨了。"; 2]);
        check("He left 東京都庁舎 early.", 4, &["He left 東京都庁舎 early."]);
    }

    #[test]
    fn a_letter_keeps_its_marks() {
        check(&"ที่".repeat(6), 3, &["ที่ที่ที่"; 2]);
    }

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn chunks_lose_nothing_but_space(text in "[aB山é .?\r\n\u{a0}]{0,200}", words in 1usize..12) {
            let chunks: Vec<&str> = chunks(&text, words).into_iter().map(|span| &text[span]).collect();
            let squashed = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(squashed(&chunks.concat()), squashed(&text));
            prop_assert!(chunks.iter().all(|chunk| (1..=words).contains(&chunk.split_whitespace().count())));
        }
    }
}
