//! Pulled components, each under its digest in the user's cache folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Digest, LOCK, Reference};
use crate::error::bad_input;

pub fn read(digest: &Digest, reference: &Reference) -> Result<Option<Vec<u8>>> {
    let path = path(digest)?;
    match fs::read(&path).ok() {
        Some(bytes) if Digest::of(&bytes) != *digest => Err(bad_input(
            format!("cannot load the plugin {reference}"),
            format!("{} has changed since {LOCK} pinned it", path.display()),
            format!("fetch it again with `gr plugin pull {reference}`"),
        )),
        bytes => Ok(bytes),
    }
}

pub fn write(digest: &Digest, bytes: &[u8]) -> Result<()> {
    replace(&path(digest)?, bytes)
}

/// A reader sees the old file or the new one, never half of either.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_added_extension(format!("{:08x}", rand::random::<u32>()));
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create_new(&draft)?.write_all(bytes)?;
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).with_context(|| format!("cannot write {}", path.display()))
}

fn path(digest: &Digest) -> Result<PathBuf> {
    let folder = dirs::cache_dir().context("cannot find this user's cache folder")?;
    Ok(folder.join("gr").join("plugins").join(format!("{}.wasm", digest.hex())))
}
