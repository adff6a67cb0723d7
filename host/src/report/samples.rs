//! A few of each kind of synthetic query.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::corpus::Corpus;
use crate::eval::Passage;
use crate::pipeline::QUERIES;
use crate::plugin::SyntheticQuery;
use crate::recipe::Recipe;
use crate::records::Records;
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
    let mut kinds = Vec::new();
    for (stage, folder) in [(1, stage("queries")), (2, stage("hard-queries"))] {
        let Some(folder) = folder else { continue };
        let queries: Records<SyntheticQuery> = Records::open(&folder.join(QUERIES))?;
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, query) in queries.iter().enumerate() {
            groups.entry(query.map(|query| (query.kind, query.plugin))?).or_default().push(index);
        }
        for ((name, plugin), group) in groups {
            let chosen = group.choose_multiple(&mut seed::generator(recipe.seed, &name, stage.into()), SAMPLES);
            let sample = |SyntheticQuery { text, positives, .. }| {
                (text, Passage::of(corpus.document_of(positives[0]), corpus.text(positives[0])))
            };
            kinds.push(Kind {
                trained_on: stage == 2 || !recipe.examples.without_kinds.contains(&name),
                count: group.len(),
                samples: queries.pick(chosen.copied())?.into_iter().map(sample).collect(),
                name,
                plugin,
                stage,
            });
        }
    }
    Ok(kinds)
}
