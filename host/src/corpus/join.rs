//! Joins a table of more fields to the documents, by path or id.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::Input;
use super::entry::Entry;
use super::notices::Notices;
use super::record::Place;
use crate::files::unreadable;

const PATH_KEYS: &[&str] =
    &["path", "file", "filename", "file_name", "file name", "filepath", "file_path", "file path"];

/// A row's values replace the document's own. A row that names a path may also give an id.
pub fn add_fields(
    entries: &mut [Entry],
    corpus: &Path,
    table: &Path,
    input: &Input,
    notices: &mut Notices,
) -> Result<()> {
    let has_files = entries.iter().any(|entry| matches!(entry.place, Place::File(_)));
    let path_keys = if has_files { PATH_KEYS } else { &[] };
    let mut records = input.records(table, path_keys)?;
    let mut paths = Vec::new();
    for record in &mut records {
        paths.push(record.take(table, path_keys)?);
        // The text comes from the corpus, so a column such as `content` is metadata here.
        record.text = Some(String::new());
    }
    let names = Names::of(entries);
    let mut rows_of: Vec<Option<Place>> = vec![None; entries.len()];
    for (row, path) in Entry::all(table, records, input, notices)?.into_iter().zip(paths) {
        let by_path = path.is_some();
        let name = path.map(|path| within(corpus, &path)).or(row.id.clone()).unwrap_or_default();
        let at = match *names.find(&name) {
            [] => {
                notices.add(
                    format!("Rows of {} that match no document", table.display()),
                    format!("{}: {name:?}", row.place),
                );
                continue;
            }
            [at] => at,
            [one, other, ..] => {
                let (one, other) = (&entries[one].place, &entries[other].place);
                let cause = format!("in {}, {name:?} could be {one} or {other}", row.place);
                return Err(unreadable(table, cause, "write the whole path"));
            }
        };
        if let Some(first) = rows_of[at].replace(row.place.clone()) {
            let cause = format!("{first} and {} are both about {name:?}", row.place);
            return Err(unreadable(table, cause, "give each document one row"));
        }
        let entry = &mut entries[at];
        entry.id = row.id.filter(|_| by_path).or(entry.id.take());
        entry.title = row.title.or(entry.title.take());
        entry.metadata.extend(row.metadata);
    }
    if rows_of.iter().all(Option::is_none) {
        let hint = "give it a `path` column with each file's path in the folder, or an `id` column";
        return Err(unreadable(table, "none of its rows matches a document", hint));
    }
    for (entry, _) in entries.iter().zip(rows_of).filter(|(_, row)| row.is_none()) {
        notices.add(format!("Documents with no row in {}", table.display()), &entry.place);
    }
    Ok(())
}

/// The entries by each name that a row may use, the most exact kind of name first.
struct Names([HashMap<String, Vec<usize>>; 5]);

impl Names {
    fn of(entries: &[Entry]) -> Self {
        let mut names = Self(Default::default());
        for (at, entry) in entries.iter().enumerate() {
            let mut known = vec![entry.id.clone().unwrap_or_else(|| entry.place.id())];
            if let Place::File(path) = &entry.place {
                let bare = path.rsplit_once('.').map_or(&**path, |(bare, _)| bare);
                let last = |path: &str| path.rsplit('/').next().unwrap_or_default().into();
                known.extend([path.clone(), bare.into(), last(path), last(bare)]);
            }
            for (kind, name) in names.0.iter_mut().zip(known) {
                kind.entry(name).or_default().push(at);
            }
        }
        names
    }

    fn find(&self, name: &str) -> &[usize] {
        self.0.iter().find_map(|kind| kind.get(name)).map_or(&[], Vec::as_slice)
    }
}

/// A path as the folder's documents know it, though it be absolute or start with the folder's own.
fn within(folder: &Path, path: &str) -> String {
    let path = path.replace('\\', "/");
    let inside = || {
        let whole = std::path::absolute(&path)
            .ok()
            .filter(|_| !folder.join(&path).exists() || Path::new(&path).is_absolute())?;
        Some(whole.strip_prefix(std::path::absolute(folder).ok()?).ok()?.to_string_lossy().replace('\\', "/"))
    };
    inside().unwrap_or_else(|| path.trim_start_matches("./").into())
}
