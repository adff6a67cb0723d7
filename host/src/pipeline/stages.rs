//! Each stage of the pipeline: what it depends on, and what it leaves in its folder.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Run;
use super::examples::{Examples, Pairs};
use super::mining;
use super::outputs::{
    IDENTIFIERS, LOSSES, PAIRS, QUERIES, save_corpus, save_identifiers, save_queries, training_summary, with_attributes,
};
use super::prepare::check_fields;
use crate::digest::file_digest;
use crate::error::bad_input;
use crate::files::{read_json, write_json};
use crate::model::{self, Model, RowStart};
use crate::plugin::{self, Identifiers, Interface, Plugin, SyntheticQuery, View, Writer};
use crate::ranks;
use crate::recipe::Recipe;
use crate::records::Records;
use crate::retriever::{Manifest, Stage, Store, open_view};
use crate::train::{Contrastive, Objective, Preference, Schedule, Supervised, train};
use crate::writer::StoredWriter;

pub struct Stages<'a> {
    run: &'a Run,
    store: &'a Store,
    corpus: Stage,
    /// With the plugins' attributes.
    view: View,
}

impl<'a> Stages<'a> {
    pub fn with_corpus(run: &'a Run, store: &'a Store) -> Result<Self> {
        let inputs = (run.view.corpus.digest(), run.strategies(Interface::Attributes));
        let corpus = store.shared("corpus", inputs, |folder, _| {
            if run.plugins.exporting(Interface::Attributes).next().is_none() {
                return ranks::lead(|| save_corpus(&run.view, folder));
            }
            let corpus = with_attributes(&run.plugins, &run.view, run.recipe.seed, run.writer(Interface::Attributes))?;
            ranks::lead(|| save_corpus(&View::new(corpus), folder))
        })?;
        let view = open_view(&corpus.folder)?;
        check_fields(&run.plugins, &view.corpus, &run.recipe)?;
        Ok(Self { run, store, corpus, view })
    }

    pub fn identifiers(&self) -> Result<Stage> {
        let Self { run, view, .. } = self;
        self.store.shared("identifiers", (&self.corpus.digest, run.strategies(Interface::Identifiers)), |folder, _| {
            let identifiers = run.plugins.identifiers(view, run.recipe.seed, run.writer(Interface::Identifiers))?;
            ranks::lead(|| save_identifiers(&identifiers, folder))
        })
    }

    pub fn queries(&self, stage: plugin::Stage) -> Result<Stage> {
        let Self { run: run @ Run { recipe, .. }, view, .. } = self;
        let (name, count) = match stage {
            plugin::Stage::Supervised => ("queries", recipe.effort.scale(recipe.examples.queries)),
            plugin::Stage::Preference => ("hard-queries", recipe.effort.scale(recipe.pairs.queries)),
        };
        self.store.shared(name, (&self.corpus.digest, run.strategies(Interface::Queries), count), |folder, _| {
            let units: Vec<usize> = (0..view.corpus.unit_count()).filter(|_| count > 0).collect();
            let writer = run.writer(Interface::Queries);
            save_queries(folder, |take| {
                run.plugins.stream_queries(view, &units, (stage, count), recipe.seed, writer, take)
            })
        })
    }

    pub fn untrained(&self, identifiers: &Stage) -> Result<Stage> {
        let Run { pretrained, backend, recipe, .. } = self.run;
        let files = pretrained.fetch()?.iter().map(|file| file_digest(file)).collect::<Result<Vec<_>>>()?;
        let numerics = (backend.device.is_cpu(), backend.ops.name());
        let spec = &pretrained.template.spec;
        let seed = (spec.rows == RowStart::Random || spec.lora.is_some()).then_some(recipe.seed);
        let inputs = (&self.corpus.digest, &identifiers.digest, files, spec, numerics, seed);
        self.store.shared("untrained", inputs, |folder, _| {
            let identifiers = read_json(&identifiers.folder.join(IDENTIFIERS))?;
            let texts = if let Identifiers::Text(texts) = &identifiers { Some(&texts[..]) } else { None };
            model::create(pretrained, &self.view.corpus, texts, backend, recipe.seed, folder)?;
            Ok(recipe.model.name.clone())
        })
    }

