//! Cuts a question into a part for each outlet that it names, and each claim that it quotes.

use std::ops::Range;

use gr_sdk::ranges::{self, Found};
use gr_sdk::{Constraint, Mention, Names, Part, Test, Value, Words};

use crate::{DATE, SOURCE};

/// People misremember dates more often than outlets.
const DATE_CONFIDENCE: f32 = 0.5;

const OTHER_STORY: &str = "later, earlier, subsequent, subsequently, previous, another, follow up";

pub fn parts(query: &str, outlets: &Names<Value>, is_dated: bool) -> Vec<Part> {
    let words = &Words::new(query);
    let mut mentions = outlets.find(words);
    mentions.retain(|mention| words.is_proper_name(mention.at.clone()));
    let naming = |mention: &Mention<Value>| {
        let start = words.back_over(mention.at.start, Words::PROVENANCE);
        words.naming(start..mention.at.end, SOURCE, mention.meanings.to_vec(), 1.0)
    };

    // Outlets in a list share their clause.
    let lists = mentions.chunk_by(|a, b| words.continues_list(a.at.end, b.at.start));
    let (excluded, wanted): (Vec<_>, Vec<_>) = lists.partition(|list| words.negation(list[0].at.start).is_some());
    if wanted.is_empty() {
        let ruled_out =
            |mention: &Mention<Value>| Constraint { test: Test::NoneOf(mention.meanings.to_vec()), ..naming(mention) };
        return Part::whole(query, excluded.into_iter().flatten().map(ruled_out).collect());
    }

    let dates = if is_dated { ranges::dates(words) } else { Vec::new() };
    let (mut parts, mut start) = (Vec::new(), 0);
    for (nth, list) in wanted.iter().enumerate() {
        let named_until = list[list.len() - 1].at.end;
        let next = wanted.get(nth + 1).map(|next| clause_start(words, named_until..next[0].at.start, &dates));
        let clause = start..next.unwrap_or(words.all().len());
        let published =
            |date: &Found| publication(words, date, named_until).filter(|_| clause.contains(&date.at.start));
        let mut days: Vec<_> = dates.iter().filter_map(published).map(Some).collect();
        // "Its report of 3 May and a later one" asks for a second story, whose day is not given.
        if days.is_empty() || clause.clone().any(|at| words.after(at, OTHER_STORY).is_some()) {
            days.push(None);
        }
        let claims = claims(words, clause.clone(), list[0].at.start..named_until);
        // Nothing says which of a list of outlets made which claim.
        for (claim, mention) in claims.iter().flat_map(|claim| list.iter().map(move |mention| (claim, mention))) {
            for day in &days {
                let constraints = [naming(mention)].into_iter().chain(day.clone()).collect();
                parts.push(Part { span: words.span(claim.clone()), constraints });
            }
        }
        start = clause.end;
    }
    parts
}

/// Cuts a long clause at its commas: "who did A, was accused of B, and said C" asks for three facts.
fn claims(words: &Words, clause: Range<usize>, outlets: Range<usize>) -> Vec<Range<usize>> {
    const FEWEST_WORDS: usize = 12;
    let is_enough = |at: Range<usize>| at.filter(|at| !outlets.contains(at)).count() >= FEWEST_WORDS;
    let (mut claims, mut start) = (Vec::new(), clause.start);
    for at in clause.clone().filter(|&at| words.gap(at).contains(',')) {
        if is_enough(start..at) && is_enough(at..clause.end) {
            claims.push(std::mem::replace(&mut start, at)..at);
        }
    }
    claims.push(start..clause.end);
    claims
}

/// Where the next outlet's clause begins, among the words `between` two outlets.
fn clause_start(words: &Words, between: Range<usize>, dates: &[Found]) -> usize {
    const TURNS: &str = "while, whereas, but, versus, vs, compared, than, unlike, before, after";
    let candidates = || (between.start..=between.end).rev().filter(|at| !dates.iter().any(|date| date.at.contains(at)));
    let is_joint = |at| words.after(at, "and, or").is_some();
    let is_turn = |&at: &usize| {
        words.after(at, TURNS).is_some() || words.opens_sentence(at) || is_joint(at) && words.gap(at).contains(',')
    };
    // A bare "and" or comma often lies inside a clause, so it is the second choice.
    let weak = || candidates().find(|&at| is_joint(at) || words.gap(at).contains(','));
    candidates().find(is_turn).or_else(weak).unwrap_or(between.end)
}

/// The constraint of a date that tells when the story came out, and not when its events took place.
fn publication(words: &Words, date: &Found, outlet_end: usize) -> Option<Constraint> {
    let Found { at, test } = date;
    let stated = words.before(at.start, "published, dated, posted");
    // "The report on 2023 earnings" gives no date, so without a verb it takes a whole day.
    let follows_story = at.start == outlet_end
        || words.before(at.start, Words::DOCUMENT).or(words.before(at.start, "reported, the one")).is_some();
    let start = stated.or((follows_story && at.len() > 3).then_some(at.start))?;
    let words = words.span(start..at.end);
    Some(Constraint { field: DATE.into(), test: test.clone(), words, confidence: DATE_CONFIDENCE })
}
