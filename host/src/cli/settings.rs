//! The flags that make up a recipe.

mod input;

use std::path::Path;

use anyhow::Result;
use clap::Args;

pub use input::InputFlags;

use crate::recipe::Layer;

const PROJECT_FILE: &str = "gr.toml";

#[derive(Args)]
pub struct Settings {
    /// A JSONL, JSON, CSV, TSV or Parquet file, or a folder of documents [default: `corpus` in ./gr.toml]
    corpus: Option<String>,
    /// Add a plugin: a built-in's name or a .wasm file
    #[arg(long, value_name = "PLUGIN")]
    plugin: Vec<String>,
    /// Take a plugin away from the recipe
    #[arg(long, value_name = "PLUGIN")]
    without: Vec<String>,
    /// default, paper, paper-atomic or a TOML file
    #[arg(long, value_name = "NAME|FILE")]
    recipe: Option<String>,
    /// The model to train: a Hugging Face id or a folder
    #[arg(long)]
    model: Option<String>,
    /// The model that answers plugins' prompts: an id, a folder or an OpenAI-compatible URL
    #[arg(long, env = "GR_WRITER", hide_env_values = true)]
    writer: Option<String>,
    /// How much synthetic data to write [default: standard]
    #[arg(long, value_parser = ["quick", "standard", "thorough"])]
    effort: Option<String>,
    /// Change any setting, such as search.guide=0.2
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// auto, cpu, cuda or cuda:N [default: auto]
    #[arg(long)]
    device: Option<String>,
    /// The same inputs, seed and machine give the same retriever [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The folder to write [default: retriever]
    #[arg(long, value_name = "DIR")]
    out: Option<String>,
    /// Train on this many documents, chosen at random
    #[arg(long, value_name = "N")]
    sample: Option<u32>,
    #[command(flatten)]
    input: InputFlags,
}

impl Settings {
    /// The recipe, then `gr.toml`, then the flags.
    pub fn layers(&self) -> Result<Vec<Layer>> {
        let project = Path::new(PROJECT_FILE);
        let mut project = project.is_file().then(|| Layer::file(project)).transpose()?;
        let named_by_project = project.as_mut().map(Layer::take_recipe).transpose()?.flatten();
        let mut layers = Layer::recipe(self.recipe.as_deref().or(named_by_project.as_deref()).unwrap_or("default"))?;
        layers.extend(project);

        let texts = [
            ("corpus", &self.corpus),
            ("model", &self.model),
            ("writer", &self.writer),
            ("effort", &self.effort),
            ("device", &self.device),
            ("out", &self.out),
        ];
        let given = texts
            .into_iter()
            .filter_map(|(key, text)| Some((key, text.as_deref().filter(|text| !text.is_empty())?.into())));
        let numbers = [("seed", self.seed), ("sample", self.sample)]
            .into_iter()
            .filter_map(|(key, number)| Some((key, number?.into())));
        let lists = [("without", self.without.clone().into()), ("plugins", self.plugin.clone().into())];
        layers.extend(
            given
                .chain(numbers)
                .chain(lists)
                .map(|(key, value): (_, toml::Value)| Layer::of(format!("--{key}"), key, value)),
        );
        layers.extend(self.input.layers());
        for assignment in &self.set {
            layers.push(Layer::assignment(assignment)?);
        }
        Ok(layers)
    }
}
