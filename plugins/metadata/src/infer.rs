//! Reads constraints from a query. A wrong one costs more than a missed one, so doubt means none.

use std::ops::Range;

use gr_sdk::corpus::{self, FieldKind};
use gr_sdk::ranges::{self, Found};
use gr_sdk::{Bound, Constraint, Interval, Mention, Names, Test, Value, Words};

use crate::field::{Field, folded, is_proper};

const CUED: f32 = 1.0;
/// A name with no cue may be what the query is about, and not where to look.
const BARE: f32 = 0.7;

pub struct Reader {
    names: Names<Meaning>,
}

#[derive(PartialEq)]
struct Meaning {
    field: usize,
    value: Value,
    documents: u32,
    is_alias: bool,
}

/// One field's values, as a name or a list of names gives them.
struct Named {
    field: usize,
    values: Vec<Value>,
    at: Range<usize>,
    confidence: f32,
}

impl Reader {
    pub fn new(fields: &[Field]) -> Self {
        let mut names = Names::default();
        for (index, field) in fields.iter().enumerate() {
            let values = if field.kind == FieldKind::Text { corpus::values(&field.name) } else { Vec::new() };
            for (value, documents) in values.into_iter().filter(|(value, _)| value.is_sayable()) {
                names.add(&value.to_string(), Meaning { field: index, value, documents, is_alias: false });
            }
            for (alias, values) in &field.wording.aliases {
                for value in values.all().iter().map(|value| value.as_str().into()) {
                    names.add(alias, Meaning { field: index, value, documents: u32::MAX, is_alias: true });
                }
            }
        }
        Self { names }
    }

    pub fn constraints(&self, fields: &[Field], query: &str) -> Vec<Constraint> {
        let words = &Words::new(query);
        let mut constraints: Vec<Constraint> = Vec::new();
        for Named { field, values, at, confidence } in self.named(fields, words) {
            let constraint = words.naming(at, &fields[field].name, values, confidence);
            // A document has one source, so naming two must mean either.
            let earlier = constraints
                .iter_mut()
                .find(|earlier| earlier.field == constraint.field && matches!(earlier.test, Test::AnyOf(_)));
            match (earlier.map(|earlier| &mut earlier.test), &constraint.test) {
                (Some(Test::AnyOf(values)), Test::AnyOf(more)) => add_new(values, more),
                _ => constraints.push(constraint),
            }
        }
        let dated = fields.iter().filter(|field| field.kind == FieldKind::Date || field.spoken == "year");
        let only_date = Some(dated).filter(|dated| dated.clone().count() == 1).and_then(|mut dated| dated.next());
        for field in fields {
            constraints.extend(ranged(field, only_date.is_some_and(|only| only.name == field.name), words));
        }
        constraints
    }

    fn named(&self, fields: &[Field], words: &Words) -> Vec<Named> {
        let mut named: Vec<Named> = Vec::new();
        for mention in self.names.find(words) {
            let values = |field| -> Vec<Value> {
                let meant = mention.meanings.iter().filter(|meaning| meaning.field == field);
                meant.map(|meaning| meaning.value.clone()).collect()
            };
            match named.last_mut() {
                Some(list) if words.continues_list(list.at.end, mention.at.start) && !values(list.field).is_empty() => {
                    add_new(&mut list.values, &values(list.field));
                    list.at.end = mention.at.end;
                }
                _ => named.extend(reading(fields, words, &mention).map(|(field, at, confidence)| Named {
                    field,
                    values: values(field),
                    at,
                    confidence,
                })),
            }
        }
        named
    }
}

fn add_new(values: &mut Vec<Value>, more: &[Value]) {
    for value in more {
        if !values.contains(value) {
            values.push(value.clone());
        }
    }
}

/// The field that a name is meant for, the words that say so, and how surely.
fn reading(fields: &[Field], words: &Words, mention: &Mention<Meaning>) -> Option<(usize, Range<usize>, f32)> {
    let Mention { at, meanings } = mention;
    let cued = meanings.iter().find_map(|meaning| Some((meaning.field, cue(&fields[meaning.field], words, at)?, CUED)));
    cued.or_else(|| {
        let likeliest = meanings.iter().max_by_key(|meaning| meaning.documents)?;
        let is_name = likeliest.is_alias || is_proper(&likeliest.value.to_string()) && words.is_proper_name(at.clone());
        let introduced = words.before(words.back_over(at.start, "the"), Words::PROVENANCE);
        let confidence = if introduced.is_some() || likeliest.is_alias { CUED } else { BARE };
        is_name.then_some((likeliest.field, introduced.unwrap_or(at.start)..at.end, confidence))
    })
}

/// Widens the words of a value over one of the field's phrasings, or over the field's name.
fn cue(field: &Field, words: &Words, at: &Range<usize>) -> Option<Range<usize>> {
    let phrased = field.wording.phrasings.iter().find_map(|phrasing| {
        let (lead, tail) = phrasing.split_once("{}").map(|(lead, tail)| (folded(lead), folded(tail)))?;
        let start = if lead.is_empty() { at.start } else { words.before(at.start, &lead)? };
        Some(start..if tail.is_empty() { at.end } else { words.after(at.end, &tail)? })
    });
    // Not "of": a "source of health advice" names no source.
    let linked = words.back_over(at.start, if field.kind == FieldKind::Text { "is" } else { "is, of" });
    let named_before = || Some(words.before(linked, &field.cues)?..at.end);
    phrased.or_else(named_before).or_else(|| Some(at.start..words.after(at.end, &field.cues)?))
}

/// The ranges that a query sets on a field of dates or numbers.
fn ranged(field: &Field, is_only_date: bool, words: &Words) -> Vec<Constraint> {
    let found = match field.kind {
        FieldKind::Text => return Vec::new(),
        FieldKind::Date => ranges::dates(words),
        FieldKind::Number => ranges::numbers(words),
    };
    // A date with no cue, as in "the floods of 2019", tells when something happened and not when it was written.
    let published = |at: &Range<usize>| {
        let cued = words.before(at.start, "published, dated, posted, written, issued");
        Some(cued.or(words.before(at.start, Words::DOCUMENT).map(|_| at.start)).filter(|_| is_only_date)?..at.end)
    };
    let (mut constraints, mut last_end) = (Vec::new(), None);
    for Found { at, test } in found {
        let continued = last_end.is_some_and(|end| words.back_over(at.start, "and, but") == end).then(|| at.clone());
        let Some(at) = cue(field, words, &at).or_else(|| published(&at)).or(continued) else { continue };
        last_end = Some(at.end);
        if words.negation(at.start).is_none() {
            constraints.push(Constraint { field: field.name.clone(), test, words: words.span(at), confidence: CUED });
        }
    }
    // Two days or two years cannot both hold: the query compares documents.
    let is_open = |constraint: &Constraint| {
        matches!(
            constraint.test,
            Test::Range(Interval { low: Bound::Unbounded, .. } | Interval { high: Bound::Unbounded, .. })
        )
    };
    if constraints.len() > 1 && !constraints.iter().all(is_open) { Vec::new() } else { constraints }
}
