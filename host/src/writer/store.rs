//! One writer's replies, in JSONL files that grow by a line as each arrives. Each rank adds to a
//! file of its own, and reads them all.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::plugin::{Prompt, Reply};
use crate::ranks;

/// Half of a SHA-256 is long enough never to collide.
const KEY_DIGITS: usize = 32;

pub struct Store {
    identity: String,
    folder: PathBuf,
    /// How the names of this writer's files start.
    prefix: String,
    /// The files seen so far. The first is this rank's.
    logs: Vec<Log>,
    /// Each key's line. The replies themselves stay on disk.
    index: HashMap<u128, Entry>,
    appending: Option<File>,
}

struct Log {
    path: PathBuf,
    /// The end of its last whole line, when it was last read.
    indexed: u64,
}

/// A line with no reply withdraws an empty one.
#[derive(Serialize, Deserialize)]
struct Line<Key, Stored> {
    key: Key,
    reply: Option<Stored>,
}

#[derive(Clone, Copy)]
struct Entry {
    log: usize,
    start: u64,
    kind: Kind,
}

/// Within a file, the last line with a key counts. Files have no order, so between them the highest kind does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    Empty,
    Withdrawn,
    Full,
}

impl Store {
    pub fn new(folder: &Path, identity: &str) -> Result<Self> {
        let prefix = digest(&identity)?[..KEY_DIGITS].to_owned();
        let own = Log { path: folder.join(format!("{prefix}-{}.jsonl", ranks::index())), indexed: 0 };
        let (identity, folder) = (identity.into(), folder.into());
        Ok(Self { identity, folder, prefix, logs: vec![own], index: HashMap::new(), appending: None })
    }

    pub fn key(&self, prompt: &Prompt) -> Result<u128> {
        Ok(u128::from_str_radix(&digest(&(&self.identity, prompt))?[..KEY_DIGITS], 16)?)
    }

    /// The stored reply for each of `keys`.
    pub fn read(&mut self, keys: &[u128]) -> Result<Vec<Option<Reply>>> {
        self.appending = None;
        let mut read = || {
            let mut files = self.catch_up()?;
            let mut reply = |key| {
                let Some(entry) = self.index.get(key) else { return Ok(None) };
                let (file, mut line) = (files.get_mut(&entry.log).context("a file has gone")?, Vec::new());
                file.seek(SeekFrom::Start(entry.start))?;
                file.read_until(b'\n', &mut line)?;
                Ok(serde_json::from_slice::<Line<&str, Reply>>(&line)?.reply)
            };
            keys.iter().map(&mut reply).collect::<Result<_>>()
        };
        read().with_context(|| format!("cannot read {}", self.folder.display()))
    }

    /// Stores a reply, or withdraws one. It must follow [`Self::read`].
    pub fn append(&mut self, key: u128, reply: Option<&Reply>) -> Result<()> {
        let mut line = serde_json::to_vec(&Line { key: format!("{key:032x}"), reply })?;
        line.push(b'\n');
        let written = self.own_file().and_then(|mut file| file.write_all(&line));
        written.with_context(|| format!("cannot write {}", self.logs[0].path.display()))
    }

    /// Indexes the lines that are new, and returns the open files by their places in `logs`.
    fn catch_up(&mut self) -> io::Result<HashMap<usize, BufReader<File>>> {
        let mut files = HashMap::new();
        for found in fs::read_dir(&self.folder).into_iter().flatten() {
            let found = found?;
            if !found.file_name().to_string_lossy().starts_with(&self.prefix) {
                continue;
            }
            let log = self.logs.iter().position(|log| log.path == found.path()).unwrap_or_else(|| {
                self.logs.push(Log { path: found.path(), indexed: 0 });
                self.logs.len() - 1
            });
            let (mut file, mut line) = (BufReader::new(File::open(found.path())?), Vec::new());
            file.seek(SeekFrom::Start(self.logs[log].indexed))?;
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                self.enter(&line, log);
                self.logs[log].indexed += line.len() as u64;
                line.clear();
            }
            files.insert(log, file);
        }
        Ok(files)
    }

    /// A line that makes no sense is passed over.
    fn enter(&mut self, line: &[u8], log: usize) -> Option<()> {
        let Line::<&str, Reply> { key, reply } = serde_json::from_slice(line).ok()?;
        let kind = reply.map_or(Kind::Withdrawn, |reply| if reply.is_empty() { Kind::Empty } else { Kind::Full });
        let entry = Entry { log, start: self.logs[log].indexed, kind };
        let held = self.index.entry(u128::from_str_radix(key, 16).ok()?).or_insert(entry);
        (held.log == log || kind > held.kind).then(|| *held = entry)
    }

    fn own_file(&mut self) -> io::Result<&File> {
        match &mut self.appending {
            Some(file) => Ok(file),
            unopened => {
                fs::create_dir_all(&self.folder)?;
                let mut file = File::options().create(true).truncate(false).write(true).open(&self.logs[0].path)?;
                // An interrupted run may have left its last line unfinished.
                file.set_len(self.logs[0].indexed)?;
                file.seek(SeekFrom::End(0))?;
                Ok(unopened.insert(file))
            }
        }
    }
}
