//! How a query or a passage becomes the model's input.

use std::path::Path;

use anyhow::Result;

use super::{CONFIG, SPEC, Spec, TOKENIZER};
use crate::files::read_json;
use crate::nn::{Config, Tokenizer};

pub struct Template {
    pub spec: Spec,
    pub(super) tokenizer: Tokenizer,
    /// Tokenised apart, so that it is the same whatever the text ends with.
    suffix: Vec<u32>,
}

impl Template {
    pub(super) fn new(spec: Spec, tokenizer: &Path, config: &Config) -> Result<Self> {
        let tokenizer = Tokenizer::open(tokenizer, config.vocab_size)?;
        Ok(Self { suffix: tokenizer.encode_piece(&spec.suffix)?, tokenizer, spec })
    }

    pub fn open(untrained: &Path) -> Result<Self> {
        Self::new(
            read_json(&untrained.join(SPEC))?,
            &untrained.join(TOKENIZER),
            &Config::read(&untrained.join(CONFIG))?,
        )
    }

    pub fn queries(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Vec<u32>>> {
        self.inputs(&self.spec.query_prefix, texts, self.spec.query_tokens)
    }

    pub fn passages(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Vec<u32>>> {
        self.inputs(&self.spec.passage_prefix, texts, self.spec.passage_tokens)
    }

    fn inputs(
        &self,
        prefix: &str,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        limit: usize,
    ) -> Result<Vec<Vec<u32>>> {
        let texts = texts.into_iter().map(|text| format!("{prefix}{}", text.as_ref())).collect();
        let mut inputs = self.tokenizer.encode(texts, limit.saturating_sub(self.suffix.len()))?;
        for input in &mut inputs {
            input.extend(&self.suffix);
            // A tokenizer with no special tokens gives nothing for an empty text, and a model needs a token.
            if input.is_empty() {
                input.push(0);
            }
        }
        Ok(inputs)
    }
}
