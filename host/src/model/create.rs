//! Turns a published model into an untrained retriever for one corpus.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};
use rand::Rng;

use super::atomic::embed;
use super::load;
use super::{
    Atomic, CONFIG, IDENTIFIERS, Identifier, ModelSettings, RowStart, SPEC, Spec, TOKENIZER, Template, WEIGHTS,
};
use crate::corpus::Corpus;
use crate::error::bad_input;
use crate::files::{write_json, write_jsonl};
use crate::nn::{Backend, Checkpoint, Config, Family, ModelFiles, Parameter, Precision, Transformer, save_parameters};
use crate::seed;
use crate::terminal::Progress;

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

    /// Tokenises identifiers. Each ends with the end token, so that none is a prefix of another.
    fn identifiers(&self, texts: &[Vec<String>]) -> Result<Vec<Identifier>> {
        self.require_decoder("text identifiers")?;
        let end = self.config.end_tokens[0];
        let vocabulary = self.config.vocab_size as u32;
        let (mut taken, mut identifiers) = (HashSet::new(), Vec::new());
        let mut spare = (0..vocabulary).rev().cycle().filter(|&token| token != end);
        for (unit, text) in
            texts.iter().enumerate().flat_map(|(unit, texts)| texts.iter().map(move |text| (unit, text)))
        {
            let mut tokens = self.template.tokenizer.encode_piece(text)?;
            tokens.retain(|&token| token != end);
            tokens.truncate(self.template.spec.identifier_tokens);
            // Distinct texts can still give the same tokens, once cut short or normalised.
            while !taken.insert(tokens.clone()) {
                tokens.extend(spare.next());
            }
            tokens.push(end);
            identifiers.push(Identifier { unit, text: text.clone(), tokens });
        }
        Ok(identifiers)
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
    if let Some(texts) = identifiers {
        write_jsonl(&folder.join(IDENTIFIERS), pretrained.identifiers(texts)?)?;
    }
    for file in [CONFIG, TOKENIZER] {
        let to = folder.join(file);
        std::fs::write(&to, std::fs::read(files.get(file)?)?)
            .with_context(|| format!("cannot write {}", to.display()))?;
    }
    write_json(&folder.join(SPEC), &template.spec)?;
    let (mut transformer, _) = load(config.clone(), &files.weights()?, &template.spec, backend, seed)?;
    let rows = identifiers.is_none().then(|| first_rows(&transformer, template, corpus, seed)).transpose()?;
    let rows = rows.map(|rows| Parameter::new(Atomic::ROWS, rows));
    save_parameters(transformer.parameters().map(|parameter| &*parameter).chain(&rows), &folder.join(WEIGHTS))
}

/// A row of length 1 for each unit.
fn first_rows(transformer: &Transformer, template: &Template, corpus: &Corpus, seed: u64) -> Result<Tensor> {
    let (units, width) = (corpus.units.len(), transformer.config.hidden_size);
    let rows = match template.spec.rows {
        RowStart::Random => {
            let mut random = seed::generator(seed, "rows", 0);
            let values = (0..units * width).map(|_| random.random_range(-1f32..1.0)).collect();
            Tensor::from_vec(values, (units, width), &transformer.backend.device)?
        }
        RowStart::Embedding => {
            let inputs = template.passages((0..units).map(|unit| corpus.context(unit)))?;
            let progress = Progress::new("embed units", units);
            embed(transformer, &inputs, template.spec.pooling, |done| progress.advance(done))?
        }
    };
    Ok(rows.broadcast_div(&(rows.sqr()?.sum_keepdim(1)? + 1e-24)?.sqrt()?)?)
}
