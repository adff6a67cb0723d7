//! Reads the place and the topic that a query asks for.

use gr_sdk::{Constraint, Words};

use crate::glossary::{Glossary, PLACES, TOPICS};

const ABOUT: &str =
    "about, on, regarding, concerning, covering, coverage of, topic, topic of, relate to, relates to, related to";

pub fn constraints(words: &Words) -> Vec<Constraint> {
    // What follows a colon or the first sentence is an example or background, not a demand.
    let ends_request = |&at: &usize| words.opens_sentence(at) && words.get(at - 1).len() > 1;
    let end = (1..words.all().len()).find(ends_request).unwrap_or(words.all().len());
    let place = asked(words, end, &PLACES, "in, from, across, inside, within, out of", 1.0);
    // Stories are sorted into topics less surely than into places.
    let topic = asked(words, end, &TOPICS, ABOUT, 0.6);
    place.into_iter().chain(topic).collect()
}

/// The first name that follows a cue, with any that are listed after it.
fn asked(words: &Words, end: usize, glossary: &Glossary, cues: &str, confidence: f32) -> Option<Constraint> {
    let mut mentions = glossary.mentions(words);
    mentions.retain(|mention| mention.at.start < end && mention.meanings.iter().any(|term| term.is_name));
    mentions.chunk_by(|a, b| words.continues_list(a.at.end, b.at.start)).find_map(|list| {
        let (first, last) = (list[0].at.start, list[list.len() - 1].at.end);
        let start = words.before(words.back_over(first, "the"), cues).or(words.after(last, "news").map(|_| first))?;
        let terms = list.iter().flat_map(|mention| mention.meanings).filter(|term| term.is_name);
        let mut values: Vec<_> = terms.map(|term| term.value.into()).collect();
        values.dedup();
        Some(words.naming(start..last, glossary.field, values, confidence))
    })
}
