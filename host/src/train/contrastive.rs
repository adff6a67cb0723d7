//! Stage 1 as a dense retriever would learn it: InfoNCE over the passages of a batch.

use anyhow::Result;

use super::{Objective, Schedule};
use crate::model::{Example, Model};
use crate::records::Records;

/// An example is a passage, with its unit once for each of its queries.
pub struct Contrastive {
    pub passages: Records<Example>,
    /// Each example's queries.
    pub queries: Records<Vec<Vec<u32>>>,
}

impl Contrastive {
    /// A passage costs ten queries' tokens, so this many of its queries share one pass over it.
    pub const QUERIES_A_PASSAGE: usize = 4;

    /// The schedule that gives a step as many queries as `schedule` does.
    pub fn by_passage(schedule: &Schedule) -> Schedule {
        Schedule { batch: schedule.batch.div_ceil(Self::QUERIES_A_PASSAGE), ..schedule.clone() }
    }
}

impl Objective for Contrastive {
    fn examples(&self) -> &Records<Example> {
        &self.passages
    }

    fn terms(&self, example: &Example) -> usize {
        example.identifiers.len()
    }

    fn backward(&self, model: &Model, indices: &[usize], examples: &[Example], weight: f32) -> Result<f32> {
        // A unit that comes twice must not be its own negative.
        let mut distinct: Vec<&Example> = examples.iter().collect();
        distinct.sort_by_key(|example| example.identifiers[0]);
        distinct.dedup_by_key(|example| example.identifiers[0]);
        let place = |unit: &usize| distinct.partition_point(|example| example.identifiers[0] < *unit) as u32;
        let targets = examples.iter().flat_map(|example| &example.identifiers).map(place).collect();
        let queries = self.queries.pick(indices.iter().copied())?;
        let queries: Vec<&[u32]> = queries.iter().flatten().map(Vec::as_slice).collect();
        model.contrast(&queries, &Vec::from_iter(distinct.iter().map(|example| &example.input[..])), targets, weight)
    }
}
