//! A model with atomic identifiers, as a search uses it.

use anyhow::Result;

use super::embed::{Pass, embed};
use super::table::finite;
use super::{QueryTokens, Table, Template, Tokens};
use crate::nn::{Transformer, math};

pub struct Index {
    pub(super) transformer: Transformer,
    pub table: Table,
    pub tokens: Option<Tokens>,
}

/// What a model makes of a query.
pub struct Encoding {
    /// Its product with an identifier's direction is that identifier's logit.
    pub vector: Vec<f32>,
    /// If the index has the units' too.
    pub tokens: Option<QueryTokens>,
}

impl Index {
    /// `inputs` are the template's, for queries.
    pub fn encode(&self, template: &Template, inputs: &[Vec<u32>]) -> Result<Vec<Encoding>> {
        let mut tokens = Vec::new();
        let keep = |pass: Pass| {
            if self.tokens.is_some() {
                let (states, width) = pass.states()?;
                for (rows, input) in pass.inputs.iter().zip(&inputs[tokens.len()..]) {
                    let own = template.own_tokens(input);
                    tokens.push(QueryTokens::new(
                        &states[(rows.start + own.start) * width..][..own.len() * width],
                        width,
                    ));
                }
            }
            Ok(())
        };
        let vectors = embed(&self.transformer, inputs, template.spec.pooling, keep)?.to_vec2()?;
        let mut tokens = tokens.into_iter();
        let encoding = |vector: Vec<f32>| {
            let factor = template.spec.scale / math::dot(&vector, &vector).sqrt();
            Encoding { vector: vector.into_iter().map(|x| finite(x * factor)).collect(), tokens: tokens.next() }
        };
        Ok(vectors.into_iter().map(encoding).collect())
    }
}
