//! Reading and writing the plain files that users and stages hold.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::bad_input;

/// The error for a user's file that cannot be used.
pub fn unreadable(path: &Path, cause: impl std::fmt::Display, hint: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("cannot read {}", path.display()), cause, hint)
}

/// A user's text file: UTF-8, or what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_end(&mut bytes))
        .map_err(|cause| unreadable(path, cause, "check the path"))?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        unreadable(path, format!("line {line} is not UTF-8"), "save the file as UTF-8")
    })
}

/// The lines that hold something, with their numbers.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|cause| unreadable(path, cause, "replace the file with a whole copy"))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    std::fs::write(path, serde_json::to_vec_pretty(value)?).with_context(|| format!("cannot write {}", path.display()))
}

/// Reads what [`write_jsonl`] wrote.
pub fn read_jsonl<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let damaged = |cause: &dyn std::fmt::Display| unreadable(path, cause, "replace the file with a whole copy");
    let bytes = std::fs::read(path).map_err(|cause| damaged(&cause))?;
    serde_json::Deserializer::from_slice(&bytes).into_iter().map(|row| row.map_err(|cause| damaged(&cause))).collect()
}

pub fn write_jsonl<T: Serialize>(path: &Path, rows: impl IntoIterator<Item = T>) -> Result<()> {
    let write = || -> Result<()> {
        let mut out = BufWriter::new(File::create(path)?);
        for row in rows {
            serde_json::to_writer(&mut out, &row)?;
            out.write_all(b"\n")?;
        }
        Ok(out.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
