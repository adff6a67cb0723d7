//! A T5 model as docT5query: it reads the bare passage, and samples each query on its own.

use std::collections::HashMap;

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::t5::{Config, T5EncoderModel, T5ForConditionalGeneration};
use serde_json::{Value, json};

use super::sample::Sampler;
use super::{Deliver, Source, WriterSettings, local, unusable};
use crate::nn::{Backend, ModelFiles, Tokenizer};
use crate::plugin::{Prompt, Reply};

const PASSAGE_TOKENS: usize = 512;
const QUERY_TOKENS: u32 = 64;
const HINT: &str = "check that its config.json belongs to its weights";

pub struct T5 {
    name: String,
    identity: String,
    config: Config,
    /// What the decoder's output is multiplied by, before the output embeddings.
    output_scale: f64,
    tokenizer: Tokenizer,
    device: Device,
    samples: usize,
    top_k: usize,
}

struct Model {
    encoder: T5EncoderModel,
    decoder: T5ForConditionalGeneration,
}

impl T5 {
    pub fn open(
        name: &str,
        files: &ModelFiles,
        mut json: Value,
        settings: &WriterSettings,
        backend: &Backend,
    ) -> Result<Self> {
        // Older configs leave these out, and candle would fail or pick GELU.
        let defaults = [("feed_forward_proj", json!("relu")), ("pad_token_id", json!(0)), ("eos_token_id", json!(1))];
        for (field, default) in defaults {
            if json[field].is_null() {
                json[field] = default;
            }
        }
        json["is_encoder_decoder"] = true.into();
        let scaled = json["scale_decoder_outputs"].as_bool();
        let config: Config = serde_json::from_value(json).map_err(|cause| unusable(name, cause, HINT))?;
        let scaled = scaled.unwrap_or(config.tie_word_embeddings);
        let WriterSettings { samples, top_k, .. } = *settings;
        Ok(Self {
            name: name.into(),
            identity: format!("the T5 model {} ({samples} samples, top {top_k})", local::version(name, files)?),
            output_scale: if scaled { (config.d_model as f64).sqrt().recip() } else { 1.0 },
            tokenizer: Tokenizer::open(&files.get("tokenizer.json")?, config.vocab_size)?,
            device: backend.device.clone(),
            config,
            samples,
            top_k,
        })
    }

    /// candle 0.11 departs from the published T5 in two ways, and is given weights that undo both.
    fn load(&self, mut weights: HashMap<String, Tensor>) -> candle_core::Result<Model> {
        const POSITIONS: &str = "decoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight";
        let named = |name: &str| {
            weights
                .get(name)
                .ok_or_else(|| candle_core::Error::CannotFindTensor { path: name.into() })?
                .to_dtype(DType::F32)
        };
        // It multiplies a tied model's output by the root of its width, where T5 divides.
        let lm_head = (named("lm_head.weight").or_else(|_| named("shared.weight"))? * self.output_scale)?;
        // It keeps half of the decoder's position buckets for later tokens, which T5 gives to earlier ones.
        let positions = named(POSITIONS)?.repeat((2, 1))?;
        weights.extend([("lm_head.weight".into(), lm_head), (POSITIONS.into(), positions)]);
        let decoder_alone = Config {
            tie_word_embeddings: false,
            relative_attention_num_buckets: 2 * self.config.relative_attention_num_buckets,
            num_layers: 0,
            num_decoder_layers: self.config.num_decoder_layers.or(Some(self.config.num_layers)),
            use_cache: true,
            ..self.config.clone()
        };
        let weights = VarBuilder::from_tensors(weights, DType::F32, &self.device);
        Ok(Model {
            encoder: T5EncoderModel::load(weights.clone(), &Config { use_cache: false, ..self.config.clone() })?,
            decoder: T5ForConditionalGeneration::load(weights, &decoder_alone)?,
        })
    }

    /// Each sample's tokens, which include the end token unless it was cut off.
    fn sample(&self, model: &mut Model, prompt: &Prompt) -> Result<Vec<Vec<u32>>> {
        let count = if Sampler::new(prompt, 0).is_greedy() { 1 } else { self.samples };
        let mut samplers: Vec<_> = (0..count).map(|sample| Sampler::new(prompt, sample)).collect();
        let passage = self.tokenizer.encode(vec![prompt.passage.clone()], PASSAGE_TOKENS)?;
        let encoded = model.encoder.forward(&Tensor::new(passage, &self.device)?)?.repeat((count, 1, 1))?;
        let start = self.config.decoder_start_token_id.unwrap_or(self.config.pad_token_id) as u32;
        let mut queries: Vec<Vec<u32>> = vec![Vec::new(); count];
        model.decoder.clear_kv_cache();
        for _ in 0..prompt.max_tokens.min(QUERY_TOKENS) {
            let last = queries.iter().map(|query| query.last().copied().unwrap_or(start));
            let logits = model.decoder.decode(&Tensor::from_iter(last, &self.device)?.unsqueeze(1)?, &encoded)?;
            for ((query, sampler), logits) in queries.iter_mut().zip(&mut samplers).zip(logits.to_vec2::<f32>()?) {
                if !self.has_ended(query) {
                    query.push(sampler.among_likeliest(&logits, self.top_k)?);
                }
            }
            if queries.iter().all(|query| self.has_ended(query)) {
                break;
            }
        }
        Ok(queries)
    }

    fn has_ended(&self, query: &[u32]) -> bool {
        query.last() == Some(&(self.config.eos_token_id as u32))
    }

    /// The whole queries as a dash list. Where there is none, the reply is one that was cut off.
    fn list(&self, queries: Vec<Vec<u32>>) -> Result<Reply> {
        let (whole, unfinished): (Vec<_>, Vec<_>) = queries.into_iter().partition(|query| self.has_ended(query));
        let cut_off = whole.is_empty();
        let mut items = Vec::new();
        for query in if cut_off { &unfinished[..1] } else { &whole[..] } {
            let text = self.tokenizer.decode(query)?.split_whitespace().collect::<Vec<_>>().join(" ");
            items.extend((!text.is_empty()).then(|| format!("- {text}")));
        }
        Ok(Reply { text: items.join("\n"), cut_off })
    }
}

impl Source for T5 {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn write(&self, prompts: &[&Prompt], deliver: Deliver) -> Result<()> {
        let refuse = |cause| unusable(&self.name, cause, HINT);
        let mut weights = HashMap::new();
        for shard in ModelFiles::new(&self.name)?.weights()? {
            weights.extend(candle_core::safetensors::load(shard, &self.device).map_err(refuse)?);
        }
        let mut model = self.load(weights).map_err(refuse)?;
        for (index, prompt) in prompts.iter().enumerate() {
            deliver(index, Some(self.list(self.sample(&mut model, prompt)?)?))?;
        }
        Ok(())
    }
}
