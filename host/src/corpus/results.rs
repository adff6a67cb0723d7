//! Reads what another search system answered.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::record::{ID_KEYS, Ids, Record};
use super::table::json_lines;
use crate::files::{read_lines, unreadable};

/// A hit of another system.
pub struct Retrieved {
    pub doc_id: String,
    pub text: String,
}

/// Each query's hits, by its id, from lines in the form of `gr search --format jsonl`.
pub fn read_results(path: &Path) -> Result<HashMap<String, Vec<Retrieved>>> {
    const HINT: &str = r#"write each line as {"query_id": "q1", "hits": [{"doc_id": "a1", "text": "…"}]}"#;
    let mut ids = Ids::default();
    let read = |mut record: Record| {
        let id = record.take(path, &["query_id"])?.ok_or_else(|| record.lacks(path, "query_id", HINT))?;
        ids.claim(path, record.place.clone(), &id)?;
        let malformed = || unreadable(path, format!("in {}, \"hits\" is no list of objects", record.place), HINT);
        let hit = |hit: &serde_json::Value| {
            let mut hit = Record::new(record.place.clone(), hit.as_object().ok_or_else(malformed)?.clone());
            let doc_id = hit.take(path, ID_KEYS)?.ok_or_else(|| hit.lacks(path, "doc_id", HINT))?;
            Ok(Retrieved { doc_id, text: hit.take(path, &["text"])?.unwrap_or_default() })
        };
        let hits = record.fields.get("hits").and_then(|hits| hits.as_array()).ok_or_else(malformed)?;
        Ok((id, hits.iter().map(hit).collect::<Result<_>>()?))
    };
    json_lines(path, &read_lines(path)?)?.into_iter().map(read).collect()
}
