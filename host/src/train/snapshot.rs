//! Checkpoints: all that training needs to go on, exactly, from where it was stopped.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use candle_core::safetensors::Load;
use candle_core::{Device, Tensor};
use safetensors::SafeTensors;

use crate::model::{Checksum, Model, SealedFile};
use crate::nn::AdamW;
use crate::ranks;
use crate::terminal::note;

const LOSSES: &str = "losses";

/// A folder that holds one training's latest checkpoint: a file from each rank, named
/// `STEP-RANKS-RANK-CHECKSUM.safetensors`.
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
        let names = ranks::lead(|| {
            let names = self.latest_whole()?;
            self.keep_only(&names).map(|()| names)
        })?;
        let files = names.iter().map(|name| SealedFile::open(&self.folder.join(name), None)?.bytes());
        let files = files.collect::<Result<Vec<_>>>()?;
        let saved = files.iter().map(|bytes| SafeTensors::deserialize(bytes)).collect::<Result<Vec<_>, _>>()?;
        let Some(first) = saved.first() else { return Ok(Vec::new()) };
        let losses: Vec<f32> = first.tensor(LOSSES)?.load(&Device::Cpu)?.to_vec1()?;
        optimiser.restore(model.trainable().collect(), losses.len(), &saved)?;
        Ok(losses)
    }

    /// Training goes on if the save fails: a disk with no room for a checkpoint may have room for the result.
    pub fn save_if_due(&mut self, model: &mut Model, optimiser: &AdamW, losses: &[f32]) -> Result<()> {
        // At most 2.5% of the time goes to saving, however large the model and its table are.
        let unhurried = (40 * self.cost).max(Duration::from_secs(60));
        let is_due = self.last.elapsed().as_secs_f32() >= self.interval.unwrap_or(unhurried.as_secs_f32());
        if ranks::total(is_due.into())? == 0.0 {
            return Ok(());
        }
        let start = Instant::now();
        let saved = ranks::gather(self.save(model, optimiser, losses).map_err(|cause| format!("{cause:#}")))?;
        ranks::lead(|| {
            let names = saved.iter().cloned().collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::msg);
            if let Err(cause) = names.and_then(|names| self.keep_only(&names)) {
                note(format!("warning: cannot save a checkpoint in {}: {cause:#}", self.folder.display()));
                self.keep_only(&self.latest_whole()?)?;
            }
            Ok(())
        })?;
        (self.last, self.cost) = (Instant::now(), start.elapsed());
        Ok(())
    }

    /// Saves this rank's share, and returns the file's name.
    fn save(&self, model: &mut Model, optimiser: &AdamW, losses: &[f32]) -> Result<String> {
        fs::create_dir_all(self.folder)?;
        let mut tensors = optimiser.state(model.trainable().map(|parameter| &*parameter))?;
        tensors.push((LOSSES.into(), Tensor::new(losses, &Device::Cpu)?));
        let draft = self.folder.join(format!("draft{}", ranks::index()));
        safetensors::serialize_to_file(tensors, None, &draft)?;
        File::options().write(true).open(&draft)?.sync_all()?;
        let name = format!("{:012}-{}-{}{}", losses.len(), ranks::count(), ranks::index(), ending(&draft)?);
        fs::rename(draft, self.folder.join(&name))?;
        Ok(name)
    }

    /// The files of the last checkpoint that every one of its ranks has saved, and that is not damaged.
    fn latest_whole(&self) -> Result<Vec<String>> {
        let mut checkpoints: BTreeMap<(String, usize), Vec<String>> = BTreeMap::new();
        for name in self.names() {
            let [step, ranks, _, _] = name.split('-').collect::<Vec<_>>()[..] else { continue };
            let (Ok(ranks), path) = (ranks.parse(), self.folder.join(&name)) else { continue };
            if name.ends_with(&ending(&path)?) {
                checkpoints.entry((step.into(), ranks)).or_default().push(name);
            } else {
                note(format!("warning: the checkpoint {} is damaged, and is not used", path.display()));
            }
        }
        let whole = checkpoints.into_iter().rfind(|((_, ranks), names)| names.len() == *ranks);
        Ok(whole.map_or_else(Vec::new, |(_, names)| names))
    }

    fn keep_only(&self, names: &[String]) -> Result<()> {
        let remove =
            |path: PathBuf| fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()));
        self.names().filter(|name| !names.contains(name)).map(|name| self.folder.join(name)).try_for_each(remove)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let files = fs::read_dir(self.folder).into_iter().flatten().flatten();
        files.map(|file| file.file_name().to_string_lossy().into_owned())
    }
}

fn ending(file: &Path) -> Result<String> {
    Ok(format!("-{:08x}.safetensors", Checksum::of_file(file)?.crc32))
}
