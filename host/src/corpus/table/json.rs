//! JSON, as a record on each line or as one value that holds them all.

use std::path::Path;

use anyhow::Result;
use serde_json::Value as Json;

use crate::corpus::record::{Fields, ID_KEYS, Place, Record, TITLE_KEYS, is_among};
use crate::files::{numbered_lines, unreadable};

const HINT: &str = r#"write one JSON object on each line or in a list, such as {"id": "a1", "text": "…"}"#;

pub fn json_lines(path: &Path, text: &str) -> Result<Vec<Record>> {
    if text.trim_start().starts_with('[') {
        return records(path, text, &[]);
    }
    let record = |(line, row)| {
        let fields = serde_json::from_str(row).map_err(|error| {
            let why = error.to_string().replace("line 1 column", "column");
            unreadable(path, format!("line {line} is not a JSON object: {why}"), HINT)
        })?;
        Ok(Record::new(Place::Line(line), fields))
    };
    numbered_lines(text).map(record).collect()
}

/// A `.json` file, which often has a record on each line in spite of its name.
pub fn records(path: &Path, text: &str, keys: &[&str]) -> Result<Vec<Record>> {
    let has_lines = || numbered_lines(text).next().is_none_or(|(_, row)| serde_json::from_str::<Fields>(row).is_ok());
    let items = match serde_json::from_str(text) {
        Ok(Json::Array(items)) => items,
        Ok(Json::Object(fields)) => items_in(fields, keys),
        Ok(other) => vec![other],
        Err(_) if has_lines() => return json_lines(path, text),
        Err(error) => return Err(unreadable(path, format!("it is not JSON: {error}"), HINT)),
    };
    let record = |(number, item)| match item {
        Json::Object(fields) => Ok(Record::new(Place::Item(number), fields)),
        _ => Err(unreadable(path, format!("record {number} is not a JSON object"), HINT)),
    };
    (1..).zip(items).map(record).collect()
}

/// The records of `{"documents": […]}` or of `{"ID": {…}, …}`. Any other object is one record.
fn items_in(fields: Fields, keys: &[&str]) -> Vec<Json> {
    // A wrapper may well have a title and an id of its own.
    let has_text = fields.keys().any(|name| is_among(name, keys) && !is_among(name, &[ID_KEYS, TITLE_KEYS].concat()));
    let is_list = |value: &Json| value.as_array().and_then(|items| items.first()).is_some_and(Json::is_object);
    if !has_text && fields.values().filter(|value| is_list(value)).count() == 1 {
        let Some(Json::Array(items)) = fields.into_values().find(is_list) else { unreachable!("one was counted") };
        return items;
    }
    if has_text || !fields.values().all(Json::is_object) {
        return vec![fields.into()];
    }
    let with_id = |(id, mut item): (String, Json)| {
        if let Some(fields) = item.as_object_mut().filter(|fields| !fields.keys().any(|name| is_among(name, ID_KEYS))) {
            fields.insert("id".into(), id.into());
        }
        item
    };
    fields.into_iter().map(with_id).collect()
}
