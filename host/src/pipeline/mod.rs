//! What runs, and in what order?

mod changes;
mod estimate;
mod examples;
mod mining;
mod outputs;
mod plan;
mod prepare;
mod stages;
mod update;

use anyhow::Result;

pub use outputs::{LOSSES, QUERIES};
pub use prepare::Run;
pub use stages::training_queries;
pub use update::{Added, Update};

use self::changes::Changes;
use self::stages::Stages;
use crate::corpus::Corpus;
use crate::error::bad_input;
use crate::plugin::Stage::{Preference, Supervised};
use crate::retriever::{Manifest, Store};

/// The folder, in a retriever's, of everything that a writer has replied.
const REPLIES: &str = "replies";
/// Its name in a retriever's folder. It quotes the corpus.
pub const REPORT: &str = "report.html";

impl Run {
    /// The whole pipeline. A stage that `store` already holds is not run again.
    pub fn train(&self, store: &Store) -> Result<Manifest> {
        // The run read them before it held the folder.
        if Changes::published(&self.recipe.out)? != self.changes {
            let action = format!("cannot write to {}", self.recipe.out.display());
            return Err(bad_input(action, "documents were added or removed as this run started", "run it again"));
        }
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
