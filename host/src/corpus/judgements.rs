//! Reads the judgements that say which documents answer each query.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;

use super::{Query, read_queries};
use crate::files::{numbered_lines, read_lines, unreadable};

/// The documents that answer one query, by id, each with its grade above 0.
pub type Judgements = BTreeMap<String, f64>;

/// What a header calls the query, the document and the score, in letters alone.
const COLUMNS: [&[&str]; 3] = [
    &["query", "queryid", "qid", "question", "questionid"],
    &["corpusid", "docid", "documentid", "doc", "document", "id"],
    &["score", "relevance", "rel", "grade", "label"],
];

/// The queries that have an answer: those of a BEIR folder's `qrels/SPLIT.tsv`, or those of a
/// file with a query and a document id on each line.
pub fn judged_queries(
    collection: &Path,
    split: &str,
    is_document: impl Fn(&str) -> bool,
) -> Result<Vec<(Query, Judgements)>> {
    let beir = collection.is_dir();
    let path = &if beir { collection.join("qrels").join(format!("{split}.tsv")) } else { collection.into() };
    let (columns, hint) = match beir {
        true => (3, "write a query id, a document id and a score on each line"),
        false => (2, "write a query and a document id on each line, with a tab between them"),
    };
    let mut queries = if beir { read_queries(&collection.join("queries.jsonl"))? } else { Vec::new() };
    let mut position: HashMap<String, usize> = queries.iter().enumerate().map(|(at, q)| (q.id.clone(), at)).collect();
    let mut judgements = vec![Judgements::new(); queries.len()];

    for (index, (line, row)) in table(path, columns, hint)?.into_iter().enumerate() {
        let grade = if beir { row[2].parse::<f64>().ok().filter(|grade| grade.is_finite()) } else { Some(1.0) };
        let is_header =
            index == 0 && if beir { grade.is_none() } else { names_a_column(&row[1]) && !is_document(&row[1]) };
        if is_header {
            continue;
        }
        let grade = grade.ok_or_else(|| unreadable(path, format!("line {line} has the score {:?}", row[2]), hint))?;
        if !beir && !position.contains_key(&row[0]) {
            position.insert(row[0].clone(), queries.len());
            queries.push(Query { id: line.to_string(), text: row[0].clone(), evidence: Vec::new() });
            judgements.push(Judgements::new());
        }
        let unknown =
            || unreadable(path, format!("line {line} names the unknown query {:?}", row[0]), "add it to queries.jsonl");
        let at = *position.get(&row[0]).ok_or_else(unknown)?;
        if grade > 0.0 {
            judgements[at].insert(row[1].clone(), grade);
        }
    }
    let judged: Vec<_> = queries.into_iter().zip(judgements).filter(|(_, judged)| !judged.is_empty()).collect();
    if !judged.iter().flat_map(|(_, judged)| judged.keys()).any(|id| is_document(id)) {
        return Err(unreadable(path, "it names none of the corpus's documents", hint));
    }
    Ok(judged)
}

fn names_a_column(cell: &str) -> bool {
    let cell = cell.to_lowercase();
    cell.ends_with("id") || cell.ends_with("ids") || cell.starts_with("doc") && !cell.contains(char::is_numeric)
}

/// The rows of a tab-, semicolon- or comma-separated file, with their line numbers.
/// Under a header with the usual names, the columns may come in any order and among others.
fn table(path: &Path, columns: usize, hint: &str) -> Result<Vec<(usize, Vec<String>)>> {
    let mut rows = rows(&read_lines(path)?)?;
    let header = rows.iter().enumerate().find_map(|(at, (_, cells))| Some((at, positions(cells, columns)?)));
    if let Some((at, positions)) = header {
        rows.drain(..at);
        for (_, cells) in &mut rows {
            *cells = positions.iter().filter_map(|&position| cells.get(position).cloned()).collect();
        }
    }
    rows.iter_mut().for_each(|(_, cells)| cells.retain(|cell| !cell.is_empty()));
    rows.retain(|(_, cells)| !cells.is_empty());
    match rows.iter().find(|(_, cells)| cells.len() != columns) {
        Some((line, cells)) => {
            Err(unreadable(path, format!("line {line} has {} columns, not {columns}", cells.len()), hint))
        }
        None => Ok(rows),
    }
}

/// Where each of the first `columns` columns is, if this row is a header.
fn positions(cells: &[String], columns: usize) -> Option<Vec<usize>> {
    let letters: Vec<String> = cells.iter().map(|cell| cell.to_lowercase().replace([' ', '_', '-'], "")).collect();
    let position = |names: &&[&str]| names.iter().find_map(|name| letters.iter().position(|cell| cell == name));
    COLUMNS[..columns].iter().map(position).collect()
}

/// A line at a time, so that a query with a stray quotation mark cannot swallow those after it.
fn rows(text: &str) -> Result<Vec<(usize, Vec<String>)>> {
    let lines_with = |delimiter: char| numbered_lines(text).filter(|(_, line)| line.contains(delimiter)).count();
    let delimiter = match () {
        _ if text.contains('\t') => b'\t',
        _ if lines_with(';') >= lines_with(',') => b';',
        _ => b',',
    };
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).trim(csv::Trim::All);
    let row = |(line, row): (usize, &str)| {
        let balanced = row.matches('"').count().is_multiple_of(2);
        let cells = reader.quoting(balanced).from_reader(row.as_bytes()).into_records().next().transpose()?;
        Ok((line, cells.iter().flatten().map(String::from).collect()))
    };
    (1..).zip(text.lines()).map(row).collect()
}
