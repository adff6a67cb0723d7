//! The settings and plugins that a retriever was made with, as far as its folder may be trusted.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::bad_input;
use crate::nn::Backend;
use crate::pipeline::REPLIES;
use crate::plugin::{Plugins, Writer};
use crate::recipe::{Layer, Recipe};
use crate::retriever::Manifest;
use crate::terminal::note;
use crate::writer::StoredWriter;

/// The settings that the folder gives. None of them can name a path, a model or a server.
const KEPT: [&str; 8] =
    ["input", "effort", "seed", "units", "examples", "supervised", "model.tokens_at_once", "model.checkpointing"];

pub struct Strategies {
    pub recipe: Recipe,
    pub plugins: Plugins,
    writer: Option<StoredWriter>,
}

impl Strategies {
    pub fn open(
        folder: &Path,
        manifest: &Manifest,
        input: Vec<Layer>,
        writer: Option<&str>,
        settings: &[String],
        backend: &Backend,
    ) -> Result<Self> {
        let origin = format!("the settings in {}", folder.display());
        let mut made_with = Recipe::deserialize(&manifest.recipe)
            .map_err(|cause| bad_input(format!("cannot use {origin}"), cause, "train the retriever again"))?;
        // The run's table of metadata is a path.
        made_with.input.metadata = None;
        let all = toml::Value::try_from(&made_with)?;
        let kept = |key: &str| {
            Some(Layer::of(&origin, key, key.split('.').try_fold(&all, |table, name| table.get(name))?.clone()))
        };
        let mut layers: Vec<Layer> = KEPT.into_iter().filter_map(kept).chain(input).collect();
        for assignment in settings {
            layers.push(allowed(assignment)?);
        }
        let mut recipe = Recipe::from_layers(&layers)?;
        // A field that the run left out stays out, whatever else this update leaves out.
        recipe.input.ignore.append(&mut made_with.input.ignore);
        recipe.input.ignore.dedup();

        if made_with.writer.name.or(made_with.identifier_writer.and_then(|writer| writer.name)).is_some() {
            recipe.writer.name = writer.map(String::from);
        } else if writer.is_some() {
            note("The retriever was made without a writer, so none is used.");
        }
        let plugins = manifest.load_plugins(folder, &manifest.strategies)?;
        if let Some(plugin) = plugins.0.iter().find(|plugin| plugin.needs_writer() && recipe.writer.name.is_none()) {
            return Err(bad_input(
                format!("cannot add to {}", folder.display()),
                format!("its plugin {} needs a writer, and a retriever's folder may not choose one", plugin.name()),
                "give one with --writer URL or MODEL, or set GR_WRITER",
            ));
        }
        let writer = StoredWriter::open(&recipe.writer, backend, &folder.join(REPLIES))?;
        Ok(Self { recipe, plugins, writer })
    }

    pub fn writer(&self) -> Option<&dyn Writer> {
        self.writer.as_ref().map(|writer| writer as _)
    }

    /// What an update's result depends on, beyond the retriever and the documents.
    pub fn inputs(&self) -> impl Serialize {
        let Recipe { effort, seed, units, examples, supervised, model, .. } = &self.recipe;
        (
            effort,
            seed,
            units,
            examples,
            supervised,
            model.tokens_at_once,
            self.writer.as_ref().map(StoredWriter::identity),
        )
    }
}

fn allowed(assignment: &str) -> Result<Layer> {
    let layer = Layer::assignment(assignment)?;
    let key = assignment.split('=').next().unwrap_or_default().trim();
    let is_under = |table: &str| key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    if KEPT.into_iter().any(is_under) || key.starts_with("writer.") && !is_under("writer.name") {
        return Ok(layer);
    }
    let hint = format!("set one of {}, or a writer's setting other than its name", KEPT.join(", "));
    Err(bad_input(format!("cannot use --set {assignment}"), "only `gr run` can change it", hint))
}
