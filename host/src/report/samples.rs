//! A few of each kind of synthetic query.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::corpus::Corpus;
use crate::eval::Passage;
use crate::files::read_jsonl;
use crate::pipeline::QUERIES;
use crate::plugin::SyntheticQuery;
use crate::recipe::Recipe;
use crate::seed;

const SAMPLES: usize = 4;

#[derive(Serialize)]
pub struct Kind {
    name: String,
    plugin: String,
    stage: u8,
    trained_on: bool,
    count: usize,
    samples: Vec<(String, Passage)>,
}

/// By stage, then by kind and plugin.
pub fn of_stages(stage: impl Fn(&str) -> Option<PathBuf>, recipe: &Recipe, corpus: &Corpus) -> Result<Vec<Kind>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (number, stored) in [(1, "queries"), (2, "hard-queries")] {
        let Some(folder) = stage(stored) else { continue };
        for SyntheticQuery { text, kind, positives, plugin } in read_jsonl(&folder.join(QUERIES))? {
            groups.entry((number, kind, plugin)).or_default().push((text, positives[0]));
        }
    }
    let kinds = groups.into_iter().map(|((stage, name, plugin), queries)| {
        let chosen = queries.choose_multiple(&mut seed::generator(recipe.seed, &name, stage.into()), SAMPLES);
        let samples =
            chosen.map(|(text, unit)| (text.clone(), Passage::of(corpus.document_of(*unit), corpus.text(*unit))));
        Kind {
            trained_on: stage == 2 || !recipe.examples.without_kinds.contains(&name),
            count: queries.len(),
            samples: samples.collect(),
            name,
            plugin,
            stage,
        }
    });
    Ok(kinds.collect())
}
