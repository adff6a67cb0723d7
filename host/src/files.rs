//! Reading and writing the plain files that users and stages hold.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::bad_input;

pub const MEGABYTE: u64 = 1_000_000;
/// A file is held in memory whole.
pub const LARGEST_FILE: u64 = 4000 * MEGABYTE;
/// Several times the longest books. It bounds a document's text too.
pub const LONGEST_LINE: u64 = 16 * MEGABYTE;

/// The error for a user's file that cannot be used.
pub fn unreadable(path: &Path, cause: impl std::fmt::Display, hint: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("cannot read {}", path.display()), cause, hint)
}

/// The error for a retriever's file that is not as it was saved.
pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    unreadable(path, cause, "replace the file with a whole copy, or repeat the `gr run` that made the retriever")
}

/// Opens a user's file, unless it has more than `most_bytes`.
pub fn open_within(path: &Path, most_bytes: u64) -> Result<File> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause, "check the path"))?;
    if file.metadata()?.len() > most_bytes {
        return Err(too_large(path, "it", most_bytes));
    }
    Ok(file)
}

/// The error for a file, or a part of one, that is past a limit.
pub fn too_large(path: &Path, part: impl std::fmt::Display, most_bytes: u64) -> anyhow::Error {
    let cause = format!("{part} is larger than the limit of {} MB", most_bytes / MEGABYTE);
    unreadable(path, cause, "split it into smaller ones")
}

/// A user's text file: UTF-8, or what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    decode(path, LARGEST_FILE)
}

/// A user's file of lines, each of which now ends in a line feed alone.
pub fn read_lines(path: &Path) -> Result<String> {
    let text = decode(path, LONGEST_LINE)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// Reads a line at a time, so as to stop at the first one that is at fault.
fn decode(path: &Path, longest_line: u64) -> Result<String> {
    let file = open_within(path, LARGEST_FILE)?;
    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
    let (mut text, mut bytes) = (String::new(), Vec::new());
    for line in 1.. {
        bytes.clear();
        let read = reader.by_ref().take(longest_line + 1).read_until(b'\n', &mut bytes);
        match read.map_err(|cause| unreadable(path, cause, "check the path"))? as u64 {
            0 => break,
            length if length > longest_line => return Err(too_large(path, format!("line {line}"), longest_line)),
            // A pipe has no size to check beforehand.
            length if length + text.len() as u64 > LARGEST_FILE => return Err(too_large(path, "it", LARGEST_FILE)),
            _ => {}
        }
        let not_text = |_| unreadable(path, format!("line {line} is not UTF-8"), "save the file as UTF-8");
        text.push_str(str::from_utf8(&bytes).map_err(not_text)?);
    }
    Ok(text)
}

/// The end of a file's name, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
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
