//! An index of the metadata: each field's distinct values, in order, and the documents that hold each.
//! A filter finds its values by binary search, and never looks at a document that does not pass.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};

use anyhow::Result;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::value::folded;
use super::{Filter, Metadata, Scalar, Test};
use crate::arrays::{Array, ArrayFile, Contents, Lists, Texts, partition_point};

pub struct Fields {
    documents: usize,
    by_name: BTreeMap<String, Field>,
    /// `by_name`, as it is saved.
    json: Array<u8>,
    /// In JSON, by field and then by [`Key`]. A date has lost its time of day, which no filter heeds.
    values: Texts,
    /// The documents that hold each value.
    holders: Lists<u32>,
}

/// A field that at least one document has.
#[derive(Serialize, Deserialize)]
pub struct Field {
    pub documents: usize,
    /// How many of its distinct values are dates.
    pub dates: usize,
    /// How many are numbers, or texts that spell one.
    pub numeric: usize,
    /// How many are numbers that an `f64` holds exactly.
    pub exact_numbers: usize,
    values: Range<usize>,
}

/// Values that a filter takes for the same have the same key, and those in a range lie together.
#[derive(PartialEq, PartialOrd)]
enum Key {
    Date(Date),
    Number(f64),
    Words(String),
}

impl Fields {
    /// From each document's metadata.
    pub(super) fn new(all: impl Iterator<Item = Metadata>) -> Self {
        let mut held: BTreeMap<String, (usize, HashMap<Scalar, Vec<u32>>)> = BTreeMap::new();
        let mut documents = 0;
        for metadata in all {
            for (name, value) in metadata {
                let (count, holders) = held.entry(name).or_default();
                *count += 1;
                for scalar in value.scalars() {
                    let scalar = scalar.date().map_or_else(|| scalar.clone(), |day| Scalar::Text(day.to_string()));
                    let holders = holders.entry(scalar).or_default();
                    holders.extend(Some(documents).filter(|document| holders.last() != Some(document)));
                }
            }
            documents += 1;
        }
        let (mut values, mut holders) = (Texts::default(), Lists::default());
        let index = |(name, (documents, held)): (String, (usize, HashMap<Scalar, Vec<u32>>))| {
            let exact_numbers = held.keys().filter_map(Scalar::exact_number).count();
            let keyed = |(scalar, holders)| (Key::of(&scalar), serde_json::json!(scalar).to_string(), holders);
            let mut held: Vec<_> = held.into_iter().map(keyed).collect();
            held.sort_unstable_by(|a, b| a.0.order(&b.0).then_with(|| a.1.cmp(&b.1)));
            let dates = held.iter().filter(|(key, ..)| matches!(key, Key::Date(_))).count();
            let numeric = held.iter().filter(|(key, ..)| matches!(key, Key::Number(_))).count();
            let first = values.count();
            for (_, json, documents) in held {
                values.push(json);
                holders.push(documents);
            }
            (name, Field { documents, dates, numeric, exact_numbers, values: first..values.count() })
        };
        let by_name: BTreeMap<_, _> = held.into_iter().map(index).collect();
        let json = serde_json::to_vec(&by_name).expect("fields are JSON").into();
        Self { documents: documents as usize, by_name, json, values, holders }
    }

