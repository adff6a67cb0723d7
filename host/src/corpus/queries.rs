//! Reads queries, and the judgements that say which documents answer them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;

use super::read::{ID_KEYS, Ids, Record};
use crate::files::{numbered_lines, read_text, unreadable};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub id: String,
    pub text: String,
    /// The facts that an answering passage must hold, where the collection lists them.
    pub evidence: Vec<String>,
}

/// The documents that answer one query, by id, each with its grade above 0.
pub type Judgements = BTreeMap<String, f64>;

/// Reads BEIR's `queries.jsonl`, or plain lines, whose ids are their line numbers.
pub fn read_queries(path: &Path) -> Result<Vec<Query>> {
    let text = read_text(path)?;
    let is_jsonl = path.extension().is_some_and(|end| end == "jsonl") || text.trim_start().starts_with("{\"");
    let mut ids = Ids::default();
    let read = |(line, row): (usize, &str)| {
        if !is_jsonl {
            return Ok(Query { id: line.to_string(), text: row.into(), evidence: Vec::new() });
        }
        let mut record = Record::parse(path, line, row)?;
        let text = record.take(&["text", "query", "question"])?.ok_or_else(|| record.lacks("text"))?;
        let id = record.take(&[ID_KEYS, &["query_id"]].concat())?.unwrap_or_else(|| line.to_string());
        ids.claim(path, line, &id)?;
        let facts = record.fields.get("metadata").and_then(|metadata| metadata["evidence"].as_array());
        let evidence = facts.into_iter().flatten().filter_map(|fact| fact.as_str().map(String::from)).collect();
        Ok(Query { id, text, evidence })
    };
    numbered_lines(&text).map(read).collect()
}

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
fn table(path: &Path, columns: usize, hint: &str) -> Result<Vec<(usize, Vec<String>)>> {
    let text = read_text(path)?;
    let everywhere = |delimiter: &u8| numbered_lines(&text).all(|(_, line)| line.as_bytes().contains(delimiter));
    let delimiter = if text.contains('\t') { b'\t' } else { Some(b';').filter(everywhere).unwrap_or(b',') };
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut rows = Vec::new();
    // A line at a time, so that a query with a stray quotation mark cannot swallow those after it.
    for (line, row) in numbered_lines(&text) {
        let balanced = row.matches('"').count() % 2 == 0;
        let cells = reader.quoting(balanced).from_reader(row.as_bytes()).into_records().next().transpose()?;
        let cells: Vec<String> = cells.iter().flatten().filter(|cell| !cell.is_empty()).map(String::from).collect();
        match cells.len() {
            0 => {}
            count if count == columns => rows.push((line, cells)),
            count => return Err(unreadable(path, format!("line {line} has {count} columns, not {columns}"), hint)),
        }
    }
    Ok(rows)
}