    pub fn supervised(&self, untrained: &Stage, queries: &Stage) -> Result<Stage> {
        let Run { recipe, pretrained, labelled, .. } = self.run;
        let queries = training_queries(recipe, &queries.folder)?;
        let mixing = (recipe.examples.context2id, recipe.examples.contexts_per_query, recipe.units.chunk_words);
        let data = (
            &self.corpus.digest,
            queries.digest(),
            labelled,
            mixing,
            (recipe.examples.input_loss, recipe.examples.contrastive),
        );
        let inputs = (&untrained.digest, data, self.training(&recipe.supervised));
        self.store.shared("supervised", inputs, |folder, checkpoints| {
            let model = self.model(untrained, None)?;
            let (corpus, template) = (&self.view.corpus, &pretrained.template);
            let maker = Examples { template, head: &model.head, folder };
            let examples = maker.supervised(recipe, corpus, 0..corpus.unit_count(), &queries, labelled)?;
            if examples.is_empty() {
                let hint = "check examples.queries and examples.without_kinds, and that the documents have text";
                return Err(bad_input("cannot train", "there are no queries to train on", hint));
            }
            if recipe.examples.contrastive {
                let (objective, schedule) = (maker.contrastive(corpus, &examples)?, &recipe.supervised);
                // One call must see all of a step's passages.
                let mut model = Model { tokens_at_once: usize::MAX, ..model };
                let schedule = Contrastive::by_passage(schedule);
                let losses = train(&mut model, &objective, &schedule, recipe.seed, "stage 1", checkpoints)?;
                model.embed_units(template, corpus)?;
                return save(model, examples.len(), &losses, folder);
            }
            let objective = Supervised { examples, input_loss: recipe.examples.input_loss };
            self.fit(model, &objective, &recipe.supervised, "stage 1", folder, checkpoints)
        })
    }

    pub fn pairs(&self, untrained: &Stage, supervised: &Stage, hard_queries: &Stage, seen: &Stage) -> Result<Stage> {
        let Self { run: run @ Run { recipe, .. }, view, .. } = self;
        let stages = [&self.corpus, untrained, supervised, hard_queries, seen].map(|stage| &stage.digest);
        let inputs = (stages, run.strategies(Interface::Negatives), &recipe.pairs, &recipe.examples.without_kinds);
        self.store.shared("pairs", inputs, |folder, _| {
            let mut queries = training_queries(recipe, &hard_queries.folder)?;
            mining::drop_seen(&mut queries, &Records::open(&seen.folder.join(QUERIES))?)?;
            let model = self.model(untrained, Some(supervised))?;
            let ranked = mining::rank(model, &run.pretrained.template, &queries, &recipe.pairs, folder)?;
            ranks::lead(|| mining::save_pairs(&ranked, &run.plugins, view, recipe, folder))
        })
    }

    /// `None` when the model made no mistake to learn from.
    pub fn preference(&self, untrained: &Stage, supervised: &Stage, pairs: &Stage) -> Result<Option<Stage>> {
        let Run { recipe, pretrained, .. } = self.run;
        let inputs =
            ([untrained, supervised, pairs].map(|stage| &stage.digest), recipe.rpo, self.training(&recipe.preference));
        let pairs: Records<Pairs> = Records::open(&pairs.folder.join(PAIRS))?;
        let make = |folder: &Path, checkpoints: &Path| {
            let mut model = self.model(untrained, Some(supervised))?;
            let examples = Examples { template: &pretrained.template, head: &model.head, folder };
            let (examples, rows) = (examples.preference(&pairs, recipe.seed)?, recipe.preference.softmax_rows);
            let objective = Preference::new(&mut model, examples, recipe.rpo, rows, folder)?;
            self.fit(model, &objective, &recipe.preference, "stage 2", folder, checkpoints)
        };
        (!pairs.is_empty()).then(|| self.store.shared("preference", inputs, make)).transpose()
    }

