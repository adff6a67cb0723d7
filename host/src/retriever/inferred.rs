//! What constraints that were inferred from a query's words do to a document's score.

use super::SearchSettings;
use crate::corpus::Metadata;
use crate::plugin::{Constraint, Part};

/// What a document loses, and the constraints that it misses, in the part that it fits best.
/// An inference can be wrong, so only a strict field's constraint hides a document.
pub fn shortfall<'a>(parts: &'a [Part], metadata: &Metadata, settings: &SearchSettings) -> (f32, Vec<&'a Constraint>) {
    let cost = |missed: &&Constraint| match settings.strict.contains(&missed.filter.field) {
        true => f32::INFINITY,
        false => settings.constraint * missed.confidence,
    };
    let of_part = |part: &'a Part| {
        let missed: Vec<_> =
            part.constraints.iter().filter(|constraint| !constraint.filter.matches(metadata)).collect();
        (missed.iter().map(cost).sum::<f32>(), missed)
    };
    parts.iter().map(of_part).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}

/// The query without the words that name its constraints. The guide would look for them in passages,
/// where "the left" is seldom a leaning.
pub fn subject(query: &str, parts: &[Part]) -> String {
    let is_named = |at: usize| parts.iter().flat_map(|part| &part.constraints).any(|named| named.words.contains(&at));
    query.char_indices().map(|(at, c)| if is_named(at) { ' ' } else { c }).collect()
}
