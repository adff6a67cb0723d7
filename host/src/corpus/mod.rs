//! What are the documents and their units?

mod chunk;
mod dates;
mod entry;
mod filter;
mod folder;
mod guard;
mod input;
mod join;
mod judgements;
mod notices;
mod queries;
mod record;
mod table;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use chunk::{chunks, sentences};
pub use filter::{Filter, Test};
pub use input::{DateOrder, DecimalMark, Input, read_documents};
pub use judgements::{Judgements, judged_queries};
pub use queries::{Query, read_queries};
pub use value::{Scalar, Value};

use crate::files::{read_jsonl, write_jsonl};

/// A document's fields beyond its id, title and text.
pub type Metadata = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub id: String,
    pub title: String,
    pub text: String,
    pub metadata: Metadata,
}

/// What an identifier names: a chunk of a document, or all of it. Units are numbered from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    pub document: usize,
    /// Bytes of the document's text.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Corpus {
    pub documents: Vec<Document>,
    /// In document order. Every document has at least one.
    pub units: Vec<Unit>,
}

impl Corpus {
    /// Cuts documents into chunks of at most `words` words, or keeps them whole.
    pub fn new(documents: Vec<Document>, words: Option<usize>) -> Self {
        let units_of = |(document, Document { text, .. }): (usize, &Document)| {
            let mut spans = words.map_or_else(Vec::new, |words| chunks(text, words));
            if spans.is_empty() {
                spans.push(0..text.len());
            }
            spans.into_iter().map(move |span| Unit { document, span })
        };
        let units = documents.iter().enumerate().flat_map(units_of).collect();
        Self { documents, units }
    }

    pub fn document_of(&self, unit: usize) -> &Document {
        &self.documents[self.units[unit].document]
    }

    /// The unit's passage, exactly as the corpus has it.
    pub fn text(&self, unit: usize) -> &str {
        &self.document_of(unit).text[self.units[unit].span.clone()]
    }

    /// The unit as the model and the guide see it: title, metadata values, passage.
    pub fn context(&self, unit: usize) -> String {
        self.in_context(unit, self.text(unit))
    }

    /// Some of a unit's text, behind its title and metadata values.
    pub fn in_context(&self, unit: usize, text: &str) -> String {
        // A long field, such as a summary or a URL, would crowd the passage out of the model's window.
        const LONGEST_VALUE: usize = 80;
        let document = self.document_of(unit);
        let values = document.metadata.values().map(Value::to_string).filter(|value| value.len() <= LONGEST_VALUE);
        let values = values.collect::<Vec<_>>().join(", ");
        let parts = [document.title.as_str(), &values, text];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ")
    }

    /// The metadata fields that at least one document has.
    pub fn fields(&self) -> BTreeSet<&str> {
        self.documents.iter().flat_map(|document| document.metadata.keys().map(String::as_str)).collect()
    }

    /// What to tell someone who named a field that no document has.
    pub fn fields_hint(&self) -> String {
        match Vec::from_iter(self.fields()) {
            fields if fields.is_empty() => "the corpus has no metadata fields".into(),
            fields => format!("the fields are: {}", fields.join(", ")),
        }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        write_jsonl(&folder.join("documents.jsonl"), &self.documents)?;
        write_jsonl(&folder.join("units.jsonl"), &self.units)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let documents: Vec<Document> = read_jsonl(&folder.join("documents.jsonl"))?;
        let units: Vec<Unit> = read_jsonl(&folder.join("units.jsonl"))?;
        let real = |unit: &Unit| documents.get(unit.document).is_some_and(|d| d.text.get(unit.span.clone()).is_some());
        anyhow::ensure!(units.iter().all(real), "the units in {} do not fit its documents", folder.display());
        Ok(Self { documents, units })
    }
}
