//! `retriever.json`: the one file that says which stages make up the retriever.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::SearchSettings;
use crate::error::bad_input;
use crate::files::{read_json, unreadable};

pub const MANIFEST: &str = "retriever.json";
pub const STAGES: &str = "stages";

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// Each stage's folder under `stages/`, by the stage's name.
    pub stages: BTreeMap<String, String>,
    /// The components in the `plugins` stage, which parse queries, in order.
    pub plugins: Vec<String>,
    pub options: toml::Table,
    pub search: SearchSettings,
    /// A record of the run's settings. Nothing reads it.
    pub recipe: serde_json::Value,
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
        let format = &read_json::<serde_json::Value>(&path)?["format"];
        if *format != Self::FORMAT {
            return Err(refuse(format!("its format is {format}, and this gr reads {}", Self::FORMAT), "upgrade gr"));
        }
        let manifest: Self = read_json(&path)?;
        let is_plain =
            |name: &&String| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        if let Some(name) = manifest.stages.values().chain(&manifest.plugins).find(|name| !is_plain(name)) {
            return Err(refuse(format!("{MANIFEST} names {name:?}, which lies outside it"), "train it again"));
        }
        Ok(manifest)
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
