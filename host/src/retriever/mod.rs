//! What is saved, and how is it opened and searched?

mod cover;
mod inferred;
mod manifest;
mod mix;
mod probes;
mod scores;
mod search;
mod shortlist;
mod store;
mod verified;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub use manifest::{MANIFEST, Manifest};
pub use search::{Answer, Hit, Inferred, Search, SearchSettings, System};
pub use store::{Stage, Store};

use crate::corpus::Corpus;
use crate::lexicon::Lexicon;
use crate::model::{Blueprint, Index, Model, Template, Weights};
use crate::nn::Backend;
use crate::plugin::{Plugins, View};

/// A trained retriever. Each of its models is loaded when a search first needs it, from a file that
/// it holds open: it stays one whole version, whatever a writer does to its folder.
pub struct Retriever {
    manifest: Manifest,
    backend: Backend,
    view: View,
    template: Template,
    plugins: Plugins,
    blueprint: Blueprint,
    /// For each of [`Trained`] that the retriever has.
    weights: Vec<Weights>,
    /// Where identifiers are text.
    models: [OnceLock<Model>; 3],
    /// Where they are atomic.
    indexes: [OnceLock<Index>; 3],
}

/// The stages that leave a model behind.
#[derive(Clone, Copy)]
enum Trained {
    Not,
    Supervised,
    Preference,
}

impl Retriever {
    pub fn open(folder: &Path, backend: &Backend) -> Result<Self> {
        let mut manifest = Manifest::read(folder)?;
        loop {
            let stages = manifest.stages.clone();
            let outcome = Self::from_manifest(folder, manifest, backend);
            // A writer may have published another version meanwhile, and deleted this one's stages.
            manifest = Manifest::read(folder)?;
            if manifest.stages == stages {
                return outcome;
            }
        }
    }

    /// Opens stages that are stored in `folder`, whether or not they are its published ones.
    pub fn from_manifest(folder: &Path, manifest: Manifest, backend: &Backend) -> Result<Self> {
        let trained = ["supervised", "preference"].into_iter().take_while(|stage| manifest.stages.contains_key(*stage));
        let trained = ["untrained"].into_iter().chain(trained);
        let weights = trained.map(|stage| manifest.weights(folder, stage)).collect::<Result<_>>()?;
        let open_rest = || -> Result<_> {
            let untrained = manifest.verified(folder, "untrained")?;
            Ok((
                Blueprint::open(&untrained)?,
                Template::open(&untrained)?,
                manifest.load_plugins(folder, &manifest.plugins)?,
            ))
        };
        let (view, rest) = rayon::join(|| open_view(&manifest.verified(folder, "corpus")?), open_rest);
        let (view, (blueprint, template, plugins), backend) = (view?, rest?, backend.clone());
        let (models, indexes) = Default::default();
        Ok(Self { manifest, backend, view, template, plugins, blueprint, weights, models, indexes })
    }

    pub fn corpus(&self) -> &Corpus {
        &self.view.corpus
    }

    /// False for the preview that `gr run` publishes of a large corpus, before it trains.
    pub fn is_trained(&self) -> bool {
        self.manifest.is_trained()
    }

    /// Whether stage 2 had anything to train on.
    pub fn has_preference_stage(&self) -> bool {
        self.manifest.stages.contains_key("preference")
    }

    pub(crate) fn note_preview(&self) {
        self.manifest.note_preview();
    }

    /// Frees the models. The next search loads those that it needs.
    pub fn unload(&mut self) {
        (self.models, self.indexes) = Default::default();
    }

    fn model(&self, trained: Trained) -> Result<&Model> {
        self.loaded(&self.models, trained, Blueprint::load)
    }

    fn index(&self, trained: Trained) -> Result<&Index> {
        self.loaded(&self.indexes, trained, Blueprint::index)
    }

    fn loaded<'a, T>(
        &self,
        slots: &'a [OnceLock<T>],
        trained: Trained,
        load: impl Fn(&Blueprint, &Weights, Option<&Weights>, usize, &Backend) -> Result<T>,
    ) -> Result<&'a T> {
        let stage = (trained as usize).min(self.weights.len() - 1);
        if let Some(loaded) = slots[stage].get() {
            return Ok(loaded);
        }
        let trained = (stage > 0).then(|| &self.weights[stage]);
        let loaded = load(&self.blueprint, &self.weights[0], trained, self.corpus().unit_count(), &self.backend)?;
        Ok(slots[stage].get_or_init(|| loaded))
    }
}

/// Opens the `corpus` stage.
pub fn open_view(stage: &Path) -> Result<View> {
    let corpus = Corpus::open(stage)?;
    Ok(View { lexicon: Arc::new(Lexicon::open(stage, corpus.unit_count())?), corpus: Arc::new(corpus) })
}
