//! With what settings does a run go?

mod layers;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use layers::Layer;

use crate::corpus::Input;
use crate::model::ModelSettings;
use crate::plugin::Limits;
use crate::retriever::SearchSettings;
use crate::train::{Rpo, Schedule};
use crate::writer::WriterSettings;

/// Every setting of a run. `docs/settings.md` describes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub corpus: Option<PathBuf>,
    #[serde(default)]
    pub input: Input,
    pub out: PathBuf,
    pub plugins: Vec<String>,
    pub effort: Effort,
    pub seed: u64,
    pub device: String,
    pub sample: Option<usize>,
    /// From this many units on, a run publishes an untrained retriever before it trains one.
    pub preview_units: usize,
    pub units: Units,
    pub model: ModelSettings,
    #[serde(default)]
    pub writer: WriterSettings,
    /// Writes identifiers and attributes, where `writer` should not.
    pub identifier_writer: Option<WriterSettings>,
    pub examples: Examples,
    pub supervised: Schedule,
    pub pairs: Pairs,
    pub rpo: Rpo,
    pub preference: Schedule,
    pub search: SearchSettings,
    #[serde(default)]
    pub limits: Limits,
    /// Each plugin's own settings, under its name.
    #[serde(default)]
    pub options: toml::Table,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effort {
    Quick,
    Standard,
    Thorough,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Units {
    pub kind: UnitKind,
    pub chunk_words: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnitKind {
    Chunk,
    Document,
}

/// What stage 1 trains on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Examples {
    pub queries: u32,
    pub without_kinds: Vec<String>,
    pub labelled: bool,
    pub context2id: Context2Id,
    pub contexts_per_query: f32,
    pub input_loss: bool,
    /// Whether stage 1 trains a dense retriever in place of identifiers, for comparison.
    pub contrastive: bool,
}

/// How passages join the queries as inputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Context2Id {
    Off,
    /// Each once.
    Concatenate,
    /// Repeated, until there are `contexts_per_query` for each query.
    Interleave,
}

/// What stage 2 trains on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pairs {
    pub queries: u32,
    pub retrieve: usize,
    /// The most atomic identifiers that a query is ranked against.
    pub among: usize,
    pub negatives: u32,
}

impl Effort {
    /// How many queries to ask for, where standard effort asks for `count`.
    pub fn scale(self, count: u32) -> u32 {
        match self {
            Self::Quick => count.div_ceil(4),
            Self::Standard => count,
            Self::Thorough => count.saturating_mul(8),
        }
    }
}

impl Units {
    pub fn words(&self) -> Option<usize> {
        (self.kind == UnitKind::Chunk).then_some(self.chunk_words)
    }
}

impl Recipe {
    pub fn identifier_writer(&self) -> &WriterSettings {
        self.identifier_writer.as_ref().unwrap_or(&self.writer)
    }

    fn check(&self) -> Result<()> {
        let within = |name: &str, value: f64, least: f64, most: f64| {
            ensure!((least..=most).contains(&value), "{name} is {value}, but must be from {least} to {most}");
            Ok(())
        };
        let Self { model, examples, pairs, search, .. } = self;
        let counts = [
            ("sample", self.sample.unwrap_or(1), 1, u32::MAX as usize),
            ("units.chunk_words", self.units.chunk_words, 1, 1_000_000),
            ("model.query_tokens", model.query_tokens, 16, 1_000_000),
            ("model.passage_tokens", model.passage_tokens, 16, 1_000_000),
            ("model.identifier_tokens", model.identifier_tokens, 1, 1000),
            ("model.tokens_at_once", model.tokens_at_once.unwrap_or(16), 16, 1_000_000),
            ("model.lora.rank", model.lora.map_or(1, |lora| lora.rank), 1, 4096),
            ("examples.queries", examples.queries as usize, 0, 10_000),
            ("pairs.queries", pairs.queries as usize, 0, 10_000),
            ("pairs.retrieve", pairs.retrieve, 1, 10_000),
            ("pairs.among", pairs.among, 2, u32::MAX as usize),
            ("pairs.negatives", pairs.negatives as usize, 1, 10_000),
            ("search.beam", search.beam, 1, 10_000),
        ];
        for (name, value, least, most) in counts {
            within(name, value as f64, least as f64, most as f64)?;
        }
        let weights = [
            ("model.scale", model.scale),
            ("examples.contexts_per_query", examples.contexts_per_query),
            ("rpo.beta", self.rpo.beta),
            ("rpo.alpha", self.rpo.alpha),
            ("search.guide", search.guide),
            ("search.wording", search.wording),
            ("search.untrained", search.untrained),
            ("search.tokens", search.tokens),
            ("search.opening", search.opening),
            ("search.constraint", search.constraint),
        ];
        for (name, value) in weights {
            within(name, value.into(), 0.0, 1000.0)?;
        }
        for (stage, schedule) in [("supervised", &self.supervised), ("preference", &self.preference)] {
            let fields = [
                ("epochs", schedule.epochs as f32, 1.0, 1e4),
                ("batch", schedule.batch as f32, 1.0, 1e6),
                ("learning_rate", schedule.learning_rate, 0.0, 1.0),
                ("row_learning_rate", schedule.row_learning_rate, 0.0, 1.0),
                ("warmup", schedule.warmup, 0.0, 1.0),
                ("weight_decay", schedule.weight_decay, 0.0, 1.0),
                ("softmax_rows", schedule.softmax_rows as f32, 1.0, 1e10),
                ("clip", schedule.clip, 1e-6, 1e9),
            ];
            for (name, value, least, most) in fields {
                within(&format!("{stage}.{name}"), value.into(), least, most)?;
            }
        }
        Ok(())
    }
}
