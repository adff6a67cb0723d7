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

    /// An encoder for texts that stand between `before` and `after`. Special tokens count as such
    /// in those two alone.
    pub fn framed(&self, before: &str, after: &str) -> Result<impl Fn(&str) -> Result<Vec<u32>> + '_> {
        let mut trusting = self.0.clone();
        trusting.set_encode_special_tokens(false);
        let added = trusting.get_added_tokens_decoder();
        let is_special = |token: &u32| added.get(token).is_some_and(|token| token.special);
        let encode = |text| trusting.encode(text, false).map_err(Error::msg);
        // Plain text next to the seams is encoded with each text, since a token may span a seam.
        let (head, tail) = (encode(before)?, encode(after)?);
        let (opening, lead) = match head.get_ids().iter().rposition(is_special) {
            Some(last) => (head.get_ids()[..=last].to_vec(), before[head.get_offsets()[last].1..].to_owned()),
            None => (Vec::new(), before.to_owned()),
        };
        let (trail, closing) = match tail.get_ids().iter().position(is_special) {
            Some(first) => (after[..tail.get_offsets()[first].0].to_owned(), tail.get_ids()[first..].to_vec()),
            None => (after.to_owned(), Vec::new()),
        };
        Ok(
            move |text: &str| {
                Ok([&opening[..], &self.encode_piece(&format!("{lead}{text}{trail}"))?, &closing].concat())
            },
        )
    }

    /// The text of the tokens that are not special.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.0.decode(tokens, true).map_err(Error::msg)
    }

    /// The token that is spelled `text`.
    pub fn token(&self, text: &str) -> Option<u32> {
        self.0.token_to_id(text)
    }
}
