//! The model's settings, and what they come to once the model's own files have had their say.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::bad_input;
use crate::files::read_json;
use crate::nn::{Config, Family, Lora, ModelFiles, Pooling, Precision};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub name: String,
    pub query_prefix: Option<String>,
    pub passage_prefix: Option<String>,
    /// The query and passage prefixes of models whose files omit them, by a word of their name.
    pub known_prefixes: BTreeMap<String, [String; 2]>,
    /// What follows a decoder's input, before the identifier.
    pub suffix: String,
    pub query_tokens: usize,
    pub passage_tokens: usize,
    pub identifier_tokens: usize,
    pub pooling: Option<Pooling>,
    pub rows: RowStart,
    /// Whether to keep the hidden state of each unit's every token, where an encoder embeds the units.
    pub token_states: bool,
    pub scale: f32,
    pub softmax: Softmax,
    pub precision: Precision,
    pub lora: Option<Lora>,
    pub checkpointing: Option<bool>,
    pub tokens_at_once: Option<usize>,
}

/// What an atomic identifier's row is before training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowStart {
    Embedding,
    Random,
}

/// What a text identifier's next token is normalised over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Softmax {
    Vocabulary,
    /// The trie's children alone. An identifier then ends where it becomes unique.
    TrieLocal,
}

/// All that a saved model needs to be run as it was trained.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub query_prefix: String,
    pub passage_prefix: String,
    pub suffix: String,
    pub query_tokens: usize,
    pub passage_tokens: usize,
    pub identifier_tokens: usize,
    pub pooling: Pooling,
    pub rows: RowStart,
    pub token_states: bool,
    pub scale: f32,
    pub softmax: Softmax,
    pub precision: Precision,
    pub lora: Option<Lora>,
}

impl Spec {
    pub(super) fn new(settings: &ModelSettings, files: &ModelFiles, config: &Config) -> Result<Self> {
        let decoder = config.family == Family::Llama;
        let published = |file: &str| files.find(file)?.map_or(Ok(Value::Null), |path| read_json(&path));
        let prompts = &published("config_sentence_transformers.json")?["prompts"];
        let name = settings.name.to_lowercase();
        let known = name.split(|c: char| !c.is_alphanumeric()).find_map(|word| settings.known_prefixes.get(word));
        let prefix = |set: &Option<String>, keys: &[&str], known: Option<&String>| {
            let published = keys.iter().find_map(|key| prompts[key].as_str().filter(|prompt| !prompt.is_empty()));
            set.as_deref().or(published).or(known.map(String::as_str)).unwrap_or_default().to_string()
        };
        let pooling =
            match settings.pooling {
                Some(pooling) => pooling,
                None => published_pooling(&settings.name, &published("1_Pooling/config.json")?)?
                    .unwrap_or(if decoder { Pooling::Last } else { Pooling::Mean }),
            };
        // A decoder's window also has to hold the identifier.
        let identifier_tokens = settings.identifier_tokens.min(config.max_tokens / 4);
        let room = config.max_tokens - if decoder { 2 * identifier_tokens } else { 0 };
        Ok(Self {
            query_prefix: prefix(&settings.query_prefix, &["query"], known.map(|known| &known[0])),
            passage_prefix: prefix(&settings.passage_prefix, &["passage", "document"], known.map(|known| &known[1])),
            suffix: if decoder { settings.suffix.clone() } else { String::new() },
            query_tokens: settings.query_tokens.min(room),
            passage_tokens: settings.passage_tokens.min(room),
            identifier_tokens,
            pooling,
            rows: settings.rows,
            token_states: settings.token_states && !decoder && settings.rows == RowStart::Embedding,
            scale: settings.scale,
            softmax: settings.softmax,
            precision: settings.precision,
            lora: settings.lora,
        })
    }
}

/// Reads sentence-transformers' pooling file, in either of its forms.
fn published_pooling(model: &str, file: &Value) -> Result<Option<Pooling>> {
    let Some(fields) = file.as_object() else { return Ok(None) };
    let flags =
        fields.iter().filter(|(_, on)| **on == true).filter_map(|(field, _)| field.strip_prefix("pooling_mode_"));
    match flags.chain(file["pooling_mode"].as_str()).collect::<Vec<_>>()[..] {
        ["mean_tokens" | "mean"] => Ok(Some(Pooling::Mean)),
        ["cls_token" | "cls"] => Ok(Some(Pooling::First)),
        ["lasttoken"] => Ok(Some(Pooling::Last)),
        ref modes => {
            let hint = "choose one with --set model.pooling=mean, first or last";
            Err(bad_input(format!("cannot use the model {model}"), format!("it pools by {modes:?}"), hint))
        }
    }
}
