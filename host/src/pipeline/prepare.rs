//! Opens and checks everything that a run needs, before any long work.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::REPLIES;
use super::changes::Changes;
use super::estimate::Estimate;
use crate::best::best;
use crate::corpus::{Corpus, Document, judged_queries};
use crate::error::bad_input;
use crate::eval::TestSet;
use crate::model::Pretrained;
use crate::nn::Backend;
use crate::plugin::{Interface, Plugin, Plugins, SyntheticQuery, View, built_ins};
use crate::ranks;
use crate::recipe::Recipe;
use crate::registry;
use crate::retriever::Store;
use crate::seed;
use crate::writer::StoredWriter;

/// A run that is ready to start. Preparing one writes nothing to its folder.
pub struct Run {
    pub recipe: Recipe,
    pub backend: Backend,
    pub(super) view: View,
    pub(super) plugins: Plugins,
    pub(super) pretrained: Pretrained,
    pub(super) writer: Option<StoredWriter>,
    pub(super) identifier_writer: Option<StoredWriter>,
    pub(super) labelled: Vec<SyntheticQuery>,
    pub(super) estimate: Estimate,
    pub(super) changes: Changes,
    /// What `changes` did to the corpus.
    pub(super) amended: Option<String>,
}

impl Run {
    pub fn prepare(recipe: Recipe) -> Result<Self> {
        let no_corpus =
            || bad_input("cannot start a run", "no corpus is named", "run `gr run CORPUS`, or set `corpus` in gr.toml");
        let path = recipe.corpus.as_deref().ok_or_else(no_corpus)?;
        Store::check(&recipe.out)?;
        let backend = Backend::named(&recipe.device)?;
        // One that waited in MPI for another that waited in NCCL would wait for ever.
        ranks::require_same("cannot start a run", "hardware", backend.ops.name())?;
        let changes = Changes::published(&recipe.out)?;
        let (documents, amended) = changes.apply(recipe.input.read(path)?)?;
        let view = View::new(Corpus::new(sample(documents, &recipe), recipe.units.words()));

        let plugins = load_plugins(&recipe)?;
        if plugins.exporting(Interface::Attributes).next().is_none() {
            check_fields(&plugins, &view.corpus, &recipe)?;
        }
        let open_writer = |settings| StoredWriter::open(settings, &backend, &recipe.out.join(REPLIES));
        let (writer, identifier_writer) = (open_writer(&recipe.writer)?, open_writer(recipe.identifier_writer())?);
        if let Some(name) = plugins.0.iter().find(|plugin| plugin.needs_writer() && writer.is_none()).map(Plugin::name)
        {
            let hint = format!(
                "give one with --writer URL or MODEL, or cut queries from the text with --without {name} --plugin extracts"
            );
            return Err(bad_input(
                format!("cannot run the plugin {name}"),
                "it needs a writer, and there is none",
                hint,
            ));
        }
        let pretrained = Pretrained::open(&recipe.model)?;
        if recipe.examples.input_loss {
            pretrained.require_decoder("examples.input_loss")?;
        }
        let labelled = if recipe.examples.labelled { labelled_queries(path, &view)? } else { Vec::new() };
        let estimate = Estimate::new(&recipe, &view, &plugins, &pretrained, &backend)?;
        if recipe.examples.contrastive && (!estimate.atomic || ranks::count() > 1) {
            let hint = "use --plugin atomic, and start it without mpirun or srun";
            return Err(bad_input("cannot use examples.contrastive", "it needs atomic identifiers and one rank", hint));
        }
        Ok(Self {
            recipe,
            backend,
            view,
            plugins,
            pretrained,
            writer,
            identifier_writer,
            labelled,
            estimate,
            changes,
            amended,
        })
    }

    /// Fetches the model's weights if need be, and checks that they can be read.
    pub fn fetch(&self) -> Result<()> {
        self.pretrained.fetch().map(drop)
    }

