//! One writer's replies, in a JSONL file that grows by a line as each arrives.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::plugin::{Prompt, Reply};

pub struct Store<'a> {
    identity: &'a str,
    path: PathBuf,
    /// Where a last line starts that an interrupted run left unfinished.
    torn_at: Option<u64>,
    file: Option<File>,
}

/// The last line with a key counts. One with no reply withdraws those before it.
#[derive(Serialize, Deserialize)]
struct Line<Key, Stored> {
    key: Key,
    reply: Option<Stored>,
}

/// A hash in hexadecimal, long enough never to collide.
pub fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).expect("plain data is valid JSON"))[..16])
}

impl<'a> Store<'a> {
    pub fn new(folder: &Path, identity: &'a str) -> Self {
        Self { identity, path: folder.join(format!("{}.jsonl", digest(&identity))), torn_at: None, file: None }
    }

    pub fn key(&self, prompt: &Prompt) -> String {
        digest(&(self.identity, prompt))
    }

    /// The stored reply for each of `keys`, which are distinct.
    pub fn read(&mut self, keys: &[&str]) -> Result<Vec<Option<Reply>>> {
        let places: HashMap<&str, usize> = keys.iter().copied().zip(0..).collect();
        let mut replies = vec![None; keys.len()];
        let mut read = || -> io::Result<()> {
            let (mut file, mut bytes, mut start) = (BufReader::new(File::open(&self.path)?), Vec::new(), 0);
            while file.read_until(b'\n', &mut bytes)? > 0 {
                if !bytes.ends_with(b"\n") {
                    self.torn_at = Some(start);
                } else if let Ok(line) = serde_json::from_slice::<Line<&str, Reply>>(&bytes)
                    && let Some(&place) = places.get(line.key)
                {
                    replies[place] = line.reply;
                }
                start += bytes.len() as u64;
                bytes.clear();
            }
            Ok(())
        };
        match read() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(replies),
            outcome => outcome.map(|()| replies).with_context(|| format!("cannot read {}", self.path.display())),
        }
    }

    /// Stores a reply, or withdraws one.
    pub fn append(&mut self, key: &str, reply: Option<&Reply>) -> Result<()> {
        let mut line = serde_json::to_vec(&Line { key, reply })?;
        line.push(b'\n');
        let written = self.file().and_then(|mut file| file.write_all(&line));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn file(&mut self) -> io::Result<&File> {
        match &mut self.file {
            Some(file) => Ok(file),
            unopened => {
                self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                if let Some(length) = self.torn_at {
                    File::options().write(true).open(&self.path)?.set_len(length)?;
                }
                Ok(unopened.insert(File::options().create(true).append(true).open(&self.path)?))
            }
        }
    }
}
