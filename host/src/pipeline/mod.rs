//! What runs, and in what order?

mod estimate;
mod examples;
mod plan;
mod prepare;
mod stages;

use anyhow::Result;

pub use prepare::Run;
pub use stages::training_queries;

use self::stages::Stages;
use crate::corpus::Corpus;
use crate::plugin::Stage::{Preference, Supervised};
use crate::retriever::{Manifest, Store};

impl Run {
    /// The whole pipeline. A stage that `store` already holds is not run again.
    pub fn train(&self, store: &Store) -> Result<Manifest> {
        let stages = Stages::with_corpus(self, store)?;
        let identifiers = stages.identifiers()?;
        let queries = stages.queries(Supervised)?;
        let untrained = stages.untrained(&identifiers)?;
        let supervised = stages.supervised(&untrained, &queries)?;

        let mut stage_2 = Vec::new();
        if self.recipe.pairs.queries > 0 {
            let hard_queries = stages.queries(Preference)?;
            let pairs = stages.pairs(&untrained, &supervised, &hard_queries, &queries)?;
            stage_2.extend(stages.preference(&untrained, &supervised, &pairs)?);
            stage_2.extend([hard_queries, pairs]);
        }
        stages.manifest([identifiers, queries, untrained, supervised].into_iter().chain(stage_2))
    }

    pub fn corpus(&self) -> &Corpus {
        &self.view.corpus
    }

    pub fn has_atomic_identifiers(&self) -> bool {
        self.estimate.atomic
    }

    pub fn can_generate_text(&self) -> bool {
        self.pretrained.generates_text()
    }
}
