//! Files that each hold one document, and folders of them.

mod docx;
mod html;
mod markdown;
mod pdf;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::guard::guarded;
use super::notices::Notices;
use super::record::{Fields, Place, Record, TITLE_KEYS, is_among};
use super::table::Table;
use crate::error::BadInput;
use crate::files::{LONGEST_LINE, MEGABYTE, extension, open_within, read_lines, too_large, unreadable};

/// With its pictures and fonts.
const LARGEST_DOCUMENT: u64 = 200 * MEGABYTE;

/// What a file says of itself, and its text.
#[derive(Default)]
struct Page {
    fields: Fields,
    text: String,
}

/// Whether `path` is a folder or a single document, rather than a table.
pub fn reads(path: &Path) -> bool {
    path.is_dir() || reader(path).is_some()
}

/// The documents under a folder, in the order of their paths. `joined` is a table that is read apart.
pub fn records(root: &Path, joined: Option<&Path>, notices: &mut Notices) -> Result<Vec<Record>> {
    if !root.is_dir() {
        let hint = "save it again with its text, or as plain text";
        let name = name(Path::new(root.file_name().unwrap_or_default()));
        let refuse = |error: anyhow::Error| if error.is::<BadInput>() { error } else { unreadable(root, error, hint) };
        return Ok(vec![record(root, name).map_err(refuse)?]);
    }
    let joined = joined.and_then(|table| table.canonicalize().ok());
    let is_joined = |path: &Path| joined.is_some() && path.canonicalize().ok() == joined;
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_passed_over(entry));
    let files: Vec<_> = walk
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir() || is_joined(entry.path())))
        .collect();

    let read = |entry: Result<DirEntry, walkdir::Error>| {
        let path = entry.as_ref().map_or_else(|error| error.path().unwrap_or(root), DirEntry::path);
        let name = name(path.strip_prefix(root).unwrap_or(path));
        let record = match &entry {
            Ok(entry) if entry.file_type().is_file() => record(path, name.clone()),
            Ok(_) => Err(anyhow!("it is not a plain file")),
            Err(error) => Err(error
                .io_error()
                .map_or_else(|| anyhow!("it links to a folder that holds it"), |cause| anyhow!("{cause}"))),
        };
        (name, record)
    };
    let mut records = Vec::new();
    for (name, record) in files.into_par_iter().map(read).collect::<Vec<_>>() {
        match record {
            Ok(record) => records.push(record),
            Err(error) => {
                let cause = error.downcast_ref::<BadInput>().map_or_else(|| error.to_string(), |bad| bad.cause.clone());
                notices.add(format!("Skipped, because {cause}"), Place::File(name));
            }
        }
    }
    Ok(records)
}

/// Hidden files are no documents, and nor is a retriever, which may be the one trained on this folder.
fn is_passed_over(entry: &DirEntry) -> bool {
    let is_retriever = || [".gr-lock", "retriever.json"].iter().any(|file| entry.path().join(file).exists());
    entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_type().is_dir() && is_retriever()
}

/// The same on every system.
fn name(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn reader(path: &Path) -> Option<fn(&Path) -> Result<Page>> {
    Some(match extension(path).as_str() {
        "txt" | "text" | "rst" | "adoc" => |path| Ok(Page { text: read_lines(path)?, ..Page::default() }),
        "md" | "markdown" | "mdx" => |path| markdown::page(&read_lines(path)?),
        "html" | "htm" | "xhtml" => |path| Ok(html::page(&read_lines(path)?)),
        "pdf" => pdf::page,
        "docx" => docx::page,
        _ => return None,
    })
}

fn record(path: &Path, name: String) -> Result<Record> {
    let read = reader(path).ok_or_else(|| match Table::of(path) {
        Ok(Some(_)) => anyhow!("a table is read only when it is named, as the corpus or with --metadata"),
        _ => anyhow!("it is not named as text, Markdown, HTML, PDF or DOCX"),
    })?;
    open_within(path, LARGEST_DOCUMENT)?;
    let Page { fields, text } = guarded(|| read(path))?;
    ensure!(!text.trim().is_empty(), "it has no text");
    if text.len() as u64 > LONGEST_LINE {
        return Err(too_large(path, "its text", LONGEST_LINE));
    }
    Ok(Record { place: Place::File(name), fields, text: Some(text.trim().into()) })
}

impl Page {
    /// Gives the page a title, unless it has one, and takes the title off the head of its text.
    fn titled(mut self, title: Option<&str>) -> Self {
        let own = self.fields.iter().find(|(name, _)| is_among(name, TITLE_KEYS)).map(|(_, title)| title.as_str());
        let Some(title) = own.unwrap_or(title).map(single_spaced).filter(|title| !title.is_empty()) else {
            return self;
        };
        if own.is_none() {
            self.fields.insert("title".into(), title.as_str().into());
        }
        if let Some((head, rest)) = self.text.trim().split_once('\n')
            && single_spaced(head) == title
        {
            self.text = rest.into();
        }
        self
    }
}

fn single_spaced(text: &str) -> String {
    text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

/// The paragraphs that hold something, with an empty line between them.
fn paragraphs(paragraphs: &[String]) -> String {
    paragraphs
        .iter()
        .map(|paragraph| paragraph.trim())
        .filter(|paragraph| !paragraph.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
