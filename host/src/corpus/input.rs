//! The settings for reading a corpus, and the one way from any file to documents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::notices::Notices;
use super::record::{Ids, covers};
use super::{Document, Scalar, Value, folder, join};
use crate::files::{LONGEST_LINE, too_large, unreadable};

/// How a corpus is read: the `[input]` table of a recipe. `docs/input.md` describes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// The columns whose cells, in this order, make up the text.
    pub text: Vec<String>,
    pub title: Option<String>,
    pub id: Option<String>,
    /// A table of more fields, joined by path or id.
    pub metadata: Option<PathBuf>,
    /// Fields to leave out.
    pub ignore: Vec<String>,
    /// Fields to split into lists.
    pub lists: Vec<String>,
    /// Fields that are never read as numbers or dates.
    pub verbatim: Vec<String>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    Point,
    Comma,
}

impl Input {
    /// Reads a table, a document or a folder of documents, and lists on stderr what it left out.
    /// In a BEIR folder only `corpus.jsonl` is read, so its queries cannot reach training.
    pub fn read(&self, corpus: &Path) -> Result<Vec<Document>> {
        let beir = corpus.join("corpus.jsonl");
        let path = if beir.is_file() { &beir } else { corpus };
        let mut notices = Notices::default();
        let documents = self.documents(path, &mut notices);
        notices.print();
        documents
    }

    fn documents(&self, path: &Path, notices: &mut Notices) -> Result<Vec<Document>> {
        let records = match folder::reads(path) {
            true => folder::records(path, self.metadata.as_deref(), notices)?,
            false => self.records(path, &[])?,
        };
        let mut entries = Entry::all(path, records, self, notices)?;
        if let Some(table) = &self.metadata {
            join::add_fields(&mut entries, path, table, self, notices)?;
        }
        self.check_names(path, &entries, notices)?;

        let mut ids = Ids::default();
        let mut documents = Vec::new();
        for Entry { place, id, title, text, mut metadata } in entries {
            if title.is_none() && text.is_none() {
                notices.add("Skipped, with no text", place);
                continue;
            }
            let id = id.unwrap_or_else(|| place.id());
            let (title, text) = (title.unwrap_or_else(|| place.title()), text.unwrap_or_default());
            if text.len() as u64 > LONGEST_LINE {
                return Err(too_large(path, format!("the text of {place}"), LONGEST_LINE));
            }
            ids.claim(path, place, &id)?;
            metadata.retain(|field, _| !names(&self.ignore, field));
            metadata.iter_mut().filter(|(field, _)| names(&self.lists, field)).for_each(|(_, value)| split(value));
            documents.push(Document { id, title, text, metadata });
        }
        if documents.iter().all(|document| document.text.trim().is_empty() && document.title.trim().is_empty()) {
            let hint = "name a JSONL, JSON, CSV, TSV or Parquet file of documents, or a folder of text, Markdown, HTML, PDF or DOCX files";
            return Err(unreadable(path, "it holds no document with any text", hint));
        }
        Ok(documents)
    }

    /// Points out the settings that name nothing, as a misspelt one does.
    fn check_names(&self, path: &Path, entries: &[Entry], notices: &mut Notices) -> Result<()> {
        let fields: BTreeSet<&str> = entries.iter().flat_map(|entry| entry.metadata.keys()).map(|f| &**f).collect();
        let listed = || format!("the other fields are: {}", Vec::from_iter(fields.iter().copied()).join(", "));
        let lacking = [
            (self.id.as_ref(), entries.iter().all(|entry| entry.id.is_none())),
            (self.title.as_ref(), entries.iter().all(|entry| entry.title.is_none())),
            (self.text.first(), entries.iter().all(|entry| entry.text.is_none())),
        ];
        match lacking {
            _ if entries.is_empty() => return Ok(()),
            [(Some(name), true), ..] | [_, (Some(name), true), _] | [.., (Some(name), true)] => {
                return Err(unreadable(path, format!("no document has anything under {name:?}"), listed()));
            }
            [.., (None, true)] => notices.add("Only titles were found; name the text with --text-column", listed()),
            _ => {}
        }
        for name in self.ignore.iter().chain(&self.lists).chain(&self.verbatim) {
            if !fields.iter().any(|field| covers(name, field)) {
                notices.add("Named as a field, but in no document", format!("{name:?}"));
            }
        }
        Ok(())
    }

    /// Whether a field's values are left alone, however much they look like numbers or dates.
    pub(super) fn leaves_alone(&self, field: &str) -> bool {
        [&self.verbatim, &self.ignore, &self.lists].into_iter().any(|setting| names(setting, field))
    }
}

fn names(setting: &[String], field: &str) -> bool {
    setting.iter().any(|name| covers(name, field))
}

fn split(value: &mut Value) {
    if let Value::One(Scalar::Text(text)) = value {
        let items = text.split([',', ';', '|']).map(str::trim).filter(|item| !item.is_empty());
        *value = Value::List(items.map(|item| Scalar::Text(item.into())).collect());
    }
}
