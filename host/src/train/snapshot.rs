//! Checkpoints: all that training needs to go on, exactly, from where it was stopped.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use candle_core::safetensors::SliceSafetensors;
use candle_core::{Device, Tensor};

use crate::model::{Checksum, Model, SealedFile};
use crate::nn::AdamW;
use crate::terminal::note;

const LOSSES: &str = "losses";

/// A folder that holds one training's latest checkpoint, named by its step and its checksum.
pub struct Snapshots<'a> {
    folder: &'a Path,
    /// In seconds, if the user chose it.
    interval: Option<f32>,
    last: Instant,
    /// What a save is expected to take.
    cost: Duration,
}

impl<'a> Snapshots<'a> {
    pub fn new(folder: &'a Path, interval: Option<f32>, model: &mut Model) -> Self {
        const BYTES_A_SECOND: f64 = 500e6;
        let bytes: usize = model
            .trainable()
            .map(|weights| 3 * weights.value.elem_count() * weights.value.dtype().size_in_bytes())
            .sum();
        Self { folder, interval, last: Instant::now(), cost: Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND) }
    }

    /// Restores the latest whole checkpoint, if there is one, and returns its steps' losses.
    pub fn resume(&self, model: &mut Model, optimiser: &mut AdamW) -> Result<Vec<f32>> {
        for path in self.files().into_iter().rev().filter(|path| path.extension().is_some()) {
            let bytes = SealedFile::open(&path, None)?.bytes()?;
            if !path.to_string_lossy().ends_with(&ending(Checksum::of(&bytes))) {
                note(format!("warning: the checkpoint {} is damaged, and is not used", path.display()));
                continue;
            }
            let saved = SliceSafetensors::new(&bytes)?;
            let losses: Vec<f32> = saved.load(LOSSES, &Device::Cpu)?.to_vec1()?;
            optimiser.restore(model.trainable().collect(), losses.len(), |name, device| saved.load(name, device))?;
            return Ok(losses);
        }
        Ok(Vec::new())
    }

    /// Training goes on if the save fails: a disk with no room for a checkpoint may have room for the result.
    pub fn save_if_due(&mut self, model: &mut Model, optimiser: &AdamW, losses: &[f32]) {
        // At most 2.5% of the time goes to saving.
        let unhurried = (40 * self.cost).max(Duration::from_secs(60));
        if self.last.elapsed().as_secs_f32() < self.interval.unwrap_or(unhurried.as_secs_f32()) {
            return;
        }
        let start = Instant::now();
        if let Err(cause) = self.save(model, optimiser, losses) {
            note(format!("warning: cannot save a checkpoint in {}: {cause:#}", self.folder.display()));
        }
        (self.last, self.cost) = (Instant::now(), start.elapsed());
    }

    fn save(&self, model: &mut Model, optimiser: &AdamW, losses: &[f32]) -> Result<()> {
        fs::create_dir_all(self.folder)?;
        // What an interrupted save left behind has no extension.
        self.remove(|path| path.extension().is_none())?;
        let mut tensors = optimiser.state(model.trainable().map(|parameter| &*parameter));
        tensors.push((LOSSES.into(), Tensor::new(losses, &Device::Cpu)?));
        let draft = self.folder.join("draft");
        safetensors::serialize_to_file(tensors, None, &draft)?;
        File::options().write(true).open(&draft)?.sync_all()?;
        let path = self.folder.join(format!("{:012}{}", losses.len(), ending(Checksum::of_file(&draft)?)));
        fs::rename(draft, &path)?;
        self.remove(|other| other != path)
    }

    fn remove(&self, is_spent: impl Fn(&Path) -> bool) -> Result<()> {
        let remove =
            |path: PathBuf| fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()));
        self.files().into_iter().filter(|path| is_spent(path)).try_for_each(remove)
    }

    /// Earliest first.
    fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> =
            fs::read_dir(self.folder).into_iter().flatten().flatten().map(|file| file.path()).collect();
        files.sort();
        files
    }
}

fn ending(checksum: Checksum) -> String {
    format!("-{:08x}.safetensors", checksum.crc32)
}
