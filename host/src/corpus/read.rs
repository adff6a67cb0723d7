//! Reads documents from a JSONL file or a BEIR folder.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value as Json};

use super::{Document, Metadata, Scalar, Value};
use crate::files::{numbered_lines, read_text, unreadable};

pub(super) const ID_KEYS: &[&str] = &["_id", "id", "doc_id", "docid"];
const TEXT_KEYS: &[&str] = &["text", "contents", "content", "body"];

/// In a BEIR folder only `corpus.jsonl` is read, so its queries cannot reach training.
pub fn read_documents(corpus: &Path) -> Result<Vec<Document>> {
    let path = &if corpus.is_dir() { corpus.join("corpus.jsonl") } else { corpus.into() };
    if corpus.is_dir() && !path.exists() {
        return Err(unreadable(corpus, "the folder has no corpus.jsonl", "name a BEIR folder or a JSONL file"));
    }
    let text = read_text(path)?;
    let mut ids = Ids::default();
    let mut documents = Vec::new();
    for (line, row) in numbered_lines(&text) {
        let mut record = Record::parse(path, line, row)?;
        let text = record.take(TEXT_KEYS)?;
        let title = record.take(&["title"])?;
        if text.is_none() && title.is_none() {
            return Err(record.lacks("text"));
        }
        let id = record.take(ID_KEYS)?.unwrap_or_else(|| format!("line-{line}"));
        ids.claim(path, line, &id)?;
        let (title, text) = (title.unwrap_or_default(), text.unwrap_or_default());
        documents.push(Document { id, title, text, metadata: record.into_metadata() });
    }
    if documents.iter().all(|document| document.text.trim().is_empty() && document.title.trim().is_empty()) {
        return Err(unreadable(path, "it holds no document with any text", Record::HINT));
    }
    Ok(documents)
}

/// The ids met so far in a file, with their lines.
#[derive(Default)]
pub(super) struct Ids(HashMap<String, usize>);

impl Ids {
    pub fn claim(&mut self, path: &Path, line: usize, id: &str) -> Result<()> {
        match self.0.insert(id.into(), line) {
            None => Ok(()),
            Some(first) => {
                let cause = format!("lines {first} and {line} both have the id {id:?}");
                Err(unreadable(path, cause, "give each line its own id"))
            }
        }
    }
}

/// One line of a JSONL file.
pub(super) struct Record<'a> {
    path: &'a Path,
    line: usize,
    pub fields: Map<String, Json>,
}

impl<'a> Record<'a> {
    const HINT: &'static str = r#"write one JSON object on each line, such as {"id": "a1", "text": "…"}"#;

    pub fn parse(path: &'a Path, line: usize, row: &str) -> Result<Self> {
        let fields = serde_json::from_str(row).map_err(|error| {
            let why = error.to_string().replace("line 1 column", "column");
            unreadable(path, format!("line {line} is not a JSON object: {why}"), Self::HINT)
        })?;
        Ok(Self { path, line, fields })
    }

    /// Takes out the first of `keys` that the record has, whatever its case.
    pub fn take(&mut self, keys: &[&str]) -> Result<Option<String>> {
        let held = |key: &&str| {
            self.fields.iter().find(|(name, value)| name.trim().eq_ignore_ascii_case(key) && !value.is_null())
        };
        let Some(name) = keys.iter().find_map(held).map(|(name, _)| name.clone()) else { return Ok(None) };
        match self.fields.remove(&name) {
            Some(Json::String(text)) => Ok(Some(text)),
            Some(Json::Number(number)) => Ok(Some(number.to_string())),
            _ => Err(unreadable(self.path, format!("on line {}, {name:?} is not text", self.line), Self::HINT)),
        }
    }

    pub fn lacks(&self, key: &str) -> anyhow::Error {
        let held = self.fields.keys().cloned().collect::<Vec<_>>().join(", ");
        unreadable(self.path, format!("line {} has no {key:?}; its other keys are: {held}", self.line), Self::HINT)
    }

    /// The keys that are left, and those of BEIR's `metadata` object.
    fn into_metadata(self) -> Metadata {
        let mut metadata = Metadata::new();
        for (name, value) in self.fields {
            match value {
                Json::Object(fields) if name.eq_ignore_ascii_case("metadata") => {
                    fields.into_iter().for_each(|(name, value)| flatten(name, value, &mut metadata));
                }
                value => flatten(name, value, &mut metadata),
            }
        }
        metadata
    }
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
