//! `retriever.json`: the one file that says which stages make up the retriever.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::store::files_of;
use super::{SearchSettings, Stage};
use crate::digest::digest;
use crate::error::bad_input;
use crate::files::{damaged, read_json, unreadable};
use crate::model::Checksum;
use crate::terminal::note;

pub const MANIFEST: &str = "retriever.json";
pub const STAGES: &str = "stages";
/// The key of the digest of all the rest.
const SEAL: &str = "seal";

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Each stage's folder under `stages/`, by the stage's name.
    pub stages: BTreeMap<String, String>,
    /// Of each file of each stage, by their names.
    pub checksums: BTreeMap<String, BTreeMap<String, Checksum>>,
    /// The components in the `plugins` stage, which parse queries, in order.
    pub plugins: Vec<String>,
    /// All of that stage's components, in order, for `gr add`.
    pub strategies: Vec<String>,
    pub options: toml::Table,
    pub search: SearchSettings,
    /// The run's settings. `gr add` reads those that shape training, and none that names anything.
    pub recipe: Value,
}

impl Manifest {
    pub const FORMAT: u32 = 1;

    pub fn read(folder: &Path) -> Result<Self> {
        let refuse =
            |cause: String, hint| bad_input(format!("cannot open the retriever {}", folder.display()), cause, hint);
        let path = folder.join(MANIFEST);
        if !path.is_file() {
            let cause =
                if folder.exists() { format!("it has no {MANIFEST}") } else { "there is no such folder".into() };
            return Err(refuse(cause, "train one with `gr run CORPUS`, or name its folder with -r"));
        }
        check_contained(folder)?;
        let mut fields: serde_json::Map<String, Value> = read_json(&path)?;
        let format = fields.get("format").unwrap_or(&Value::Null);
        if *format != Self::FORMAT {
            let cause = format!("its format is {format} in {MANIFEST}, and this gr reads {}", Self::FORMAT);
            return Err(refuse(cause, "upgrade gr"));
        }
        let seal = fields.remove(SEAL);
        let manifest = Self::deserialize(&fields).map_err(|cause| damaged(&path, cause))?;
        let is_plain =
            |name: &&String| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        let files =
            manifest.checksums.values().flat_map(BTreeMap::keys).chain(&manifest.plugins).chain(&manifest.strategies);
        if let Some(name) = manifest.stages.values().chain(files).find(|name| !is_plain(name)) {
            return Err(refuse(format!("{MANIFEST} names {name:?}, which lies outside it"), "train it again"));
        }
        if seal != Some(digest(&fields)?.into()) {
            return Err(damaged(&path, "it has changed since it was saved"));
        }
        Ok(manifest)
    }

    /// What [`Self::read`] reads.
    pub(super) fn sealed(&self) -> Result<serde_json::Map<String, Value>> {
        // Through text, so that each number is sealed as it will be read.
        let mut fields: serde_json::Map<_, _> = serde_json::from_slice(&serde_json::to_vec(self)?)?;
        fields.insert(SEAL.into(), digest(&fields)?.into());
        Ok(fields)
    }

    /// Makes `stage` part of the retriever, in place of any other of its name.
    pub fn include(&mut self, stage: &Stage) -> Result<()> {
        let checksums = files_of(&stage.folder, Checksum::of_file)?;
        let folder = stage.folder.file_name().context("a stage's folder has a name")?;
        self.stages.insert(stage.name.into(), folder.to_string_lossy().into());
        self.checksums.insert(stage.name.into(), checksums);
        Ok(())
    }

    /// Whether `folder` holds any stage of this name, published or not.
    pub fn stores(folder: &Path, name: &str) -> bool {
        let mut stages = std::fs::read_dir(folder.join(STAGES)).into_iter().flatten().flatten();
        stages.any(|stage| stage.file_name().to_string_lossy().starts_with(&format!("{name}-")))
    }

    /// False for a preview, which a run publishes once it has embedded a large corpus.
    pub fn is_trained(&self) -> bool {
        self.stages.contains_key("supervised")
    }

    /// Tells the user of a preview that it is one.
    pub fn note_preview(&self) {
        if !self.is_trained() {
            note("This retriever is an untrained preview, until the `gr run` that made it ends or is repeated.");
        }
    }

    /// The last stage that left weights behind.
    pub fn last_trained(&self) -> &'static str {
        if self.stages.contains_key("preference") { "preference" } else { "supervised" }
    }

    pub fn stage(&self, folder: &Path, name: &str) -> Result<PathBuf> {
        let stage = self.stages.get(name).with_context(|| format!("{MANIFEST} has no {name} stage"))?;
        Ok(folder.join(STAGES).join(stage))
    }
}

/// Refuses a symbolic link, a device or a pipe anywhere in a retriever's folder, as it leads outside.
pub fn check_contained(folder: &Path) -> Result<()> {
    // A run that is writing to the folder may take an entry away at any time.
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => check_contained(&entry.path())?,
            Ok(kind) if !kind.is_file() => {
                let cause = "it is a symbolic link or a special file, and a retriever may name nothing outside itself";
                return Err(unreadable(&entry.path(), cause, "put a real file or folder in its place"));
            }
            _ => {}
        }
    }
    Ok(())
}
