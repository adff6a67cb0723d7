//! What a run will cost in time, memory and disk, worked out before it starts.

use std::time::{Duration, Instant};

use anyhow::Result;
use candle_core::{DType, Tensor};
use serde::{Deserialize, Serialize};

use super::examples::context_count;
use crate::corpus::{Corpus, sentences};
use crate::error::bad_input;
use crate::model::{Pretrained, RowStart, Softmax, bytes_a_token};
use crate::nn::{Backend, Config, Lora, Parameter, Precision};
use crate::plugin::{Identifiers, Plugins, Stage, View};
use crate::ranks;
use crate::recipe::Recipe;
use crate::terminal::gigabytes;
use crate::train::Schedule;

pub struct Estimate {
    pub atomic: bool,
    pub queries: usize,
    /// Without the writer's.
    pub time: Duration,
    /// The part of it that goes to embedding the units.
    pub embedding: Duration,
    /// For each rank.
    pub memory: f64,
    pub disk: f64,
    /// Bytes on disk during training: each rank's examples, and a new checkpoint beside the last.
    pub scratch: f64,
    pub tokens_at_once: usize,
    pub checkpointing: bool,
    /// Why the run cannot fit in memory, and what would.
    misfit: Option<(String, String)>,
}

/// The choices that decide how much memory training takes.
#[derive(Clone, Copy)]
struct Footprint<'a> {
    config: &'a Config,
    on_cpu: bool,
    /// Atomic identifiers.
    rows: usize,
    /// Those of them that a step's softmax is over.
    rows_in_play: usize,
    ranks: usize,
    /// Logits for each token.
    logits: usize,
    precision: Precision,
    lora: Option<Lora>,
    checkpointing: bool,
    tokens_at_once: usize,
}

