//! What is saved, and how is it opened and searched?

mod inferred;
mod manifest;
mod search;
mod store;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

pub use manifest::Manifest;
pub use search::{Answer, Hit, Inferred, Search, SearchSettings, System};
pub use store::{Stage, Store, digest, file_digest};

use crate::corpus::Corpus;
use crate::lexicon::Lexicon;
use crate::model::{Model, Template};
use crate::nn::Backend;
use crate::plugin::{Limits, Plugin, Plugins, View};

/// A trained retriever. Each of its models is loaded when a search first needs it.
pub struct Retriever {
    folder: PathBuf,
    manifest: Manifest,
    backend: Backend,
    view: View,
    template: Template,
    plugins: Plugins,
    models: [OnceLock<Model>; 3],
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
        Self::from_manifest(folder, Manifest::read(folder)?, backend)
    }

    /// Opens stages that are stored in `folder`, whether or not they are its published ones.
    pub fn from_manifest(folder: &Path, manifest: Manifest, backend: &Backend) -> Result<Self> {
        let stage = |name| manifest.stage(folder, name);
        let limits = Limits::default().with_environment()?;
        let plugin =
            |file: &String| Plugin::load(&stage("plugins")?.join(file).to_string_lossy(), &manifest.options, &limits);
        let (view, (template, plugins)) = rayon::join(
            || open_view(&stage("corpus")?),
            || {
                (
                    stage("untrained").and_then(|stage| Template::open(&stage)),
                    manifest.plugins.iter().map(plugin).collect::<Result<_>>(),
                )
            },
        );
        let (view, template, plugins) = (view?, template?, Plugins(plugins?));
        Ok(Self {
            folder: folder.into(),
            manifest,
            backend: backend.clone(),
            view,
            template,
            plugins,
            models: Default::default(),
        })
    }

    pub fn corpus(&self) -> &Corpus {
        &self.view.corpus
    }

    /// Whether stage 2 had anything to train on.
    pub fn has_preference_stage(&self) -> bool {
        self.manifest.stages.contains_key("preference")
    }

    /// Frees the models. The next search loads those that it needs.
    pub fn unload(&mut self) {
        self.models = Default::default();
    }

    fn model(&self, trained: Trained) -> Result<&Model> {
        let (slot, stage) = match trained {
            Trained::Not => (&self.models[0], None),
            Trained::Preference if self.has_preference_stage() => (&self.models[2], Some("preference")),
            Trained::Supervised | Trained::Preference => (&self.models[1], Some("supervised")),
        };
        if let Some(model) = slot.get() {
            return Ok(model);
        }
        let folder = |name| self.manifest.stage(&self.folder, name);
        let trained = stage.map(folder).transpose()?;
        let model = Model::open(&folder("untrained")?, trained.as_deref(), self.corpus().units.len(), &self.backend)?;
        Ok(slot.get_or_init(|| model))
    }
}

/// Opens the `corpus` stage.
pub fn open_view(stage: &Path) -> Result<View> {
    let corpus = Corpus::open(stage)?;
    Ok(View { lexicon: Arc::new(Lexicon::open(stage, corpus.units.len())?), corpus: Arc::new(corpus) })
}
