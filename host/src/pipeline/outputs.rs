//! What a run and an update both leave in a stage's folder, each with the line that sums it up.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::corpus::Corpus;
use crate::files::write_json;
use crate::plugin::{Identifiers, Plugins, TakeQueries, View, Writer};
use crate::ranks;
use crate::records::Spool;
use crate::terminal::counted;

pub const IDENTIFIERS: &str = "identifiers.json";
pub const QUERIES: &str = "queries.jsonl";
pub const PAIRS: &str = "pairs.jsonl";
pub const LOSSES: &str = "losses.json";

pub fn with_attributes(plugins: &Plugins, view: &View, seed: u64, writer: Option<&dyn Writer>) -> Result<Corpus> {
    Ok(view.corpus.with_attributes(plugins.attributes(view, seed, writer)?))
}

pub fn save_corpus(View { corpus, lexicon }: &View, folder: &Path) -> Result<String> {
    corpus.save(folder)?;
    lexicon.save(folder)?;
    Ok(format!("{} in {}", counted(corpus.unit_count(), "unit"), counted(corpus.document_count(), "document")))
}

pub fn save_identifiers(identifiers: &Identifiers, folder: &Path) -> Result<String> {
    write_json(&folder.join(IDENTIFIERS), identifiers)?;
    Ok(match identifiers {
        Identifiers::Atomic => "atomic".into(),
        Identifiers::Text(texts) => format!("text, such as {:?}", texts[0][0]),
    })
}

/// Saves the queries that `write` hands over. Every rank is given them, and only the leader has a file.
pub fn save_queries(folder: &Path, write: impl FnOnce(TakeQueries) -> Result<()>) -> Result<String> {
    let mut file = ranks::leads().then(|| Spool::create(&folder.join(QUERIES))).transpose()?;
    let mut kinds: BTreeMap<String, usize> = BTreeMap::new();
    write(&mut |queries| {
        queries.iter().for_each(|query| *kinds.entry(query.kind.clone()).or_default() += 1);
        file.as_mut().map_or(Ok(()), |file| file.extend(queries))
    })?;
    file.map(Spool::finish).transpose()?;
    let kinds: Vec<String> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    Ok(if kinds.is_empty() { "none".into() } else { kinds.join(", ") })
}

pub fn training_summary(examples: usize, losses: &[f32]) -> String {
    let tenth = losses.len().div_ceil(10);
    let [first, last] =
        [0, losses.len() - tenth].map(|start| losses[start..][..tenth].iter().sum::<f32>().abs() / tenth as f32);
    format!("{} in {}, loss {first:.2} to {last:.2}", counted(examples, "example"), counted(losses.len(), "step"))
}
