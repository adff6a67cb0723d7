//! Reads a retriever's stages, and refuses any file that is not as it was saved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Manifest;
use super::manifest::MANIFEST;
use crate::model::{Checksum, SealedFile, Weights};
use crate::plugin::{Limits, Plugin, Plugins};

impl Manifest {
    /// The stage's folder, once all its files but its weights have been checked.
    pub fn verified(&self, folder: &Path, stage: &str) -> Result<PathBuf> {
        let path = self.stage(folder, stage)?;
        for file in self.checksums_of(stage)?.keys().filter(|file| !Weights::FILES.contains(&file.as_str())) {
            self.file(folder, stage, file)?.bytes()?;
        }
        Ok(path)
    }

    /// The stage's weights, which are checked as they are loaded.
    pub fn weights(&self, folder: &Path, stage: &str) -> Result<Weights> {
        Weights::open(&self.stage(folder, stage)?, Some(self.checksums_of(stage)?))
    }

    /// Components of the `plugins` stage. Their limits are the user's, and never the folder's.
    pub fn load_plugins(&self, folder: &Path, files: &[String]) -> Result<Plugins> {
        let limits = Limits::default().with_environment()?;
        let load = |name: &String| {
            let file = self.file(folder, "plugins", name)?;
            let plugin = Plugin::load(&file.path.to_string_lossy(), &self.options, &limits)?;
            file.bytes().map(|_| plugin)
        };
        Ok(Plugins(files.iter().map(load).collect::<Result<_>>()?))
    }

    fn checksums_of(&self, stage: &str) -> Result<&BTreeMap<String, Checksum>> {
        self.checksums.get(stage).with_context(|| format!("{MANIFEST} has no checksums for {stage}"))
    }

    fn file(&self, folder: &Path, stage: &str, file: &str) -> Result<SealedFile> {
        let checksum = self.checksums_of(stage)?.get(file);
        let checksum = checksum.with_context(|| format!("{MANIFEST} has no checksum for {file} in {stage}"))?;
        SealedFile::open(&self.stage(folder, stage)?.join(file), Some(*checksum))
    }
}