    /// Copies the plugins, so that the folder can be searched and added to alone.
    pub fn manifest<'s>(&self, stages: impl IntoIterator<Item = &'s Stage>) -> Result<Manifest> {
        let Run { recipe, plugins, changes, .. } = self.run;
        let file = |plugin: &Plugin| format!("{}.wasm", plugin.digest());
        let files: Vec<String> = plugins.0.iter().map(file).collect();
        let copies = self.store.stage("plugins", &files, |folder| {
            for plugin in &plugins.0 {
                let path = folder.join(file(plugin));
                std::fs::write(&path, plugin.bytes()).with_context(|| format!("cannot write {}", path.display()))?;
            }
            Ok(format!("{} kept", files.len()))
        })?;
        let mut manifest = Manifest {
            format: Manifest::FORMAT,
            stages: Default::default(),
            checksums: Default::default(),
            plugins: plugins.exporting(Interface::Constraints).map(file).collect(),
            strategies: files,
            options: recipe.options.clone(),
            search: recipe.search.clone(),
            recipe: serde_json::to_value(recipe)?,
        };
        let changes = changes.save(self.store)?;
        stages.into_iter().try_for_each(|stage| manifest.include(stage))?;
        [&self.corpus, &copies].into_iter().chain(&changes).try_for_each(|stage| manifest.include(stage))?;
        Ok(manifest)
    }

    fn model(&self, untrained: &Stage, trained: Option<&Stage>) -> Result<Model> {
        let Run { backend, estimate, .. } = self.run;
        let model = Model::open(
            &untrained.folder,
            trained.map(|stage| &*stage.folder),
            self.view.corpus.unit_count(),
            backend,
        )?;
        Ok(Model { tokens_at_once: estimate.tokens_at_once, checkpointing: estimate.checkpointing, ..model })
    }

    /// What a training stage's result depends on, beyond its data.
    fn training(&self, schedule: &'a Schedule) -> impl Serialize {
        (schedule, self.run.estimate.tokens_at_once, self.run.recipe.seed)
    }

    fn fit(
        &self,
        mut model: Model,
        objective: &dyn Objective,
        schedule: &Schedule,
        label: &str,
        folder: &Path,
        checkpoints: &Path,
    ) -> Result<String> {
        let losses = train(&mut model, objective, schedule, self.run.recipe.seed, label, checkpoints)?;
        save(model, objective.examples().len(), &losses, folder)
    }
}

fn save(mut model: Model, examples: usize, losses: &[f32], folder: &Path) -> Result<String> {
    ranks::lead(|| model.save_trained(folder).and_then(|()| write_json(&folder.join(LOSSES), &losses)))?;
    Ok(training_summary(examples, losses))
}

/// The queries of a `queries` stage that the recipe trains on.
pub fn training_queries(recipe: &Recipe, stage: &Path) -> Result<Records<SyntheticQuery>> {
    let mut queries = Records::open(&stage.join(QUERIES))?;
    queries.retain(|query: SyntheticQuery| !recipe.examples.without_kinds.contains(&query.kind))?;
    Ok(queries)
}

impl Run {
    /// The writer that answers the prompts of `interface`.
    fn writer_for(&self, interface: Interface) -> Option<&StoredWriter> {
        match interface {
            Interface::Attributes | Interface::Identifiers => self.identifier_writer.as_ref(),
            Interface::Queries => self.writer.as_ref(),
            Interface::Negatives | Interface::Constraints => None,
        }
    }

    fn writer(&self, interface: Interface) -> Option<&dyn Writer> {
        self.writer_for(interface).map(|writer| writer as _)
    }

    /// What the plugins' answers through `interface` depend on, beyond the corpus.
    fn strategies(&self, interface: Interface) -> impl Serialize {
        let plugins = self.plugins.exporting(interface);
        let plugins: Vec<_> = plugins.map(|plugin| (plugin.digest(), plugin.settings())).collect();
        (!plugins.is_empty())
            .then(|| (plugins, self.writer_for(interface).map(StoredWriter::identity), self.recipe.seed))
    }
}
