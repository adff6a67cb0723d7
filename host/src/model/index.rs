//! A model with atomic identifiers, as a search uses it.

use anyhow::Result;

use super::atomic::embed;
use super::table::finite;
use super::{Spec, Table};
use crate::nn::{Transformer, math};

pub struct Index {
    pub(super) transformer: Transformer,
    pub(super) spec: Spec,
    pub table: Table,
}

impl Index {
    /// For each input, the vector whose product with an identifier's direction is its logit.
    pub fn vectors(&self, inputs: &[impl AsRef<[u32]>]) -> Result<Vec<Vec<f32>>> {
        let scaled = |vector: Vec<f32>| {
            let factor = self.spec.scale / math::dot(&vector, &vector).sqrt();
            vector.into_iter().map(|x| finite(x * factor)).collect()
        };
        Ok(embed(&self.transformer, inputs, self.spec.pooling, |_| ())?.to_vec2()?.into_iter().map(scaled).collect())
    }
}
