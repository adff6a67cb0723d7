//! Finds a model's files: in a folder, or on the Hugging Face hub, which is asked only once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError};
use serde::Deserialize;

use crate::error::bad_input;
use crate::files::read_json;
use crate::terminal::Progress;

pub struct ModelFiles {
    name: String,
    hub: Option<HFClientSync>,
}

impl ModelFiles {
    /// `name` is a folder, or else a hub id such as `intfloat/e5-small-v2`.
    pub fn new(name: &str) -> Result<Self> {
        let mut files = Self { name: name.into(), hub: None };
        if !Path::new(name).is_dir() {
            let is_word = |word: &str| word.starts_with(char::is_alphanumeric) && !word.contains(['/', '\\', ' ', ':']);
            if !name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model)) {
                return Err(files.refuse("it is neither a folder nor a hub id"));
            }
            files.hub = Some(HFClientSync::new()?);
        }
        Ok(files)
    }

    pub fn get(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.refuse(format!("it has no {file}")))
    }

    /// A file that not every model has.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let (Some(hub), Some((owner, model))) = (&self.hub, self.name.split_once('/')) else {
            return Ok(Some(Path::new(&self.name).join(file)).filter(|path| path.is_file()));
        };
        let repository = hub.model(owner, model);
        let request = || repository.download_file().filename(file);
        let fetched = match request().local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) => request().progress(Download::of(file)).send(),
            cached => cached,
        };
        match fetched {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(cause) => Err(self.refuse(format!("it is no folder, and the hub did not give {file}: {cause}"))),
        }
    }

    /// The safetensors file, or all its shards.
    pub fn weights(&self) -> Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        if let Some(whole) = self.find("model.safetensors")? {
            return Ok(vec![whole]);
        }
        let index =
            self.find("model.safetensors.index.json")?.ok_or_else(|| self.refuse("it has no model.safetensors"))?;
        let shards: BTreeSet<String> = read_json::<Index>(&index)?.weight_map.into_values().collect();
        if let Some(shard) = shards.iter().find(|shard| shard.contains(['/', '\\', ':'])) {
            return Err(self.refuse(format!("its shard {shard:?} lies outside its folder")));
        }
        shards.iter().map(|shard| self.get(shard)).collect()
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        let hint = "name a Hugging Face model, such as intfloat/e5-small-v2 (set HF_TOKEN for a gated one), or a \
                    folder with config.json, tokenizer.json and model.safetensors";
        bad_input(format!("cannot load the model {}", self.name), cause, hint)
    }
}

struct Download {
    label: String,
    bar: Mutex<Option<Progress>>,
}

impl Download {
    fn of(file: &str) -> hf_hub::progress::Progress {
        hf_hub::progress::Progress::new(Self { label: format!("fetch {file}"), bar: Mutex::new(None) })
    }
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        let (done, total) = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) if !files.is_empty() => {
                (files[0].bytes_completed, files[0].total_bytes)
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. }) => {
                (*bytes_completed, *total_bytes)
            }
            _ => return,
        };
        if let Ok(mut bar) = self.bar.lock() {
            bar.get_or_insert_with(|| Progress::new(&self.label, total as usize)).reach(done as usize);
        }
    }
}