/// A setting, and what it does to a footprint.
type Saving<T> = (&'static str, fn(&mut T));

/// The size of the synthetic data, from a rehearsal on a few units.
#[derive(Serialize, Deserialize)]
struct Workload {
    queries: f64,
    query_tokens: f64,
    passage_tokens: f64,
    /// 0 for atomic identifiers.
    identifier_tokens: f64,
}

impl Estimate {
    pub fn new(
        recipe: &Recipe,
        view: &View,
        plugins: &Plugins,
        pretrained: &Pretrained,
        backend: &Backend,
    ) -> Result<Self> {
        let (config, units) = (&pretrained.config, view.corpus.unit_count());
        let work = ranks::lead(|| Workload::rehearse(recipe, view, plugins, pretrained))?;
        let atomic = work.identifier_tokens == 0.0;
        let over_vocabulary = recipe.examples.input_loss || !atomic && recipe.model.softmax == Softmax::Vocabulary;
        let rows = if atomic { units } else { 0 };
        let in_play = |schedule: &Schedule, each: usize| rows.min(schedule.softmax_rows + each * schedule.batch);
        let rows_in_play =
            in_play(&recipe.supervised, 1).max(in_play(&recipe.preference, 1 + recipe.pairs.negatives as usize));
        let mut footprint = Footprint {
            config,
            on_cpu: backend.device.is_cpu(),
            rows,
            rows_in_play,
            ranks: ranks::count(),
            logits: if over_vocabulary { config.vocab_size } else { rows_in_play / 8 },
            precision: pretrained.template.spec.precision_on(backend),
            lora: recipe.model.lora,
            checkpointing: false,
            tokens_at_once: recipe.model.tokens_at_once.unwrap_or(backend.tokens_at_once()),
        };
        // The ranks on a machine share its memory, but not a GPU.
        let free =
            backend.free_memory()? as f64 / if footprint.on_cpu { ranks::seat().local_count as f64 } else { 1.0 };
        footprint.checkpointing = recipe.model.checkpointing.unwrap_or(footprint.bytes() > 0.9 * free);

        let hard = units as f64 * f64::from(recipe.effort.scale(recipe.pairs.queries));
        let contexts = context_count(recipe, work.queries as usize, units) as f64;
        let stage_1 = work.queries * (work.query_tokens + work.identifier_tokens)
            + contexts * (work.passage_tokens + work.identifier_tokens);
        let stage_2 = hard * (work.query_tokens + work.identifier_tokens * recipe.pairs.retrieve as f64);
        let embedded =
            if atomic && recipe.model.rows == RowStart::Embedding { units as f64 * work.passage_tokens } else { 0.0 };
        // In forward passes. Training costs three, and about half of the hard queries are trained on.
        let training = 3.0 + f64::from(footprint.checkpointing) - f64::from(footprint.lora.is_some());
        let passes = training * stage_1 * recipe.supervised.epochs as f64 + (1.5 + training / 2.0) * stage_2;
        let operations = 2.0 * passes * (config.layer_weights() + footprint.logits * config.hidden_size) as f64;

        let rate = ranks::count() as f64 * operations_a_second(backend)?;
        let (embedding, computing) = (2.0 * 1.2 * embedded * config.layer_weights() as f64 / rate, operations / rate);
        let steps =
            recipe.supervised.steps((work.queries + contexts) as usize) + recipe.preference.steps(hard as usize / 2);
        let exchanging = steps as f64 * footprint.gradient_bytes() * seconds_to_exchange_a_byte(backend)?;

        // Queries and examples stay on disk, and leave only their places in memory.
        let text = view.corpus.text_bytes() as f64;
        let (data, queries) = (4.0 * text + 24.0 * work.queries, 200.0 * (work.queries + 2.0 * hard));
        let states = if pretrained.template.spec.token_states {
            embedded * bytes_a_token(config.hidden_size) as f64
        } else {
            0.0
        };
        let examples = 6.0 * stage_1 * ranks::count() as f64;
        Ok(Self {
            atomic,
            queries: work.queries as usize,
            time: Duration::from_secs_f64(embedding + computing + exchanging),
            embedding: Duration::from_secs_f64(embedding),
            memory: footprint.bytes() + if footprint.on_cpu { data } else { 0.0 },
            disk: footprint.weight_bytes() + 2.0 * footprint.trained_bytes() + 2.0 * text + queries + states,
            // A checkpoint holds the trained weights and their two moments.
            scratch: 2.0 * 3.0 * footprint.trained_bytes() + examples,
            tokens_at_once: footprint.tokens_at_once,
            checkpointing: footprint.checkpointing,
            misfit: (footprint.bytes() > free).then(|| {
                let cause = format!(
                    "it needs about {}, and {} is free on {backend}",
                    gigabytes(footprint.bytes()),
                    gigabytes(free)
                );
                (cause, footprint.what_fits(free))
            }),
        })
    }

    pub fn check_fit(&self) -> Result<()> {
        self.misfit.as_ref().map_or(Ok(()), |(cause, hint)| Err(bad_input("cannot fit the run in memory", cause, hint)))
    }
}

impl Workload {
    fn rehearse(recipe: &Recipe, view: &View, plugins: &Plugins, pretrained: &Pretrained) -> Result<Self> {
        // What a writer's question and a list of keywords come to, since no prompt is sent yet.
        const WRITTEN_TOKENS: f64 = 22.0;
        let (corpus, template) = (&view.corpus, &pretrained.template);
        let sample: Vec<usize> = (0..corpus.unit_count()).step_by(corpus.unit_count().div_ceil(48)).collect();
        let mean_length = |inputs: Vec<Vec<u32>>| inputs.concat().len() as f64 / inputs.len().max(1) as f64;
        let count = recipe.effort.scale(recipe.examples.queries);
        // A plugin may need the writer, or attributes that are not there yet. Its real run reports any other fault.
        let (queries, query_tokens) = match plugins.queries(view, &sample, Stage::Supervised, count, recipe.seed, None)
        {
            Ok(queries) if recipe.writer.name.is_none() => {
                (queries.len(), mean_length(template.queries(queries.iter().map(|query| &query.text))?))
            }
            _ => (
                sample.iter().map(|&unit| count as usize * (2 + sentences(corpus.text(unit)).len())).sum(),
                WRITTEN_TOKENS,
            ),
        };
        let (document, spans) = corpus.document(0).to_cut();
        let first = Corpus::from_iter([(document, spans[..1].to_vec())]);
        let identifiers = plugins.identifiers(&View::new(first), recipe.seed, None);
        if let Ok(Identifiers::Text(_)) = identifiers {
            pretrained.require_decoder("text identifiers")?;
        }
        let identifier_tokens = match (identifiers, recipe.model.softmax) {
            (Ok(Identifiers::Atomic), _) => 0.0,
            (_, Softmax::TrieLocal) => 2.0,
            (_, Softmax::Vocabulary) => WRITTEN_TOKENS,
        };
        Ok(Self {
            queries: (queries * corpus.unit_count()) as f64 / sample.len() as f64,
            query_tokens,
            passage_tokens: mean_length(template.passages(sample.iter().map(|&unit| corpus.context(unit)))?),
            identifier_tokens,
        })
    }
}

impl Footprint<'_> {
    fn weight_bytes(&self) -> f64 {
        (self.config.weights() * self.precision.dtype().size_in_bytes() + self.row_bytes()) as f64
    }

    fn row_bytes(&self) -> usize {
        4 * self.rows * self.config.hidden_size
    }

    fn trained_bytes(&self) -> f64 {
        let edges: usize = self.config.matrices().iter().map(|(inputs, outputs)| inputs + outputs).sum();
        self.lora
            .map_or(self.weight_bytes(), |lora| (4 * lora.rank * edges * self.config.layers + self.row_bytes()) as f64)
    }

    fn gradient_bytes(&self) -> f64 {
        self.trained_bytes() - (4 * (self.rows - self.rows_in_play) * self.config.hidden_size) as f64
    }

    fn bytes(&self) -> f64 {
        const PROGRAM: f64 = 0.4e9;
        let (config, width) = (self.config, if self.on_cpu { 4 } else { 2 });
        // A CPU packs f32 weights in bf16 twice, for the two passes; a GPU casts them once.
        let prepared = if self.precision == Precision::F32 { width * config.weights() } else { 0 };
        // The rows in play are copied to be normalised, packed and updated.
        let copies = 4 * 4 * self.rows_in_play * config.hidden_size;
        let layer: usize = config.matrices().iter().map(|(inputs, outputs)| inputs + outputs).sum();
        let kept = config.layers * if self.checkpointing { config.hidden_size } else { layer };
        let activations = self.tokens_at_once * width * (kept + 2 * layer + self.logits);
        let moments = 2.0 * self.trained_bytes() / self.ranks as f64;
        PROGRAM + self.weight_bytes() + self.gradient_bytes() + moments + (prepared + copies + activations) as f64
    }

    /// Makes one saving after another, until the run fits.
    fn what_fits(mut self, free: f64) -> String {
        let savings: [Saving<Self>; 4] = [
            ("model.checkpointing=true", |footprint| footprint.checkpointing = true),
            ("model.precision=bf16", |footprint| {
                footprint.precision = if footprint.on_cpu { Precision::F32 } else { Precision::Bf16 }
            }),
            ("model.tokens_at_once=1024", |footprint| footprint.tokens_at_once = footprint.tokens_at_once.min(1024)),
            ("'model.lora={rank=16,alpha=32}'", |footprint| footprint.lora = Some(Lora { rank: 16, alpha: 32.0 })),
        ];
        let mut flags = Vec::new();
        for (setting, save) in savings {
            let before = self.bytes();
            save(&mut self);
            flags.extend((self.bytes() < before).then(|| format!("--set {setting}")));
            if self.bytes() <= free {
                return format!("with {}, it needs about {}", flags.join(" "), gigabytes(self.bytes()));
            }
        }
        format!(
            "even with LoRA it needs about {}; choose a smaller --model, or a GPU with more memory",
            gigabytes(self.bytes())
        )
    }
}

