//! Sorts a record's values into an id, a title, text and metadata.

use std::path::Path;

use anyhow::Result;
use serde_json::Value as Json;

use super::notices::Notices;
use super::record::{Fields, ID_KEYS, Place, Record, TEXT_KEYS, TITLE_KEYS, is_among};
use super::table::{Table, give_types};
use super::{Input, Metadata, Scalar, Value, dates};

/// As much of a document as one record states.
pub struct Entry {
    pub place: Place,
    pub id: Option<String>,
    pub title: Option<String>,
    pub text: Option<String>,
    pub metadata: Metadata,
}

/// The names that each part of a document goes by: those that the settings give, or the usual ones.
struct Keys<'a> {
    id: Vec<&'a str>,
    title: Vec<&'a str>,
    text: Vec<&'a str>,
}

impl Input {
    /// The rows of a table. `more_keys` name further columns that hold no metadata.
    pub(super) fn records(&self, path: &Path, more_keys: &[&str]) -> Result<Vec<Record>> {
        let Keys { id, title, text } = self.keys();
        let keys = [&id, &title, &text, more_keys].concat();
        let table = Table::of(path)?.unwrap_or(Table::JsonLines);
        let mut records = table.read(path, &keys)?;
        if table == Table::Delimited {
            give_types(path, &mut records, |name| !is_among(name, &keys) && !self.leaves_alone(name), self.decimal)?;
        }
        Ok(records)
    }

    fn keys(&self) -> Keys<'_> {
        fn or<'a>(named: &'a [String], usual: &[&'a str]) -> Vec<&'a str> {
            if named.is_empty() { usual.into() } else { named.iter().map(String::as_str).collect() }
        }
        Keys {
            id: or(self.id.as_slice(), ID_KEYS),
            title: or(self.title.as_slice(), TITLE_KEYS),
            text: or(&self.text, TEXT_KEYS),
        }
    }
}

impl Entry {
    pub fn all(path: &Path, records: Vec<Record>, input: &Input, notices: &mut Notices) -> Result<Vec<Self>> {
        const HINT: &str = "name the one that holds the text with --text-column";
        let keys = input.keys();
        let lacking = |key: &&&str| !records.iter().any(|record| record.text.is_some() || has(record, &[key]));
        if let Some((key, first)) = keys.text.iter().find(lacking).zip(records.first())
            && !input.text.is_empty()
        {
            return Err(first.lacks(path, key, HINT));
        }
        let entry = |mut record: Record| {
            if record.text.is_none() && !has(&record, &keys.text) && !has(&record, &keys.title) {
                return Err(record.lacks(path, keys.text[0], HINT));
            }
            let text = match record.text.take() {
                Some(text) => Some(text),
                None if input.text.is_empty() => record.take(path, &keys.text)?,
                None => joined(path, &mut record, &keys.text)?,
            };
            let (title, id) = (record.take(path, &keys.title)?, record.take(path, &keys.id)?);
            Ok(Self { place: record.place, id, title, text, metadata: metadata(record.fields) })
        };
        let mut entries = records.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
        dates::respell(path, &mut entries, input, notices)?;
        Ok(entries)
    }
}

/// Whether the record has one of `keys`, be it with no value.
fn has(record: &Record, keys: &[&str]) -> bool {
    record.fields.keys().any(|name| is_among(name, keys))
}

/// The values of `keys`, as paragraphs.
fn joined(path: &Path, record: &mut Record, keys: &[&str]) -> Result<Option<String>> {
    let parts = keys.iter().filter_map(|key| record.take(path, &[key]).transpose()).collect::<Result<Vec<_>>>()?;
    Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
}

/// The keys that are left, and those of BEIR's `metadata` object.
fn metadata(fields: Fields) -> Metadata {
    let mut metadata = Metadata::new();
    for (name, value) in fields {
        match value {
            Json::Object(fields) if name.eq_ignore_ascii_case("metadata") => {
                fields.into_iter().for_each(|(name, value)| flatten(name, value, &mut metadata));
            }
            value => flatten(name, value, &mut metadata),
        }
    }
    metadata
}

fn flatten(name: String, value: Json, metadata: &mut Metadata) {
    let value = match value {
        Json::Object(fields) => {
            return fields.into_iter().for_each(|(inner, value)| flatten(format!("{name}.{inner}"), value, metadata));
        }
        Json::Array(items) => Some(Value::List(items.into_iter().filter_map(scalar).collect())),
        value => scalar(value).map(Value::One),
    };
    metadata.extend(value.filter(|value| !value.scalars().is_empty()).map(|value| (name, value)));
}

fn scalar(value: Json) -> Option<Scalar> {
    match value {
        Json::Null => None,
        Json::Number(number) => Some(Scalar::Number(number)),
        Json::String(text) => (!text.trim().is_empty()).then_some(Scalar::Text(text)),
        other => Some(Scalar::Text(other.to_string())),
    }
}
