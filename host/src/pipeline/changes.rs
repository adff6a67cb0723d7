//! What `gr add` and `gr remove` have done to a retriever, which a later `gr run` does again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::corpus::Document;
use crate::error::bad_input;
use crate::files::{read_json, write_json};
use crate::retriever::{Manifest, Stage, Store};
use crate::terminal::counted;

const STAGE: &str = "changes";
const FILE: &str = "changes.json";
/// How the ids of documents that have none of their own start.
const PLACE: &str = "line-";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// As they were read, without the plugins' attributes, and each under its [`lasting_id`].
    added: Vec<Document>,
    /// Each removed document's [`lasting_id`] and the id that it had, both [`hidden`].
    removed: BTreeMap<String, String>,
}

impl Changes {
    /// Those of the retriever in `folder`, if there is one.
    pub fn published(folder: &Path) -> Result<Self> {
        // Without any, a run needs nothing from the manifest, and can replace a damaged one.
        if !Manifest::stores(folder, STAGE) {
            return Ok(Self::default());
        }
        Manifest::read(folder).and_then(|manifest| Self::of(folder, &manifest)).map_err(|cause| {
            let cause = format!("{cause:#}");
            bad_input(
                format!("cannot tell what was added to {} and removed from it", folder.display()),
                cause.lines().take(2).map(|line| line.trim_start_matches("  cause: ")).collect::<Vec<_>>().join(": "),
                "replace the file with a whole copy, or start afresh in another folder with --out",
            )
        })
    }

    pub fn of(folder: &Path, manifest: &Manifest) -> Result<Self> {
        match manifest.stages.contains_key(STAGE) {
            true => read_json(&manifest.verified(folder, STAGE)?.join(FILE)),
            false => Ok(Self::default()),
        }
    }

    /// `None` if there are none.
    pub fn save(&self, store: &Store) -> Result<Option<Stage>> {
        let make = |folder: &Path| write_json(&folder.join(FILE), self).map(|()| self.summary());
        (*self != Self::default()).then(|| store.stage(STAGE, self, make)).transpose()
    }

    pub fn add(&mut self, documents: &[Document]) {
        self.forget(documents);
        documents.iter().for_each(|document| drop(self.removed.remove(&hidden(&document.id))));
        self.added.extend_from_slice(documents);
    }

    pub fn remove(&mut self, documents: &[Document]) {
        self.forget(documents);
        self.removed.extend(documents.iter().map(|document| (hidden(&lasting_id(document)), hidden(&document.id))));
    }

    pub fn added(&self) -> &[Document] {
        &self.added
    }

    pub fn has_removed(&self, id: &str) -> bool {
        let id = hidden(id);
        self.removed.values().any(|removed| *removed == id)
    }

    /// The corpus with the changes, and a line that says what they did to it, if anything.
    pub fn apply(&self, corpus: Vec<Document>) -> Result<(Vec<Document>, Option<String>)> {
        if *self == Self::default() {
            return Ok((corpus, None));
        }
        let mut unplaced: HashMap<&str, &Document> = self.added.iter().map(|added| (&*added.id, added)).collect();
        let (mut documents, mut replaced, mut left_out) = (Vec::new(), 0, 0);
        for document in corpus {
            let id = lasting_id(&document);
            match unplaced.remove(&*id) {
                Some(added) => {
                    replaced += usize::from(!says_the_same(added, &document));
                    documents.push(added.clone());
                }
                None if self.removed.contains_key(&hidden(&id)) => left_out += 1,
                None => documents.push(document),
            }
        }
        documents.extend(self.added.iter().filter(|added| unplaced.contains_key(&*added.id)).cloned());
        if documents.is_empty() {
            let hint = "bring them back with `gr add`, or name another folder with --out";
            return Err(bad_input("cannot start a run", "`gr remove` took away every document of the corpus", hint));
        }
        let line = format!(
            "{} more and {replaced} replaced by `gr add`, {left_out} left out by `gr remove`; \
             for the corpus alone, name a new folder with --out",
            counted(unplaced.len(), "document")
        );
        Ok((documents, (unplaced.len() + replaced + left_out > 0).then_some(line)))
    }

    fn forget(&mut self, documents: &[Document]) {
        let names: HashSet<String> = documents.iter().map(lasting_id).collect();
        self.added.retain(|added| !names.contains(&added.id));
    }

    fn summary(&self) -> String {
        format!("{} added and {} removed so far", self.added.len(), self.removed.len())
    }
}

/// The document's id. If that only says where it stood in its file, then one made from its text.
pub fn lasting_id(Document { id, title, text, .. }: &Document) -> String {
    match id.strip_prefix(PLACE).is_some_and(|place| place.parse::<usize>().is_ok()) {
        true => format!("text-{}", &hidden(&format!("{title}\0{text}"))[..16]),
        false => id.clone(),
    }
}

/// Whether two documents differ in nothing but their ids.
pub fn says_the_same(a: &Document, b: &Document) -> bool {
    (&a.title, &a.text, &a.metadata) == (&b.title, &b.text, &b.metadata)
}

/// An id, such as a file's name, can give away what a document says.
fn hidden(id: &str) -> String {
    hex::encode(Sha256::digest(id))
}
