//! The stages that hold a model: they forget the units that have gone, and briefly learn the new ones.

use std::path::Path;

use anyhow::{Context, Result};

use super::replay::with_replay;
use super::{Rewrite, Strategies};
use crate::files::read_json;
use crate::model::{Blueprint, Head, Model, Template, Weights};
use crate::pipeline::examples::Examples;
use crate::pipeline::outputs::{IDENTIFIERS, LOSSES, training_summary};
use crate::pipeline::training_queries;
use crate::plugin::Identifiers;
use crate::retriever::Stage;
use crate::terminal::counted;
use crate::train::{NewRows, Objective, Schedule, Supervised, train};

/// Even one short document gets this many.
const FEWEST_STEPS: usize = 40;

impl Rewrite<'_> {
    pub fn untrained(&self, identifiers: &Stage) -> Result<Stage> {
        self.update.store.stage("untrained", self.key, |folder| {
            let texts = match read_json(&identifiers.folder.join(IDENTIFIERS))? {
                Identifiers::Text(mut texts) => texts.split_off(self.new_units().start),
                Identifiers::Atomic => Vec::new(),
            };
            self.revision.untrained(&self.old("untrained")?, &self.old_weights("untrained")?, &texts, folder)?;
            Ok(counted(self.new_units().len(), "new unit"))
        })
    }

    /// The trained stages that change.
    pub fn trained(&self, untrained: &Stage, queries: &Stage) -> Result<Vec<Stage>> {
        let (store, name) = (&self.update.store, self.update.old.last_trained());
        let blueprint = Blueprint::open(&untrained.folder)?;
        // Text identifiers have no weights of their own to take away.
        if !blueprint.is_atomic() && self.strategies.is_none() {
            return Ok(Vec::new());
        }
        let last = store.shared(name, self.key, |folder, checkpoints| {
            let (mut weights, summary) = (self.old_weights(name)?, self.carry_losses(name, folder)?);
            if blueprint.is_atomic() {
                self.revision.trained(&weights, &untrained.folder, folder)?;
                weights = Weights::open(folder, None)?;
            }
            let Some(strategies) = self.strategies else { return Ok(summary) };
            let base = Weights::open(&untrained.folder, None)?;
            let mut model =
                blueprint.load(&base, Some(&weights), self.view.corpus.unit_count(), self.update.backend)?;
            let fitted =
                self.fit(&mut model, strategies, &Template::open(&untrained.folder)?, queries, folder, checkpoints)?;
            model.save_trained(folder)?;
            Ok(fitted.unwrap_or(summary))
        })?;
        if !blueprint.is_atomic() || name == "supervised" {
            return Ok(vec![last]);
        }
        // `gr eval` also searches with stage 1's model, which needs a row for each unit.
        let supervised = store.stage("supervised", self.key, |folder| {
            self.revision.trained(&self.old_weights("supervised")?, &last.folder, folder)?;
            self.carry_losses("supervised", folder)
        })?;
        Ok(vec![last, supervised])
    }

    /// Stage 1's loss, on the new units' queries and some old ones. `None` if there are none.
    fn fit(
        &self,
        model: &mut Model,
        Strategies { recipe, .. }: &Strategies,
        template: &Template,
        queries: &Stage,
        folder: &Path,
        checkpoints: &Path,
    ) -> Result<Option<String>> {
        let new = self.new_units();
        let queries = with_replay(training_queries(recipe, &queries.folder)?, self.view, new.start, recipe.seed)?;
        let examples = Examples { template, head: &model.head, folder };
        let examples = examples.supervised(recipe, &self.view.corpus, new.clone(), &queries, &[])?;
        if examples.is_empty() {
            return Ok(None);
        }
        // Decay would move the rows that are meant to stay as they are.
        let schedule = Schedule { weight_decay: 0.0, ..recipe.supervised.lasting(FEWEST_STEPS, examples.len()) };
        model.tokens_at_once = recipe.model.tokens_at_once.unwrap_or(model.tokens_at_once);
        // Nothing here estimates memory, so the frugal way is the default.
        model.checkpointing = recipe.model.checkpointing.unwrap_or(true);
        let objective: Box<dyn Objective> = match model.head {
            Head::Atomic(_) => Box::new(NewRows::new(model, examples, new.start)?),
            Head::Text(_) => Box::new(Supervised { examples, input_loss: recipe.examples.input_loss }),
        };
        let losses = train(model, &*objective, &schedule, recipe.seed, "update", checkpoints)?;
        Ok(Some(training_summary(objective.examples().len(), &losses)))
    }

    fn old_weights(&self, stage: &str) -> Result<Weights> {
        self.update.old.weights(self.update.folder, stage)
    }

    /// A stage keeps the losses of the run that trained it.
    fn carry_losses(&self, stage: &str, folder: &Path) -> Result<String> {
        let to = folder.join(LOSSES);
        std::fs::copy(self.old(stage)?.join(LOSSES), &to).with_context(|| format!("cannot write {}", to.display()))?;
        Ok(format!("weights for {}", counted(self.view.corpus.unit_count(), "unit")))
    }
}
