//! Reads a file of queries.

use std::path::Path;

use anyhow::Result;

use super::record::{ID_KEYS, Ids, Record};
use super::table::{Table, json_lines};
use crate::files::{numbered_lines, read_lines};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub id: String,
    pub text: String,
    /// The facts that an answering passage must hold, where the collection lists them.
    pub evidence: Vec<String>,
}

/// Reads a table such as BEIR's `queries.jsonl`, or plain lines, whose ids are their line numbers.
pub fn read_queries(path: &Path) -> Result<Vec<Query>> {
    const TEXT_KEYS: &[&str] = &["text", "query", "question"];
    let id_keys = [ID_KEYS, &["query_id"]].concat();
    let records = match Table::of(path)? {
        Some(table) => table.read(path, &[TEXT_KEYS, &id_keys].concat())?,
        None => match read_lines(path)? {
            text if text.trim_start().starts_with("{\"") => json_lines(path, &text)?,
            text => {
                let plain =
                    |(line, row): (usize, &str)| Query { id: line.to_string(), text: row.into(), evidence: Vec::new() };
                return Ok(numbered_lines(&text).map(plain).collect());
            }
        },
    };
    let mut ids = Ids::default();
    let read = |mut record: Record| {
        let hint = r#"write each query as {"id": "q1", "text": "…"}"#;
        let text = record.take(path, TEXT_KEYS)?.ok_or_else(|| record.lacks(path, "text", hint))?;
        let id = record.take(path, &id_keys)?.unwrap_or_else(|| record.place.number().to_string());
        ids.claim(path, record.place, &id)?;
        let facts = record.fields.get("metadata").and_then(|metadata| metadata["evidence"].as_array());
        let evidence = facts.into_iter().flatten().filter_map(|fact| fact.as_str().map(String::from)).collect();
        Ok(Query { id, text, evidence })
    };
    records.into_iter().map(read).collect()
}
