//! Text to tokens, with no padding and no length limit but the caller's.

use std::path::Path;

use anyhow::{Error, Result};

use crate::files::unreadable;

pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Opens the tokenizer of a model with `vocab_size` embeddings.
    pub fn open(path: &Path, vocab_size: usize) -> Result<Self> {
        let hint = "use the tokenizer.json that was published with the model";
        let mut tokenizer = tokenizers::Tokenizer::from_file(path).map_err(|cause| unreadable(path, cause, hint))?;
        if tokenizer.get_vocab_size(true) > vocab_size {
            return Err(unreadable(path, format!("it has more tokens than the model's {vocab_size}"), hint));
        }
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::msg)?;
        // "[SEP]" in a user's text is text.
        tokenizer.set_encode_special_tokens(true);
        Ok(Self(tokenizer))
    }

    /// Each text between the model's special tokens, cut to `limit` tokens in all.
    pub fn encode(&self, texts: Vec<String>, limit: usize) -> Result<Vec<Vec<u32>>> {
        // No need to read a whole book to keep its first page.
        const MOST_BYTES_A_TOKEN: usize = 32;
        let cut = |encoding: tokenizers::Encoding| {
            let mut tokens = encoding.get_ids().to_vec();
            let closing = encoding.get_special_tokens_mask().iter().rev().take_while(|&&special| special == 1).count();
            if tokens.len() > limit {
                tokens.drain(limit.saturating_sub(closing)..tokens.len() - closing);
            }
            tokens
        };
        let mut encoded = Vec::with_capacity(texts.len());
        // An encoding is far larger than its tokens, so only a few are held at a time.
        for texts in texts.chunks(1024) {
            let texts =
                texts.iter().map(|text| &text[..text.floor_char_boundary(limit * MOST_BYTES_A_TOKEN)]).collect();
            encoded.extend(self.0.encode_batch_fast::<&str>(texts, true).map_err(Error::msg)?.into_iter().map(cut));
        }
        Ok(encoded)
    }

    /// The text's tokens alone, to be joined to others.
    pub fn encode_piece(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, false).map_err(Error::msg)?.get_ids().to_vec())
    }
}