/// Times a matrix product, and takes the share of that rate that whole steps reach.
fn operations_a_second(backend: &Backend) -> Result<f64> {
    let size = if backend.device.is_cpu() { 768 } else { 4096 };
    let weight = Parameter::new("weight", Tensor::ones((size, size), DType::F32, &backend.device)?);
    let x = weight.value.to_dtype(backend.dtype)?;
    let seconds = fastest(backend, || backend.ops.linear(&x, &weight, None, None).map(drop))?;
    Ok(if backend.device.is_cpu() { 0.65 } else { 0.2 } * 2.0 * (size as f64).powi(3) / seconds)
}

/// Times what a step does between the ranks: it sums a gradient, and sends new weights back.
fn seconds_to_exchange_a_byte(backend: &Backend) -> Result<f64> {
    const NUMBERS: usize = 1 << 20;
    let weights = Tensor::zeros(NUMBERS, DType::F32, &backend.device)?;
    Ok(fastest(backend, || ranks::sum(&weights).and_then(|()| ranks::broadcast(0, &weights)))? / (4 * NUMBERS) as f64)
}

/// In seconds.
fn fastest(backend: &Backend, work: impl Fn() -> candle_core::Result<()>) -> Result<f64> {
    let mut fastest = f64::INFINITY;
    for _ in 0..8 {
        let start = Instant::now();
        work()?;
        backend.device.synchronize()?;
        fastest = fastest.min(start.elapsed().as_secs_f64());
    }
    Ok(fastest)
}
