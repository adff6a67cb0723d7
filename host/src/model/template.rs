//! How a query or a passage becomes the model's input.

use std::ops::Range;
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
    /// The input of an empty query.
    frame: Vec<u32>,
}

impl Template {
    pub(super) fn new(spec: Spec, tokenizer: &Path, config: &Config) -> Result<Self> {
        let tokenizer = Tokenizer::open(tokenizer, config.vocab_size)?;
        let template = Self { suffix: tokenizer.encode_piece(&spec.suffix)?, frame: Vec::new(), tokenizer, spec };
        Ok(Self { frame: template.queries([""])?.concat(), ..template })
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

    /// The tokens of a query's input that are its text's, and no prefix, suffix or special token.
    pub fn own_tokens(&self, input: &[u32]) -> Range<usize> {
        let before = input.iter().zip(&self.frame).take_while(|(a, b)| a == b).count();
        let rest = input[before..].iter().rev().zip(self.frame[before..].iter().rev());
        before..input.len() - rest.take_while(|(a, b)| a == b).count()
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
