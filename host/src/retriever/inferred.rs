//! What constraints that were inferred from a query's words do to a document's score.

use std::ops::Range;

use super::SearchSettings;
use crate::corpus::{Corpus, Filter, Metadata};
use crate::plugin::{Constraint, Part};
use crate::terminal::one_line;

/// What each document loses in the part that it fits best: ∞ if it fails one of `filters`.
pub fn penalties(corpus: &Corpus, filters: &[Filter], parts: &[Part], settings: &SearchSettings) -> Vec<f32> {
    let charge = |mut penalties: Vec<f32>, (filter, cost): (&Filter, f32)| {
        let passing = corpus.fields().passing(filter);
        penalties.iter_mut().zip(passing).for_each(|(penalty, passes)| *penalty += if passes { 0.0 } else { cost });
        penalties
    };
    let none = || vec![0.0; corpus.document_count()];
    let of_part =
        |part: &Part| part.constraints.iter().map(|each| (&each.filter, cost(each, settings))).fold(none(), charge);
    let least = |ours: Vec<f32>, theirs| ours.into_iter().zip(theirs).map(|(a, b)| a.min(b)).collect();
    let inferred = parts.iter().map(of_part).reduce(least).unwrap_or_else(none);
    filters.iter().map(|filter| (filter, f32::INFINITY)).fold(inferred, charge)
}

/// The constraints that a document misses in the part that it fits best.
pub fn missed<'a>(parts: &'a [Part], metadata: &Metadata, settings: &SearchSettings) -> Vec<&'a Constraint> {
    let of_part = |part: &'a Part| part.constraints.iter().filter(|each| !each.filter.matches(metadata)).collect();
    let total = |missed: &Vec<&Constraint>| missed.iter().map(|each| cost(each, settings)).sum::<f32>();
    parts.iter().map(of_part).min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default()
}

/// An inference can be wrong, so only a strict field's constraint hides a document.
fn cost(missed: &Constraint, settings: &SearchSettings) -> f32 {
    if settings.strict.contains(&missed.filter.field) { f32::INFINITY } else { settings.constraint * missed.confidence }
}

/// A span of the query without the words that name its constraints, unless nothing else is there. The
/// guide would look for them in passages, where "the left" is seldom a leaning.
pub fn subject(query: &str, span: Range<usize>, parts: &[Part]) -> String {
    let is_named = |at: usize| parts.iter().flat_map(|part| &part.constraints).any(|named| named.words.contains(&at));
    let (start, whole) = (span.start, &query[span]);
    let rest: String = whole.char_indices().map(|(at, c)| if is_named(start + at) { ' ' } else { c }).collect();
    if rest == whole || !rest.contains(char::is_alphanumeric) { whole.into() } else { one_line(&rest) }
}