    /// The corpus's own test queries, unless it has none or the run sees only a sample of it.
    pub fn test_set(&self) -> Result<Option<TestSet>> {
        let collection =
            self.recipe.corpus.as_deref().filter(|corpus| TestSet::is_in(corpus) && self.recipe.sample.is_none());
        collection.map(|collection| TestSet::read(collection, &self.view.corpus)).transpose()
    }
}

/// Refuses a field that a plugin or a setting names, and that no document has.
pub(super) fn check_fields(plugins: &Plugins, corpus: &Corpus, recipe: &Recipe) -> Result<()> {
    plugins.check_fields(corpus)?;
    match recipe.search.strict.iter().find(|field| !corpus.fields().has(field)) {
        Some(field) => Err(bad_input(
            "cannot use search.strict",
            format!("no document has the field {field:?}"),
            corpus.fields().hint(),
        )),
        None => Ok(()),
    }
}

fn sample(documents: Vec<Document>, recipe: &Recipe) -> Vec<Document> {
    let Some(count) = recipe.sample.filter(|&count| count < documents.len()) else { return documents };
    let chosen = rand::seq::index::sample(&mut seed::generator(recipe.seed, "sample", 0), documents.len(), count);
    let chosen: HashSet<usize> = chosen.into_iter().collect();
    documents.into_iter().enumerate().filter(|(at, _)| chosen.contains(at)).map(|(_, document)| document).collect()
}

/// A plugin replaces an earlier one of the same name.
fn load_plugins(recipe: &Recipe) -> Result<Plugins> {
    let (mut plugins, limits) = (Vec::<Plugin>::new(), recipe.limits.with_environment()?);
    for source in &recipe.plugins {
        let plugin = registry::open(source, &limits)?.configure(&recipe.options)?;
        registry::pin(&plugin)?;
        plugins.retain(|earlier| earlier.name() != plugin.name());
        plugins.push(plugin);
    }
    let names: Vec<&str> = plugins.iter().map(Plugin::name).collect();
    // A built-in's options may wait in a shared recipe for the run that adds it.
    if let Some(name) =
        recipe.options.keys().find(|name| !names.contains(&name.as_str()) && !built_ins().any(|known| known == *name))
    {
        let hint = format!("the plugins are: {}", names.join(", "));
        return Err(bad_input(format!("cannot use options.{name}"), "no plugin has that name", hint));
    }
    let plugins = Plugins(plugins);
    plugins.last(Interface::Identifiers, "atomic")?;
    plugins.last(Interface::Queries, "extracts")?;
    if recipe.pairs.queries > 0 {
        plugins.last(Interface::Negatives, "hard-negatives")?;
    }
    Ok(plugins)
}

/// The queries of `qrels/train.tsv`, but for any that is a test query too. A judged document's
/// positive is its unit with the best BM25 score.
fn labelled_queries(collection: &Path, view: &View) -> Result<Vec<SyntheticQuery>> {
    if !collection.join("qrels/train.tsv").is_file() {
        return Ok(Vec::new());
    }
    let judged = |split| judged_queries(collection, split, |_| true);
    let tested = if TestSet::is_in(collection) { judged("test")? } else { Vec::new() };
    let tested: HashSet<String> = tested.into_iter().map(|(query, _)| query.text).collect();
    let documents: HashMap<_, _> = view.corpus.documents().map(|document| (document.id(), document)).collect();
    let mut labelled = Vec::new();
    for (query, judgements) in judged("train")?.into_iter().filter(|(query, _)| !tested.contains(&query.text)) {
        let positive = |id: &String| {
            let units = Vec::from_iter(documents.get(id.as_str())?.units());
            let scores = view.lexicon.scores_of(&query.text, &units);
            Some(best(units.into_iter().zip(scores), 1).first()?.0)
        };
        let positives: Vec<usize> = judgements.keys().filter_map(positive).collect();
        if !positives.is_empty() {
            labelled.push(SyntheticQuery {
                text: query.text,
                kind: "labelled".into(),
                positives,
                plugin: String::new(),
            });
        }
    }
    Ok(labelled)
}
