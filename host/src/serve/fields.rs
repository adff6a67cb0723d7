//! What each metadata field holds, so that a client can offer filters on it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::corpus::{Corpus, Filter, Scalar};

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
pub fn describe(corpus: &Corpus) -> BTreeMap<String, Field> {
    let mut held: BTreeMap<&String, Vec<&Scalar>> = BTreeMap::new();
    for (name, value) in corpus.documents.iter().flat_map(|document| &document.metadata) {
        held.entry(name).or_default().extend(value.scalars());
    }
    held.retain(|name, _| Filter::parse_all(&[format!("{name}=1")]).is_ok_and(|filters| filters[0].field == **name));
    held.into_iter().map(|(name, scalars)| (name.clone(), Field::holding(&scalars))).collect()
}

impl Field {
    fn holding(scalars: &[&Scalar]) -> Self {
        if scalars.iter().all(|scalar| scalar.date().is_some()) {
            return Self::Date;
        }
        if scalars.iter().all(|scalar| scalar.number().is_some()) {
            return Self::Number;
        }
        let mut values = BTreeSet::new();
        for scalar in scalars {
            values.insert(scalar.to_string());
            if values.len() > MOST_CHOICES {
                return Self::Text;
            }
        }
        Self::Choice { values }
    }
}
