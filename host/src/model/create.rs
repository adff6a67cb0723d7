//! Turns a published model into an untrained retriever for one corpus.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};
use rand::Rng;

use super::embed::{Pass, embed_all, to_length_1};
use super::identifiers::tokenise;
use super::load;
use super::tokens::TokenWriter;
use super::{Atomic, CONFIG, ModelSettings, RowStart, SPEC, Spec, TOKENIZER, Template, Weights};
use crate::corpus::Corpus;
use crate::error::bad_input;
use crate::files::write_json;
use crate::nn::{Backend, Checkpoint, Config, Family, ModelFiles, Parameter, Precision, Transformer};
use crate::{ranks, seed};

/// A published model, checked but with its weights not yet fetched.
pub struct Pretrained {
    pub config: Config,
    pub template: Template,
    name: String,
    files: ModelFiles,
}

impl Pretrained {
    pub fn open(settings: &ModelSettings) -> Result<Self> {
        let files = ModelFiles::new(&settings.name)?;
        let config = Config::read(&files.get(CONFIG)?)?;
        let template = Template::new(Spec::new(settings, &files, &config)?, &files.get(TOKENIZER)?, &config)?;
        Ok(Self { config, template, name: settings.name.clone(), files })
    }

    /// Every file that the model is made from, fetched if need be.
    pub fn fetch(&self) -> Result<Vec<PathBuf>> {
        let weights = self.files.weights()?;
        Checkpoint::open(&weights, &Device::Cpu, Precision::F32)?;
        Ok([vec![self.files.get(CONFIG)?, self.files.get(TOKENIZER)?], weights].concat())
    }

    pub fn generates_text(&self) -> bool {
        self.config.family == Family::Llama && !self.config.end_tokens.is_empty()
    }

    /// Refuses `what` unless the model generates text.
    pub fn require_decoder(&self, what: &str) -> Result<()> {
        if self.generates_text() {
            return Ok(());
        }
        let hint = "use a Llama or Mistral model, such as --model HuggingFaceTB/SmolLM2-135M-Instruct";
        Err(bad_input(format!("cannot use {what} with {}", self.name), "the model does not generate text", hint))
    }
}

/// Writes the untrained model into `folder`. Without `identifiers`, each unit gets an atomic one.
pub fn create(
    pretrained: &Pretrained,
    corpus: &Corpus,
    identifiers: Option<&[Vec<String>]>,
    backend: &Backend,
    seed: u64,
    folder: &Path,
) -> Result<()> {
    let Pretrained { config, template, files, .. } = pretrained;
    identifiers.map_or(Ok(()), |_| pretrained.require_decoder("text identifiers"))?;
    let checkpoint = Checkpoint::open(&files.weights()?, &backend.device, template.spec.precision_on(backend))?;
    let mut transformer = load(config.clone(), &checkpoint, &template.spec, backend, seed)?;
    let embed = || first_rows(&transformer, template, corpus, 0..corpus.unit_count(), seed, tokens(template, folder)?);
    let rows = identifiers.is_none().then(embed).transpose()?;
    let rows = rows.map(|rows| Parameter::new(Atomic::ROWS, rows));
    ranks::lead(|| {
        if let Some(texts) = identifiers {
            tokenise(Vec::new(), 0, texts, template, config)?.save(folder)?;
        }
        for file in [CONFIG, TOKENIZER] {
            let to = folder.join(file);
            std::fs::write(&to, std::fs::read(files.get(file)?)?)
                .with_context(|| format!("cannot write {}", to.display()))?;
        }
        write_json(&folder.join(SPEC), &template.spec)?;
        Weights::save(transformer.parameters(), rows.as_ref(), folder)
    })
}

/// A writer for the units' token states, if the model keeps them.
pub(super) fn tokens<'a>(template: &Template, folder: &'a Path) -> Result<Option<TokenWriter<'a>>> {
    template.spec.token_states.then(|| TokenWriter::create(folder)).transpose()
}

/// A row of length 1 for each of `units`. Their token states end the file of `tokens`.
pub(super) fn first_rows(
    transformer: &Transformer,
    template: &Template,
    corpus: &Corpus,
    units: Range<usize>,
    seed: u64,
    mut tokens: Option<TokenWriter>,
) -> Result<Tensor> {
    let (count, width) = (units.len(), transformer.config.hidden_size);
    match template.spec.rows {
        RowStart::Random => {
            let mut random = seed::generator(seed, "rows", 0);
            let values = (0..count * width).map(|_| random.random_range(-1f32..1.0)).collect();
            to_length_1(&Tensor::from_vec(values, (count, width), &transformer.backend.device)?)
        }
        RowStart::Embedding => {
            let inputs = |piece: Range<usize>| template.passages(piece.map(|at| corpus.context(units.start + at)));
            let keep = |pass: Pass| tokens.as_mut().map_or(Ok(()), |tokens| tokens.add(&pass));
            let rows = embed_all(transformer, template.spec.pooling, "embed units", count, inputs, keep)?;
            tokens.map_or(Ok(()), TokenWriter::finish).map(|()| rows)
        }
    }
}
