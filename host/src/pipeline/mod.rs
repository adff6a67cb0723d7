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
use crate::model::RowStart;
use crate::plugin::Stage::{Preference, Supervised};
use crate::ranks;
use crate::recipe::Recipe;
use crate::retriever::{MANIFEST, Manifest, Store};
use crate::terminal::note;

/// The folder, in a retriever's, of everything that a writer has replied.
const REPLIES: &str = "replies";
/// Its name in a retriever's folder. It quotes the corpus.
pub const REPORT: &str = "report.html";

impl Run {
    /// The whole pipeline. A stage that `store` already holds is not run again. It publishes nothing
    /// but a preview, and that only if it `may_preview`.
    pub fn train(&self, store: &Store, may_preview: bool) -> Result<Manifest> {
        // The run read them before it held the folder.
        if Changes::published(&self.recipe.out)? != self.changes {
            let action = format!("cannot write to {}", self.recipe.out.display());
            return Err(bad_input(action, "documents were added or removed as this run started", "run it again"));
        }
        let stages = Stages::with_corpus(self, store)?;
        let identifiers = stages.identifiers()?;
        let untrained = stages.untrained(&identifiers)?;
        if may_preview && ranks::lead(|| Ok(self.previews()))? {
            store.show(&stages.manifest([&identifiers, &untrained])?)?;
            note(format!("\nA preview is ready: {} can be searched while it trains.\n", self.recipe.out.display()));
        }
        let queries = stages.queries(Supervised)?;
        let supervised = stages.supervised(&untrained, &queries)?;

        let mut stage_2 = Vec::new();
        if self.recipe.pairs.queries > 0 {
            let hard_queries = stages.queries(Preference)?;
            let pairs = stages.pairs(&untrained, &supervised, &hard_queries, &queries)?;
            stage_2.extend(stages.preference(&untrained, &supervised, &pairs)?);
            stage_2.extend([hard_queries, pairs]);
        }
        stages.manifest([identifiers, queries, untrained, supervised].iter().chain(&stage_2))
    }

    /// Whether embedding alone gives a retriever that is worth publishing. It never replaces a trained one.
    fn previews(&self) -> bool {
        let Recipe { out, model, preview_units, .. } = &self.recipe;
        self.estimate.atomic
            && model.rows == RowStart::Embedding
            && self.corpus().unit_count() >= *preview_units
            && (!out.join(MANIFEST).exists() || Manifest::read(out).is_ok_and(|published| !published.is_trained()))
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
