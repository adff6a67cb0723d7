//! A corpus as a few flat arrays, which are the same in memory and on disk.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::{Document, Fields, Metadata, Value, chunks};
use crate::arrays::{Array, ArrayFile, Contents, Texts};

const FILE: &str = "corpus.safetensors";

/// Documents and their units, both numbered from 0. A *unit* is what an identifier names: a chunk of
/// a document, or all of it. Units are in document order, and every document has at least one.
pub struct Corpus {
    ids: Texts,
    titles: Texts,
    texts: Texts,
    /// A JSON object for each document.
    metadata: Texts,
    fields: Fields,
    document_of_unit: Array<u32>,
    /// Where each unit starts and ends, in bytes of its document's text.
    spans: Array<u32>,
}

/// One document of a corpus. Nothing is read until it is asked for.
#[derive(Clone, Copy)]
pub struct StoredDocument<'a> {
    corpus: &'a Corpus,
    pub number: usize,
}

/// A document, and the bytes of its text that make up each of its units.
pub type Cut = (Document, Vec<Range<usize>>);

impl Document {
    /// Into chunks of at most `words` words, or not at all.
    pub fn cut(self, words: Option<usize>) -> Cut {
        let mut spans = words.map_or_else(Vec::new, |words| chunks(&self.text, words));
        if spans.is_empty() {
            spans.push(0..self.text.len());
        }
        (self, spans)
    }
}

impl Corpus {
    /// Cuts documents into chunks of at most `words` words, or keeps them whole.
    pub fn new(documents: Vec<Document>, words: Option<usize>) -> Self {
        documents.into_par_iter().map(|document| document.cut(words)).collect::<Vec<_>>().into_iter().collect()
    }

    /// The same documents and units, each document with more fields. Its own values win.
    pub fn with_attributes(&self, attributes: Vec<Metadata>) -> Self {
        let with = |(document, mut metadata): (StoredDocument, Metadata)| {
            let (mut document, spans) = document.to_cut();
            metadata.append(&mut document.metadata);
            (Document { metadata, ..document }, spans)
        };
        self.documents().zip(attributes).map(with).collect()
    }

    pub fn document_count(&self) -> usize {
        self.ids.count()
    }

    pub fn unit_count(&self) -> usize {
        self.document_of_unit.len()
    }

    pub fn document(&self, number: usize) -> StoredDocument<'_> {
        StoredDocument { corpus: self, number }
    }

    pub fn documents(&self) -> impl ExactSizeIterator<Item = StoredDocument<'_>> + Clone {
        (0..self.document_count()).map(|number| self.document(number))
    }

    pub fn document_of(&self, unit: usize) -> StoredDocument<'_> {
        self.document(self.document_of_unit[unit] as usize)
    }

    /// The number of each unit's document.
    pub fn document_numbers(&self) -> &[u32] {
        &self.document_of_unit
    }

    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Of all the documents' texts.
    pub fn text_bytes(&self) -> usize {
        self.texts.items().len()
    }

    /// The unit's passage, exactly as the corpus has it.
    pub fn text(&self, unit: usize) -> &str {
        self.texts.part(self.document_of(unit).number, self.span(unit))
    }

    /// The unit as the model and the guide see it: title, metadata values, passage.
    pub fn context(&self, unit: usize) -> String {
        self.in_context(unit, self.text(unit))
    }

    /// Some of a unit's text, behind its title and metadata values.
    pub fn in_context(&self, unit: usize, text: &str) -> String {
        // A long field, such as a summary or a URL, would crowd the passage out of the model's window.
        const LONGEST_VALUE: usize = 80;
        let (document, metadata) = (self.document_of(unit), self.document_of(unit).metadata());
        let values = metadata.values().map(Value::to_string).filter(|value| value.len() <= LONGEST_VALUE);
        let values = values.collect::<Vec<_>>().join(", ");
        let parts = [document.title(), &values, text];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ")
    }

    /// The SHA-256 of all that it holds.
    pub fn digest(&self) -> String {
        self.contents().digest()
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.contents().save(&folder.join(FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let file = ArrayFile::open(&folder.join(FILE))?;
        let ids: Texts = file.lists("ids")?;
        let corpus = Self {
            titles: file.lists("titles")?,
            texts: file.lists("texts")?,
            metadata: file.lists("metadata")?,
            fields: Fields::open(&file, ids.count())?,
            document_of_unit: file.array("units.documents")?,
            spans: file.array("units.spans")?,
            ids,
        };
        let Self { ids, titles, texts, metadata, document_of_unit, spans, .. } = &corpus;
        file.check([titles, texts, metadata].iter().all(|each| each.count() == ids.count()))?;
        file.check(spans.len() == 2 * document_of_unit.len() && document_of_unit.is_sorted())?;
        file.check(document_of_unit.last().is_some_and(|&last| last as usize + 1 == ids.count()))?;
        Ok(corpus)
    }

    fn contents(&self) -> Contents<'_> {
        self.fields
            .contents()
            .lists("ids", &self.ids)
            .lists("titles", &self.titles)
            .lists("texts", &self.texts)
            .lists("metadata", &self.metadata)
            .array("units.documents", &self.document_of_unit)
            .array("units.spans", &self.spans)
    }

    fn span(&self, unit: usize) -> Range<usize> {
        self.spans[2 * unit] as usize..self.spans[2 * unit + 1] as usize
    }
}

impl FromIterator<Cut> for Corpus {
    fn from_iter<I: IntoIterator<Item = Cut>>(documents: I) -> Self {
        let [mut ids, mut titles, mut texts, mut metadata]: [Texts; 4] = Default::default();
        let (mut document_of_unit, mut spans) = (Vec::new(), Vec::new());
        let store = |(number, (document, units)): (u32, Cut)| {
            ids.push(document.id);
            titles.push(document.title);
            texts.push(document.text);
            metadata.push(serde_json::to_vec(&document.metadata).expect("metadata is JSON"));
            document_of_unit.extend(units.iter().map(|_| number));
            spans.extend(units.iter().flat_map(|span| [span.start as u32, span.end as u32]));
            document.metadata
        };
        let fields = Fields::new((0..).zip(documents).map(store));
        Self { ids, titles, texts, metadata, fields, document_of_unit: document_of_unit.into(), spans: spans.into() }
    }
}

impl<'a> StoredDocument<'a> {
    pub fn id(self) -> &'a str {
        self.corpus.ids.text(self.number)
    }

    pub fn title(self) -> &'a str {
        self.corpus.titles.text(self.number)
    }

    pub fn text(self) -> &'a str {
        self.corpus.texts.text(self.number)
    }

    pub fn metadata(self) -> Metadata {
        serde_json::from_slice(&self.corpus.metadata[self.number]).unwrap_or_default()
    }

    pub fn units(self) -> Range<usize> {
        let first_of = |number| self.corpus.document_of_unit.partition_point(|&held| (held as usize) < number);
        first_of(self.number)..first_of(self.number + 1)
    }

    pub fn to_document(self) -> Document {
        Document {
            id: self.id().into(),
            title: self.title().into(),
            text: self.text().into(),
            metadata: self.metadata(),
        }
    }

    /// With the units that it has here.
    pub fn to_cut(self) -> Cut {
        (self.to_document(), self.units().map(|unit| self.corpus.span(unit)).collect())
    }
}
