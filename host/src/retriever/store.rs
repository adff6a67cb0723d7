//! Writes a retriever's folder. Stages are stored under a hash of their inputs and never change;
//! only the last step, one rename of the manifest, changes what a reader sees.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::manifest::{MANIFEST, Manifest, STAGES, check_contained};
use crate::error::bad_input;
use crate::files::{read_json, write_json};
use crate::terminal::{note, spoken};

/// Held by the run that is writing, and left behind as the sign that the folder is gr's.
const LOCK: &str = ".gr-lock";
const RECORD: &str = "stage.json";

pub struct Store {
    folder: PathBuf,
    _lock: File,
}

pub struct Stage {
    pub name: &'static str,
    pub folder: PathBuf,
    /// Of its contents. Later stages hash this, so they are reused whenever this one comes out the same.
    pub digest: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    summary: String,
    checksums: BTreeMap<String, String>,
}

impl Store {
    /// Refuses a folder that holds anything but a retriever, finished or not.
    pub fn check(folder: &Path) -> Result<()> {
        let refuse = |cause| {
            bad_input(format!("cannot write to {}", folder.display()), cause, "name a new or empty folder with --out")
        };
        if folder.join(LOCK).is_file() || Manifest::read(folder).is_ok() || !folder.exists() {
            return check_contained(folder);
        }
        match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
            Ok(true) => Ok(()),
            Ok(false) => Err(refuse("it holds other files, and is not a retriever".into())),
            Err(cause) => Err(refuse(cause.to_string())),
        }
    }

    pub fn claim(folder: &Path) -> Result<Self> {
        Self::check(folder)?;
        let refuse = |cause: &dyn std::fmt::Display, hint| {
            bad_input(format!("cannot write to {}", folder.display()), cause, hint)
        };
        let create = || -> std::io::Result<File> {
            fs::create_dir_all(folder)?;
            let lock = File::create(folder.join(LOCK))?;
            fs::create_dir_all(folder.join(STAGES))?;
            Ok(lock)
        };
        let lock = create().map_err(|cause| refuse(&cause, "name another folder with --out"))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(refuse(
                &"another run is writing to it",
                "wait for that run, or name another folder with --out",
            ));
        }
        Ok(Self { folder: folder.into(), _lock: lock })
    }

    /// The stage made from `inputs`. If it is not stored whole, `make` fills a folder and returns
    /// a line that sums it up.
    pub fn stage(
        &self,
        name: &'static str,
        inputs: impl Serialize,
        make: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<Stage> {
        let key = digest(&(env!("CARGO_PKG_VERSION"), name, inputs))?;
        let folder = self.folder.join(STAGES).join(format!("{name}-{}", &key[..16]));
        let is_whole = |record: &Record| checksums(&folder).is_ok_and(|checksums| checksums == record.checksums);
        let (record, took) = match read_json(&folder.join(RECORD)).ok().filter(is_whole) {
            Some(record) => (record, "reused".into()),
            None => {
                let (start, draft) = (Instant::now(), self.folder.join(STAGES).join("draft"));
                remove(&draft)?;
                fs::create_dir(&draft).with_context(|| format!("cannot write {}", draft.display()))?;
                let record = Record { summary: make(&draft)?, checksums: checksums(&draft)? };
                write_json(&draft.join(RECORD), &record)?;
                fs::read_dir(&draft)?.try_for_each(|file| sync(&file?.path()))?;
                remove(&folder)?;
                fs::rename(&draft, &folder)?;
                (record, spoken(start.elapsed()))
            }
        };
        note(format!("  {name:13}{} ({took})", record.summary));
        Ok(Stage { name, folder, digest: digest(&record.checksums)? })
    }

    /// Makes `manifest` the folder's retriever, and drops the stages that it does not name.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let draft = self.folder.join(STAGES).join(MANIFEST);
        write_json(&draft, manifest)?;
        sync(&draft)?;
        fs::rename(draft, self.folder.join(MANIFEST))?;
        for entry in fs::read_dir(self.folder.join(STAGES))? {
            let entry = entry?;
            if entry.path().join(RECORD).is_file() && !manifest.stages.values().any(|kept| entry.file_name() == **kept)
            {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }
}

/// The SHA-256 of a value's JSON.
pub fn digest(value: &impl Serialize) -> Result<String> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(value)?)))
}

pub fn file_digest(path: &Path) -> Result<String> {
    let mut reader = std::io::BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut hash = Sha256::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hash.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}

fn checksums(folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut checksums = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name != RECORD && !name.starts_with('.') {
            checksums.insert(name, file_digest(&entry.path())?);
        }
    }
    Ok(checksums)
}

fn sync(file: &Path) -> Result<()> {
    File::options().write(true).open(file)?.sync_all().with_context(|| format!("cannot write {}", file.display()))
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
