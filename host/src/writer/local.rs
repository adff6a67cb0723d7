//! Tells which kind of local model a name stands for, and which version of it.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::chat::Chat;
use super::t5::T5;
use super::{Source, WriterSettings, unusable};
use crate::digest::digest;
use crate::files::read_json;
use crate::nn::{Backend, ModelFiles};

pub fn open(name: &str, settings: &WriterSettings, backend: &Backend) -> Result<Box<dyn Source>> {
    let files = ModelFiles::new(name)?;
    let config: Value = read_json(&files.get("config.json")?)?;
    match config["model_type"].as_str() {
        Some("llama" | "mistral") => Ok(Box::new(Chat::open(name, &files, settings, backend)?)),
        Some("t5") => Ok(Box::new(T5::open(name, &files, config, settings, backend)?)),
        _ => Err(unusable(
            name,
            format!("its model_type is {}", config["model_type"]),
            "name a Llama, Mistral or T5 model, or serve this one and give the server's URL",
        )),
    }
}

/// A hub id as it is. A folder's files can be replaced, so its name is followed by a hash of their
/// sizes and dates.
pub fn version(name: &str, files: &ModelFiles) -> Result<String> {
    let folder = Path::new(name);
    if !folder.is_dir() {
        return Ok(name.into());
    }
    let mut stamps = Vec::new();
    for path in files.weights()?.into_iter().chain([files.get("config.json")?, files.get("tokenizer.json")?]) {
        let file = path.metadata()?;
        stamps.push((file.len(), file.modified()?.duration_since(std::time::UNIX_EPOCH).ok()));
    }
    let folder = folder.canonicalize()?;
    Ok(format!("{}@{}", folder.file_name().unwrap_or_default().display(), &digest(&stamps)?[..8]))
}
