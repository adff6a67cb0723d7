//! Turns identifiers' texts into tokens.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::{Identifier, Template, Trie};
use crate::nn::Config;

/// The trie of `identifiers`, and of those of each unit from `first_unit` on. Each ends with the end
/// token, so that none is a prefix of another.
pub fn tokenise(
    mut identifiers: Vec<Identifier>,
    first_unit: usize,
    texts: &[Vec<String>],
    template: &Template,
    config: &Config,
) -> Result<Trie> {
    let end = *config.end_tokens.first().context("text identifiers need a model with an end token")?;
    let without_end = |tokens: &[u32]| tokens.iter().copied().filter(|&token| token != end).collect::<Vec<_>>();
    let mut taken: HashSet<_> = identifiers.iter().map(|identifier| without_end(&identifier.tokens)).collect();
    let mut spare = (0..config.vocab_size as u32).rev().cycle().filter(|&token| token != end);
    for (unit, text) in (first_unit..).zip(texts).flat_map(|(unit, texts)| texts.iter().map(move |text| (unit, text))) {
        let mut tokens = without_end(&template.tokenizer.encode_piece(text)?);
        tokens.truncate(template.spec.identifier_tokens);
        // Distinct texts can still give the same tokens, once cut short or normalised.
        while !taken.insert(tokens.clone()) {
            tokens.extend(spare.next());
        }
        tokens.push(end);
        identifiers.push(Identifier { unit, text: text.clone(), tokens });
    }
    // A tokenizer drops the space before a text's first token, so each is spelled behind another.
    let ahead = template.tokenizer.encode_piece("a")?;
    let skipped = template.tokenizer.decode(&ahead)?.len();
    let spell = |token: u32| {
        let both = template.tokenizer.decode(&[&ahead[..], &without_end(&[token])].concat())?;
        Ok(both.get(skipped..).unwrap_or_default().into())
    };
    Trie::new(identifiers, first_unit + texts.len(), template.spec.softmax)?.spelled_by(spell)
}
