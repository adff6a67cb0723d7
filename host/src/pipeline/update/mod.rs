//! Adds documents to a trained retriever and removes them, without training it afresh.

mod data;
mod replay;
mod strategies;
mod weights;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use self::strategies::Strategies;
use super::changes::{Changes, lasting_id, says_the_same};
use crate::corpus::{Corpus, Document, StoredDocument};
use crate::digest::digest;
use crate::error::bad_input;
use crate::model::Revision;
use crate::nn::Backend;
use crate::plugin::View;
use crate::recipe::Layer;
use crate::retriever::{Manifest, Store, open_view};

/// What lies beside the stages and may quote a document. A reply does not say which one it is about.
const QUOTING: [&str; 2] = [super::REPLIES, super::REPORT];

/// A retriever that is held for writing.
pub struct Update<'a> {
    folder: &'a Path,
    backend: &'a Backend,
    store: Store,
    old: Manifest,
    corpus: Corpus,
    changes: Changes,
}

/// What became of the documents that were given.
pub struct Added {
    pub new: usize,
    pub replaced: usize,
    pub unchanged: usize,
}

/// One update's work, once its corpus is known.
struct Rewrite<'a> {
    update: &'a Update<'a>,
    /// Of everything that the new stages depend on.
    key: &'a str,
    revision: Revision<'a>,
    view: &'a View,
    /// `None` when no document is added.
    strategies: Option<&'a Strategies>,
}

impl<'a> Update<'a> {
    pub fn open(folder: &'a Path, backend: &'a Backend) -> Result<Self> {
        // Claiming would create a folder that is not there.
        Manifest::read(folder)?;
        let store = Store::claim(folder)?;
        let old = Manifest::read(folder)?;
        old.note_preview();
        let (corpus, changes) = (Corpus::open(&old.verified(folder, "corpus")?)?, Changes::of(folder, &old)?);
        Ok(Self { folder, backend, store, old, corpus, changes })
    }

    /// A document replaces the one with its id. `input` changes how the corpus is read, and
    /// `settings` are `KEY=VALUE`.
    pub fn add(mut self, corpus: &Path, input: Vec<Layer>, writer: Option<&str>, settings: &[String]) -> Result<Added> {
        let strategies = Strategies::open(self.folder, &self.old, input, writer, settings, self.backend)?;
        let documents = strategies.recipe.input.read(corpus)?;
        let (given, documents) = (documents.len(), self.unknown(documents));
        let ids: HashSet<&String> = documents.iter().map(|document| &document.id).collect();
        let stays: Vec<bool> = self.held().map(|document| !ids.contains(&lasting_id(&document))).collect();
        let replaced = stays.iter().filter(|stays| !**stays).count();
        self.changes.add(&documents);
        // Beside a preview lies the work of an interrupted run, which is good for as long as the corpus is the same.
        if self.old.is_trained() || !documents.is_empty() {
            self.publish(&stays, &documents, Some(&strategies))?;
        }
        Ok(Added { new: documents.len().saturating_sub(replaced), replaced, unchanged: given - documents.len() })
    }

    /// Returns how many were there to remove. One that was removed before is no error.
    pub fn remove(mut self, ids: &[String]) -> Result<usize> {
        let (documents, action) = (self.corpus.documents(), format!("cannot remove from {}", self.folder.display()));
        let held: HashSet<&str> = documents.clone().map(StoredDocument::id).collect();
        if let Some(id) = ids.iter().find(|id| !held.contains(id.as_str()) && !self.changes.has_removed(id)) {
            let hint = "give each id as `gr search` shows it; nothing was removed";
            return Err(bad_input(action, format!("no document has the id {id:?}"), hint));
        }
        let ids: HashSet<&str> = ids.iter().map(String::as_str).collect();
        let stays: Vec<bool> = documents.clone().map(|document| !ids.contains(document.id())).collect();
        let removed: Vec<_> =
            documents.filter(|document| !stays[document.number]).map(StoredDocument::to_document).collect();
        if removed.len() == stays.len() {
            return Err(bad_input(action, "no document would be left", "delete the folder instead"));
        }
        self.changes.remove(&removed);
        self.publish(&stays, &[], None)?;
        Ok(removed.len())
    }

    /// The documents that the retriever does not hold as they are. One that has no id of its own
    /// gets one from its text, as `line-1` of this file is not `line-1` of the last.
    fn unknown(&self, documents: Vec<Document>) -> Vec<Document> {
        let named = documents.into_iter().map(|document| Document { id: lasting_id(&document), ..document });
        let named: Vec<Document> = named.collect();
        let ids: HashSet<&String> = named.iter().map(|document| &document.id).collect();
        // An added document is compared as it was read, before plugins gave it attributes.
        let held = self.held().chain(self.changes.added().iter().cloned());
        let held: HashMap<String, Document> =
            held.map(|document| (lasting_id(&document), document)).filter(|(id, _)| ids.contains(id)).collect();
        let is_held = |document: &Document| held.get(&document.id).is_some_and(|held| says_the_same(held, document));
        let mut seen = HashSet::new();
        named.into_iter().filter(|document| !is_held(document) && seen.insert(document.id.clone())).collect()
    }

    fn held(&self) -> impl Iterator<Item = Document> {
        self.corpus.documents().map(StoredDocument::to_document)
    }

    /// The whole update. `stays` says which of the old documents do.
    fn publish(&self, stays: &[bool], added: &[Document], strategies: Option<&Strategies>) -> Result<()> {
        let loses = stays.contains(&false);
        let mut manifest = self.old.clone();
        if loses || !added.is_empty() {
            let key = digest(&(&self.old.checksums, stays, added, strategies.map(Strategies::inputs)))?;
            let kept: Vec<usize> =
                (0..self.corpus.unit_count()).filter(|&unit| stays[self.corpus.document_of(unit).number]).collect();
            let corpus = self.revised_corpus(&key, stays, added, strategies)?;
            let view = &open_view(&corpus.folder)?;
            let seed = strategies.map_or(0, |strategies| strategies.recipe.seed);
            let revision = Revision { kept: &kept, corpus: &view.corpus, backend: self.backend, seed };
            let rewrite = Rewrite { update: self, key: &key, revision, view, strategies };

            let identifiers = rewrite.identifiers()?;
            let queries = self.old.is_trained().then(|| rewrite.queries("queries")).transpose()?;
            let untrained = rewrite.untrained(&identifiers)?;
            let trained = queries.as_ref().map_or(Ok(Vec::new()), |queries| rewrite.trained(&untrained, queries))?;
            let rest = rewrite.stage_2_data()?.into_iter().chain(self.changes.save(&self.store)?);
            for stage in [corpus, identifiers, untrained].into_iter().chain(queries).chain(trained).chain(rest) {
                manifest.include(&stage)?;
            }
        }
        // Before the manifest, so that no interruption leaves them beside a retriever that looks done.
        QUOTING.into_iter().filter(|_| loses).try_for_each(|name| self.store.discard(name))?;
        // Even with no change, as an interrupted update may have left its old stages behind.
        self.store.publish(&manifest)
    }
}
