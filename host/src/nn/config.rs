//! A model's shape, read from its published `config.json`.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::ops::{Activation, Heads};
use crate::error::bad_input;
use crate::files::read_json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// An encoder: layer norm after each block, learned positions, GELU.
    Bert,
    /// A decoder, Mistral too: RMS norm before each block, rotary positions, SwiGLU.
    Llama,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub family: Family,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub layers: usize,
    /// The longest sequence that this code computes as the published model would.
    pub max_tokens: usize,
    /// The tokens that end a text.
    pub end_tokens: Vec<u32>,
    pub(super) heads: Heads,
    pub(super) epsilon: f32,
    pub(super) attention_bias: bool,
    pub(super) mlp_bias: bool,
    pub(super) tied: bool,
    pub(super) type_vocab_size: usize,
    /// Radians a position, for each pair of a head's dimensions. Empty for learned positions.
    pub(super) frequencies: Vec<f64>,
}

#[derive(Deserialize)]
struct Published {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    type_vocab_size: Option<usize>,
    layer_norm_eps: Option<f32>,
    rms_norm_eps: Option<f32>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    tie_word_embeddings: bool,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_json(path)?).map_err(|cause| {
            let hint = "choose a BERT, Llama or Mistral model, such as intfloat/e5-small-v2";
            bad_input(format!("cannot use the model that {} describes", path.display()), cause, hint)
        })
    }

    /// Refuses any field that would make the published model compute something else.
    pub fn parse(json: &Value) -> Result<Self> {
        const LONGEST_ROTARY_TABLE: usize = 8192;
        let family = match json["model_type"].as_str() {
            Some("bert") => Family::Bert,
            Some("llama" | "mistral") => Family::Llama,
            _ => bail!("model_type is {}", json["model_type"]),
        };
        let bert = family == Family::Bert;
        let understood: [(&str, Value); 6] = [
            ("hidden_act", if bert { "gelu" } else { "silu" }.into()),
            ("position_embedding_type", "absolute".into()),
            (if bert { "is_decoder" } else { "rope_interleaved" }, false.into()),
            ("add_cross_attention", false.into()),
            ("partial_rotary_factor", 1.0.into()),
            ("quantization_config", Value::Null),
        ];
        for (field, value) in understood {
            ensure!(json[field].is_null() || json[field] == value, "{field} is {}, not {value}", json[field]);
        }

        let published = Published::deserialize(json)?;
        let queries = published.num_attention_heads;
        let keys = published.num_key_value_heads.unwrap_or(queries);
        let width = published.head_dim.or(published.hidden_size.checked_div(queries)).unwrap_or(0);
        let sizes = [queries, keys, width, published.vocab_size, published.hidden_size, published.intermediate_size];
        ensure!(
            !sizes.contains(&0) && queries % keys == 0 && (bert || width % 2 == 0),
            "its sizes do not fit together"
        );
        // Within its window, sliding attention is full attention.
        let window =
            if bert { usize::MAX } else { published.sliding_window.unwrap_or(usize::MAX).min(LONGEST_ROTARY_TABLE) };
        let end = &json["eos_token_id"];
        Ok(Self {
            family,
            end_tokens: Vec::deserialize(end).unwrap_or_else(|_| u32::deserialize(end).into_iter().collect()),
            vocab_size: published.vocab_size,
            hidden_size: published.hidden_size,
            intermediate_size: published.intermediate_size,
            layers: published.num_hidden_layers,
            max_tokens: published.max_position_embeddings.min(window),
            heads: Heads { queries, keys, width, causal: !bert },
            epsilon: if bert {
                published.layer_norm_eps.unwrap_or(1e-12)
            } else {
                published.rms_norm_eps.unwrap_or(1e-6)
            },
            attention_bias: bert || published.attention_bias,
            mlp_bias: bert || published.mlp_bias,
            tied: bert || published.tie_word_embeddings,
            type_vocab_size: published.type_vocab_size.unwrap_or(2),
            frequencies: if bert { Vec::new() } else { frequencies(json, width)? },
        })
    }

    pub(super) fn activation(&self) -> Activation {
        match self.family {
            Family::Bert => Activation::Gelu,
            Family::Llama => Activation::SwiGlu,
        }
    }

    /// Inputs and outputs of a layer's four matrices: attention in and out, feed-forward up and down.
    pub fn matrices(&self) -> [(usize, usize); 4] {
        let (hidden, inner) = (self.hidden_size, self.intermediate_size);
        [
            (hidden, self.heads.query_width() + 2 * self.heads.key_width()),
            (self.heads.query_width(), hidden),
            (hidden, inner * self.activation().inputs()),
            (inner, hidden),
        ]
    }

    /// The weights that every token is multiplied by.
    pub fn layer_weights(&self) -> usize {
        self.layers * self.matrices().iter().map(|(inputs, outputs)| inputs * outputs).sum::<usize>()
    }

    pub fn weights(&self) -> usize {
        self.layer_weights() + self.vocab_size * self.hidden_size * if self.tied { 1 } else { 2 }
    }
}

fn frequencies(json: &Value, width: usize) -> Result<Vec<f64>> {
    let rope = if json["rope_parameters"].is_object() { &json["rope_parameters"] } else { &json["rope_scaling"] };
    let theta = rope["rope_theta"].as_f64().or(json["rope_theta"].as_f64()).unwrap_or(10_000.0);
    let plain = (0..width / 2).map(|pair| theta.powf(-2.0 * pair as f64 / width as f64));
    match rope["rope_type"].as_str().or(rope["type"].as_str()) {
        None | Some("default") => Ok(plain.collect()),
        Some("llama3") => {
            #[derive(Deserialize)]
            struct Stretch {
                factor: f64,
                low_freq_factor: f64,
                high_freq_factor: f64,
                original_max_position_embeddings: f64,
            }
            let stretch = Stretch::deserialize(rope)?;
            let stretched = |frequency: f64| {
                let turns = stretch.original_max_position_embeddings * frequency / TAU;
                let kept = (turns - stretch.low_freq_factor) / (stretch.high_freq_factor - stretch.low_freq_factor);
                let kept = kept.clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / stretch.factor)
            };
            Ok(plain.map(stretched).collect())
        }
        Some(other) => bail!("its rotary positions are scaled by {other:?}"),
    }
}