    /// By name.
    pub fn all(&self) -> &BTreeMap<String, Field> {
        &self.by_name
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn names(&self) -> Vec<&str> {
        self.by_name.keys().map(String::as_str).collect()
    }

    /// What to tell someone who named a field that no document has.
    pub fn hint(&self) -> String {
        match self.names() {
            names if names.is_empty() => "the corpus has no metadata fields".into(),
            names => format!("the fields are: {}", names.join(", ")),
        }
    }

    /// A field's `count` most frequent values, each with the number of documents that hold it.
    pub fn commonest(&self, field: &Field, count: usize) -> impl Iterator<Item = (Scalar, usize)> {
        let frequencies = field.values.clone().map(|value| (value, self.holders[value].len() as f32));
        let commonest = crate::best::best(frequencies, count);
        commonest.into_iter().map(|(value, _)| (self.value(value), self.holders[value].len()))
    }

    /// Whether each document passes, as [`Filter::matches`] would say of it.
    pub fn passing(&self, Filter { field, test }: &Filter) -> Vec<bool> {
        let by_holding = !matches!(test, Test::NoneOf(_));
        let mut passes = vec![!by_holding; self.documents];
        let mut mark = |values: Range<usize>| {
            let holders = &self.holders.items()[self.holders.span(values)];
            holders.iter().for_each(|&document| passes[document as usize] = by_holding);
        };
        match (self.by_name.get(field), test) {
            (None, _) => {}
            (Some(field), Test::AnyOf(named) | Test::NoneOf(named)) => {
                for name in named {
                    let alike = self.seek(field, name, Ordering::is_lt)..self.seek(field, name, Ordering::is_le);
                    alike.filter(|&value| self.value(value).same_as(name)).for_each(|value| mark(value..value + 1));
                }
            }
            (Some(field), Test::Range(low, high)) => mark(self.between(field, low, high)),
        }
        passes
    }

    fn between(&self, field: &Field, low: &Bound<Scalar>, high: &Bound<Scalar>) -> Range<usize> {
        let Range { mut start, mut end } = field.values;
        for (bound, is_low) in [(low, true), (high, false)] {
            let (Bound::Included(edge) | Bound::Excluded(edge)) = bound else { continue };
            let is_before = matches!(bound, Bound::Included(_)) == is_low;
            let cut = self.seek(field, edge, if is_before { Ordering::is_lt } else { Ordering::is_le });
            let kind = field.of_kind(edge);
            (start, end) = if is_low { (start.max(cut), end) } else { (start, end.min(cut)) };
            (start, end) = (start.max(kind.start), end.min(kind.end));
        }
        start..end.max(start)
    }

    /// The field's first value whose order against `edge` is not one to `skip`.
    fn seek(&self, field: &Field, edge: &Scalar, skip: fn(Ordering) -> bool) -> usize {
        let edge = Key::of(edge);
        partition_point(field.values.clone(), |value| skip(Key::of(&self.value(value)).order(&edge)))
    }

    fn value(&self, value: usize) -> Scalar {
        serde_json::from_slice(&self.values[value]).unwrap_or(Scalar::Text(String::new()))
    }

    pub(super) fn contents(&self) -> Contents<'_> {
        let contents = Contents::default().array("fields", &self.json);
        contents.lists("fields.values", &self.values).lists("fields.holders", &self.holders)
    }

    pub(super) fn open(file: &ArrayFile, documents: usize) -> Result<Self> {
        let (json, values) = (file.array("fields")?, file.lists("fields.values")?);
        let holders = file.lists::<u32>("fields.holders")?;
        let by_name = serde_json::from_slice::<BTreeMap<String, Field>>(&json);
        let is_held = |field: &Field| field.values.start <= field.values.end && field.values.end <= values.count();
        file.check(by_name.as_ref().is_ok_and(|by_name| by_name.values().all(is_held)))?;
        file.check(values.count() == holders.count() && holders.items().iter().all(|&at| (at as usize) < documents))?;
        Ok(Self { documents, by_name: by_name?, json, values, holders })
    }
}

impl Field {
    /// How many different values it has.
    pub fn distinct(&self) -> usize {
        self.values.len()
    }

    /// The values that have an order against `edge`.
    fn of_kind(&self, edge: &Scalar) -> Range<usize> {
        let first_number = self.values.start + self.dates;
        match Key::of(edge) {
            Key::Date(_) => self.values.start..first_number,
            Key::Number(_) => first_number..first_number + self.numeric,
            Key::Words(_) => 0..0,
        }
    }
}

impl Key {
    fn of(scalar: &Scalar) -> Self {
        let ordered = scalar.date().map(Self::Date).or_else(|| scalar.number().map(Self::Number));
        ordered.unwrap_or_else(|| Self::Words(folded(&scalar.to_string()).collect()))
    }

    fn order(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).expect("a scalar's number is finite")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::corpus::Value;

    fn scalar() -> impl Strategy<Value = Scalar> {
        let text = "[aAb] ?|0?[1-3](\\.0)?|2015-01-0[1-3](T09:30:00Z)?";
        prop_oneof![text.prop_map(Scalar::Text), (0..4u8).prop_map(|number| Scalar::Number(number.into()))]
    }

    fn test() -> impl Strategy<Value = Test> {
        let named = || prop::collection::vec(scalar(), 0..3);
        let bound = || {
            prop_oneof![Just(Bound::Unbounded), scalar().prop_map(Bound::Included), scalar().prop_map(Bound::Excluded)]
        };
        let range = (bound(), bound()).prop_map(|(low, high)| Test::Range(low, high));
        prop_oneof![named().prop_map(Test::AnyOf), named().prop_map(Test::NoneOf), range]
    }

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn the_index_passes_the_documents_that_match(
            all in prop::collection::vec(
                prop::collection::btree_map("[xy]", prop::collection::vec(scalar(), 1..3).prop_map(Value::List), 0..3),
                0..30,
            ),
            filters in prop::collection::vec(("[xyz]", test()).prop_map(|(field, test)| Filter { field, test }), 20),
        ) {
            let fields = Fields::new(all.iter().cloned());
            for filter in filters {
                let expected: Vec<bool> = all.iter().map(|metadata| filter.matches(metadata)).collect();
                prop_assert_eq!(fields.passing(&filter), expected, "{:?}", filter);
            }
        }
    }
}
