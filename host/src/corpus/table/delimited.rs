//! CSV and TSV, as spreadsheets and scripts save them.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use serde_json::Value as Json;

use crate::corpus::record::{Fields, Place, Record, is_among};
use crate::files::{numbered_lines, unreadable};

const DELIMITERS: [u8; 4] = *b"\t;,|";
/// How far down a header may lie, below a title and notes.
const ROWS_ABOVE_HEADER: usize = 20;

pub fn records(path: &Path, text: &str, keys: &[&str]) -> Result<Vec<Record>> {
    let Some((_, first_line)) = numbered_lines(text).next() else { return Ok(Vec::new()) };
    let (delimiter, header_line) = find_header(text, keys).ok_or_else(|| {
        let start: String = first_line.chars().take(200).collect();
        let cause = format!("no row names any of the columns {}; it starts with {start:?}", keys.join(", "));
        unreadable(path, cause, "add a header, or name its columns with --text-column and --id-column")
    })?;
    let quoted = match well_quoted(text, delimiter.into()) {
        Ok(quoted) => Some(quoted),
        // Most programs write TSV with no quoting, so a quotation mark there is just text.
        Err(_) if delimiter == b'\t' => None,
        Err(line) => {
            let cause = format!("in line {line}, a cell opens with a quotation mark and does not end with one");
            return Err(unreadable(path, cause, "put the whole cell in quotation marks, and double those inside it"));
        }
    };
    let mut rows = rows(quoted.as_deref().unwrap_or(text), delimiter, quoted.is_some())
        .skip_while(|(line, _)| *line < header_line);
    let header = rows.next().map(|(_, cells)| cells).unwrap_or_default();
    let names: Vec<&str> = header[..filled_width(&header)].iter().map(|name| usual_spelling(name, keys)).collect();
    if let Some(at) = (0..names.len()).find(|&at| !names[at].is_empty() && is_among(names[at], &names[..at])) {
        let cause = format!("line {header_line} names the column {:?} twice", names[at]);
        return Err(unreadable(path, cause, "give each column its own name"));
    }

    let record = |(number, (line, cells)): (usize, (usize, Vec<String>))| {
        if cells.len() < names.len() || filled_width(&cells) > names.len() {
            let cause = format!("line {line} has {} cells, and the header has {}", cells.len(), names.len());
            let hint =
                format!("put quotation marks around a cell that holds {:?} or a line break", char::from(delimiter));
            return Err(unreadable(path, cause, hint));
        }
        // A column with no name is a row number, as pandas and R write it.
        let named = names.iter().zip(cells).filter(|(name, _)| !name.is_empty());
        let fields: Fields = named
            .map(|(name, cell)| (name.to_string(), if cell.is_empty() { Json::Null } else { cell.into() }))
            .collect();
        Ok(Record::new(Place::Row { number, line }, fields))
    };
    (1..).zip(rows).map(record).collect()
}

/// The delimiter and the line of the row that names most of `keys`. Any rows above are narrower.
fn find_header(text: &str, keys: &[&str]) -> Option<(u8, usize)> {
    let mut candidates = Vec::new();
    for delimiter in DELIMITERS {
        let mut widest = 0;
        for (line, cells) in rows(text, delimiter, true).take(ROWS_ABOVE_HEADER + 1) {
            let width = cells.iter().filter(|cell| !cell.is_empty()).count();
            let found =
                cells.iter().filter(|cell| is_among(usual_spelling(cell.trim_matches('"'), keys), keys)).count();
            if width > widest && found > 0 {
                candidates.push((found, width, delimiter, line));
            }
            widest = widest.max(width);
        }
    }
    let best = candidates.into_iter().min_by_key(|&(found, width, ..)| Reverse((found, width)));
    best.map(|(.., delimiter, line)| (delimiter, line))
}

/// A spreadsheet writes a column's name as words.
fn usual_spelling<'a>(name: &'a str, keys: &[&str]) -> &'a str {
    let spellings =
        [("doc_id", &["doc id", "doc-id", "document id", "document_id"][..]), ("query_id", &["query id", "query-id"])];
    let usual = spellings.into_iter().find(|(key, others)| keys.contains(key) && is_among(name, others));
    usual.map_or(name, |(key, _)| key)
}

/// The rows that hold something, each with the line that it starts on.
fn rows(text: &str, delimiter: u8, quoting: bool) -> impl Iterator<Item = (usize, Vec<String>)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).quoting(quoting).has_headers(false).flexible(true);
    // Text in memory, in rows of any length, gives no errors.
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten().filter_map(|row| {
        // The reader's position is that of the empty lines before the row.
        let start = row.position()?;
        let empty_lines = text.as_bytes()[start.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        Some((start.line() as usize + empty_lines, row.iter().map(|cell| cell.trim().to_string()).collect::<Vec<_>>()))
    });
    rows.filter(|(_, cells)| filled_width(cells) > 0)
}

fn filled_width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The text with no spaces before its cells, or else the line of a cell whose quotation marks do not
/// enclose it. The CSV reader takes either in silence, and may swallow the rows that follow.
fn well_quoted(text: &str, delimiter: char) -> Result<String, usize> {
    let (mut tidy, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let cell = rest.trim_start_matches(' ');
        let line = || 1 + tidy.matches('\n').count();
        // A doubled quotation mark closes one quoted stretch and opens the next.
        let mut quoted = 0;
        while cell[quoted..].starts_with('"') {
            quoted += 2 + cell[quoted + 1..].find('"').ok_or_else(line)?;
        }
        let end = cell[quoted..].find([delimiter, '\n']).map_or(cell.len(), |at| quoted + at + 1);
        if quoted > 0 && !cell[quoted..end].trim_matches([' ', delimiter, '\n']).is_empty() {
            return Err(line());
        }
        tidy.push_str(&cell[..end]);
        rest = &cell[end..];
    }
    Ok(tidy)
}
