//! What every reader gives: named values, and the place that they came from.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value as Json};

use crate::files::unreadable;

pub const ID_KEYS: &[&str] = &["_id", "id", "doc_id", "docid"];
pub const TEXT_KEYS: &[&str] = &["text", "contents", "content", "body"];
pub const TITLE_KEYS: &[&str] = &["title"];

pub type Fields = Map<String, Json>;

/// A line of JSONL, a row of a table, or a file of a folder.
pub struct Record {
    pub place: Place,
    pub fields: Fields,
    /// A file's text. Other records have theirs among their fields.
    pub text: Option<String>,
}

#[derive(Clone)]
pub enum Place {
    Line(usize),
    /// A table's rows are numbered from below its header.
    Row {
        number: usize,
        line: usize,
    },
    Item(usize),
    /// A path within the corpus's folder, with `/` between its parts.
    File(String),
}

impl Record {
    pub fn new(place: Place, fields: Fields) -> Self {
        Self { place, fields, text: None }
    }

    /// Takes out the first of `keys` that the record has a value for, whatever its case.
    pub fn take(&mut self, path: &Path, keys: &[&str]) -> Result<Option<String>> {
        let held = |key: &&str| self.fields.iter().find(|(name, value)| same_name(name, key) && !value.is_null());
        let Some(name) = keys.iter().find_map(held).map(|(name, _)| name.clone()) else { return Ok(None) };
        match self.fields.remove(&name) {
            Some(Json::String(text)) => Ok(Some(text)),
            Some(Json::Number(number)) => Ok(Some(number.to_string())),
            _ => {
                let cause = format!("in {}, {name:?} is not text", self.place);
                Err(unreadable(path, cause, "write it as one string"))
            }
        }
    }

    pub fn lacks(&self, path: &Path, key: &str, hint: &str) -> anyhow::Error {
        let held = self.fields.keys().cloned().collect::<Vec<_>>().join(", ");
        unreadable(path, format!("{} has no {key:?}; its other keys are: {held}", self.place), hint)
    }
}

impl Place {
    /// The id of a document that states none. A table gives the ids of the same rows in JSONL.
    pub fn id(&self) -> String {
        match self {
            Self::File(name) => name.clone(),
            _ => format!("line-{}", self.number()),
        }
    }

    /// The title of a document that states none.
    pub fn title(&self) -> String {
        match self {
            Self::File(name) => Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into(),
            _ => String::new(),
        }
    }

    pub fn number(&self) -> usize {
        match self {
            Self::Line(number) | Self::Row { number, .. } | Self::Item(number) => *number,
            Self::File(_) => 1,
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(line) | Self::Row { line, .. } => write!(f, "line {line}"),
            Self::Item(number) => write!(f, "record {number}"),
            Self::File(name) => write!(f, "{name:?}"),
        }
    }
}

pub fn same_name(one: &str, other: &str) -> bool {
    one.trim().chars().flat_map(char::to_lowercase).eq(other.trim().chars().flat_map(char::to_lowercase))
}

pub fn is_among(name: &str, keys: &[&str]) -> bool {
    keys.iter().any(|key| same_name(name, key))
}

/// Whether `name` is a field's, or that of an object that the field lies in.
pub fn covers(name: &str, field: &str) -> bool {
    same_name(name, field) || field.match_indices('.').any(|(dot, _)| same_name(name, &field[..dot]))
}

/// The ids met so far in a file, with their places.
#[derive(Default)]
pub struct Ids(HashMap<String, Place>);

impl Ids {
    pub fn claim(&mut self, path: &Path, place: Place, id: &str) -> Result<()> {
        let Some(first) = self.0.insert(id.into(), place) else { return Ok(()) };
        Err(unreadable(path, format!("{first} and {} both have the id {id:?}", self.0[id]), "give each its own id"))
    }
}
