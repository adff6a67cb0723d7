//! Files that hold many records.

mod cells;
mod delimited;
mod json;
mod parquet;

use std::path::Path;

use anyhow::Result;

pub use cells::give_types;
pub use json::json_lines;

use super::record::Record;
use crate::files::{extension, read_lines, read_text, unreadable};

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    JsonLines,
    Json,
    /// CSV or TSV, whose cells are all text until [`give_types`] reads them.
    Delimited,
    Parquet,
}

impl Table {
    /// The kind of table that a file's name promises, if any.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let refuse = |hint| Err(unreadable(path, format!("gr does not read .{} files", extension(path)), hint));
        Ok(Some(match extension(path).as_str() {
            "jsonl" | "ndjson" => Self::JsonLines,
            "json" => Self::Json,
            "csv" | "tsv" | "tab" => Self::Delimited,
            "parquet" | "pq" => Self::Parquet,
            "xlsx" | "xls" | "ods" | "numbers" => return refuse("save the sheet as CSV, in UTF-8"),
            "doc" | "odt" | "rtf" | "pptx" => return refuse("save it as DOCX or PDF"),
            "zip" | "gz" | "tgz" | "zst" | "bz2" | "xz" | "tar" | "7z" => return refuse("unpack it first"),
            _ => return Ok(None),
        }))
    }

    /// `keys` are names that the caller will look for. They tell a header from the rows around it.
    pub fn read(self, path: &Path, keys: &[&str]) -> Result<Vec<Record>> {
        match self {
            Self::JsonLines => json_lines(path, &read_lines(path)?),
            Self::Json => json::records(path, &read_text(path)?, keys),
            Self::Delimited => delimited::records(path, &read_lines(path)?, keys),
            Self::Parquet => parquet::records(path),
        }
    }
}

/// A whole number is written without a point, whichever type its column has.
fn number(value: f64) -> serde_json::Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}
