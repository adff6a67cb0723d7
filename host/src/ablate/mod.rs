//! What does each part of the recipe add, on this corpus?

mod jaccard;
mod rows;

use anyhow::Result;
use serde::Serialize;

pub use jaccard::Contest;
pub use rows::{GROUPS, Row, rows};

use crate::eval::{Interval, Level, Scores, TestSet, percentages};
use crate::pipeline::{Run, training_queries};
use crate::recipe::{Layer, Recipe};
use crate::retriever::{Retriever, Store, System};
use crate::terminal::note;

/// One row's results, in percent.
#[derive(Serialize)]
pub struct Outcome {
    pub group: &'static str,
    pub row: String,
    pub level: Level,
    /// Each of the level's metrics for the model alone, averaged over the seeds.
    pub unguided: Vec<f64>,
    /// The same for the full system.
    pub full: Vec<f64>,
    /// Of the unguided headline, as are the next two.
    pub headline: Interval,
    pub by_seed: Vec<f64>,
    pub change: Option<Change>,
}

/// A row against the row that it departs from.
#[derive(Serialize)]
pub struct Change {
    pub from: String,
    pub difference: Interval,
    /// Where the two train on different queries: whether the earlier row's are closer to the test queries.
    pub jaccard: Option<Contest>,
}

/// What one row gave with one seed.
struct Trial {
    unguided: Scores,
    full: Scores,
    similarities: Vec<f64>,
}

impl Row {
    /// `offset` is added to the recipe's seed.
    pub fn prepare(&self, base: &[Layer], offset: u64) -> Result<Run> {
        let recipe = Recipe::from_layers(&[base, &self.layers].concat())?;
        Run::prepare(Recipe { seed: recipe.seed + offset, ..recipe })
    }
}

/// Trains and scores each row with each seed. Rows share stages through `store`, and none is published.
pub fn ablate(base: &[Layer], rows: &[Row], seeds: u64, test_set: &TestSet, store: &Store) -> Result<Vec<Outcome>> {
    let level = test_set.levels()[0];
    let trial = |row: &Row, offset: u64| {
        let run = row.prepare(base, offset)?;
        note(format!("\n{} (seed {})", row.name, run.recipe.seed));
        let (manifest, folder) = (run.train(store, false)?, &run.recipe.out);
        let queries =
            training_queries(&run.recipe, &manifest.stage(folder, "queries")?)?.iter().collect::<Result<Vec<_>>>()?;
        let retriever = Retriever::from_manifest(folder, manifest, &run.backend)?;
        Ok(Trial {
            unguided: test_set.score(&retriever, System::Unguided, level)?,
            full: test_set.score(&retriever, System::Full, level)?,
            similarities: jaccard::similarities(test_set, retriever.corpus(), &queries),
        })
    };
    let trials = rows
        .iter()
        .map(|row| (0..seeds).map(|offset| trial(row, offset)).collect())
        .collect::<Result<Vec<Vec<Trial>>>>()?;

    let outcome = |(row, own): (&Row, &Vec<Trial>)| {
        let change = rows.iter().position(|earlier| Some(earlier.name.as_str()) == row.departs_from).map(|at| {
            let differences: Vec<f64> =
                headlines(own).iter().zip(headlines(&trials[at])).map(|(ours, theirs)| ours - theirs).collect();
            let similarities =
                |trials: &[Trial]| trials.iter().flat_map(|trial| trial.similarities.clone()).collect::<Vec<_>>();
            let jaccard = Contest::between(&similarities(&trials[at]), &similarities(own));
            Change { from: rows[at].name.clone(), difference: Interval::of(&differences), jaccard }
        });
        Outcome {
            group: row.group,
            row: row.name.clone(),
            level,
            unguided: percentages(&own.iter().flat_map(|trial| trial.unguided.clone()).collect()),
            full: percentages(&own.iter().flat_map(|trial| trial.full.clone()).collect()),
            headline: Interval::of(&headlines(own)),
            by_seed: own.iter().map(|trial| percentages(&trial.unguided)[0]).collect(),
            change,
        }
    };
    Ok(rows.iter().zip(&trials).map(outcome).collect())
}

/// Each query's unguided headline, in percent, averaged over the seeds.
fn headlines(trials: &[Trial]) -> Vec<f64> {
    let mean =
        |query: usize| 100.0 * trials.iter().map(|trial| trial.unguided[query][0]).sum::<f64>() / trials.len() as f64;
    (0..trials[0].unguided.len()).map(mean).collect()
}
