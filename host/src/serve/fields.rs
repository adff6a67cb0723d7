//! What each metadata field holds, so that a client can offer filters on it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::corpus::{self, Fields, Filter};

const MOST_CHOICES: usize = 50;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Field {
    Date,
    Number,
    /// Text with few enough values to list.
    Choice {
        values: BTreeSet<String>,
    },
    Text,
}

/// Leaves out a field that no filter can name, such as one with `=` in its name.
pub fn describe(fields: &Fields) -> BTreeMap<String, Field> {
    let is_nameable =
        |name: &String| Filter::parse_all(&[format!("{name}=1")]).is_ok_and(|filters| filters[0].field == *name);
    let described = |field: &corpus::Field| match field.distinct() {
        all if field.dates == all => Field::Date,
        all if field.numeric == all => Field::Number,
        all if all > MOST_CHOICES => Field::Text,
        all => Field::Choice { values: fields.commonest(field, all).map(|(value, _)| value.to_string()).collect() },
    };
    let nameable = fields.all().iter().filter(|(name, _)| is_nameable(name));
    nameable.map(|(name, field)| (name.clone(), described(field))).collect()
}
