//! Writes a retriever's folder. Stages are stored under a hash of their inputs and never change;
//! only the last step, one rename of the manifest, changes what a reader sees.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::manifest::{MANIFEST, Manifest, STAGES, check_contained};
use crate::digest::{digest, file_digest};
use crate::error::bad_input;
use crate::files::{read_json, write_json};
use crate::ranks;
use crate::terminal::{note, spoken};

/// Held by the run that is writing, and left behind as the sign that the folder is gr's.
const LOCK: &str = ".gr-lock";
const RECORD: &str = "stage.json";
const DRAFT: &str = "draft";
const CHECKPOINT: &str = "checkpoint-";

pub struct Store {
    folder: PathBuf,
    /// The leading rank holds it for all.
    _lock: Option<File>,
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
        let mut lock = None;
        ranks::lead(|| Self::lock(folder).map(|file| lock = Some(file)))?;
        if !folder.join(LOCK).is_file() {
            let (action, hint) =
                (format!("cannot write to {}", folder.display()), "name a folder on a shared file system with --out");
            return Err(bad_input(action, "it is not the folder that the first rank sees", hint));
        }
        Ok(Self { folder: folder.into(), _lock: lock })
    }

    fn lock(folder: &Path) -> Result<File> {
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
        Ok(lock)
    }

    /// The stage made from `inputs`. If it is not stored whole, `make` fills a folder and returns
    /// a line that sums it up. Only the leading rank runs it.
    pub fn stage(
        &self,
        name: &'static str,
        inputs: impl Serialize,
        make: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<Stage> {
        self.shared(name, inputs, |folder, _| ranks::lead(|| make(folder)))
    }

    /// As [`Self::stage`], but every rank runs `make`. It may also create a second folder, which
    /// outlasts an interruption.
    pub fn shared(
        &self,
        name: &'static str,
        inputs: impl Serialize,
        make: impl FnOnce(&Path, &Path) -> Result<String>,
    ) -> Result<Stage> {
        let (stages, key) = (self.folder.join(STAGES), digest(&(env!("CARGO_PKG_VERSION"), name, inputs))?);
        ranks::require_same(&format!("cannot make the stage {name}"), "inputs", &key)?;
        let folder = stages.join(format!("{name}-{}", &key[..16]));
        let checkpoint = stages.join(format!("{CHECKPOINT}{name}-{}", &key[..16]));
        let is_whole =
            |record: &Record| files_of(&folder, file_digest).is_ok_and(|checksums| checksums == record.checksums);
        let (record, took) = match ranks::lead(|| Ok(read_json(&folder.join(RECORD)).ok().filter(is_whole)))? {
            Some(record) => (record, "reused".into()),
            None => {
                let (start, draft) = (Instant::now(), stages.join(DRAFT));
                // An earlier try at this stage, with other inputs, has been given up.
                let of_stage = format!("{CHECKPOINT}{name}-");
                ranks::lead(|| {
                    self.sweep(|entry| entry == DRAFT || entry.starts_with(&of_stage) && !checkpoint.ends_with(entry))?;
                    fs::create_dir(&draft).with_context(|| format!("cannot write {}", draft.display()))
                })?;
                let written = make(&draft, &checkpoint).and_then(|summary| ranks::lead(|| finish(&draft, summary)));
                // On a full disk, the room that a failed draft takes is needed most.
                let record = written.inspect_err(|_| drop(ranks::leads().then(|| remove(&draft))))?;
                ranks::lead(|| remove(&folder).and_then(|()| rename(&draft, &folder)))?;
                (record, spoken(start.elapsed()))
            }
        };
        ranks::lead(|| remove(&checkpoint))?;
        note(format!("  {name:13}{} ({took})", record.summary));
        Ok(Stage { name, folder, digest: digest(&record.checksums)? })
    }

    /// Makes `manifest` the folder's retriever, and drops every stage, draft and checkpoint that it does not name.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        self.show(manifest)?;
        ranks::lead(|| self.sweep(|entry| !manifest.stages.values().any(|kept| entry == kept)))
    }

    /// As [`Self::publish`], but it drops nothing, so that a run can still resume.
    pub fn show(&self, manifest: &Manifest) -> Result<()> {
        ranks::lead(|| {
            let draft = self.folder.join(STAGES).join(MANIFEST);
            write_json(&draft, &manifest.sealed()?)?;
            sync(&draft)?;
            rename(&draft, &self.folder.join(MANIFEST))
        })
    }

    /// Deletes a file or a folder beside the stages.
    pub fn discard(&self, name: &str) -> Result<()> {
        remove(&self.folder.join(name))
    }

    fn sweep(&self, is_spent: impl Fn(&str) -> bool) -> Result<()> {
        for entry in fs::read_dir(self.folder.join(STAGES))? {
            let entry = entry?;
            if is_spent(&entry.file_name().to_string_lossy()) {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }
}

/// Records what a draft holds, and waits until it is all on disk.
fn finish(draft: &Path, summary: String) -> Result<Record> {
    let record = Record { summary, checksums: files_of(draft, file_digest)? };
    write_json(&draft.join(RECORD), &record)?;
    fs::read_dir(draft)?.try_for_each(|file| sync(&file?.path()))?;
    sync_names(draft)?;
    Ok(record)
}

/// A checksum of each of a stage's files, by its name.
pub(super) fn files_of<T>(folder: &Path, checksum: fn(&Path) -> Result<T>) -> Result<BTreeMap<String, T>> {
    let mut checksums = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name != RECORD && !name.starts_with('.') {
            checksums.insert(name, checksum(&entry.path())?);
        }
    }
    Ok(checksums)
}

fn sync(file: &Path) -> Result<()> {
    File::options().write(true).open(file)?.sync_all().with_context(|| format!("cannot write {}", file.display()))
}

/// Waits until a folder's list of names is on disk. Only Unix can open a folder for that.
fn sync_names(folder: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all().with_context(|| format!("cannot write {}", folder.display()))?;
    }
    Ok(())
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot write {}", to.display()))?;
    to.parent().filter(|folder| folder.is_dir()).map_or(Ok(()), sync_names)
}

fn remove(path: &Path) -> Result<()> {
    let removed = match path.exists() {
        true if path.is_dir() => fs::remove_dir_all(path),
        true => fs::remove_file(path),
        false => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
