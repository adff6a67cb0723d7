//! Weights in safetensors files, under the names that they are published with.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use serde::{Deserialize, Serialize};

use super::Parameter;
use crate::files::unreadable;

/// How matrices, their gradients and their moments are stored. Vectors are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    F32,
    /// Half the memory. Updates are rounded stochastically, so that small ones still count.
    Bf16,
}

impl Precision {
    pub fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::Bf16 => DType::BF16,
        }
    }
}

pub struct Checkpoint {
    path: PathBuf,
    /// Without them, weights are random.
    tensors: Option<MmapedSafetensors>,
    /// Each tensor's name in the file, by its plain name.
    names: HashMap<String, String>,
    device: Device,
    precision: Precision,
}

const HINT: &str = "download the model again, or check that its config.json belongs to these weights";

impl Checkpoint {
    /// Where files hold the same tensor, the last one wins.
    pub fn open(shards: &[PathBuf], device: &Device, precision: Precision) -> Result<Self> {
        let path = shards.first().context("a checkpoint has at least one file")?.clone();
        // SAFETY: the hub's cache and a retriever's stages replace files, and never write into them.
        let tensors = unsafe { MmapedSafetensors::multi(shards) }.map_err(|cause| unreadable(&path, cause, HINT))?;
        let names = tensors.tensors().into_iter().map(|(name, _)| (plain(&name), name)).collect();
        Ok(Self { path, tensors: Some(tensors), names, device: device.clone(), precision })
    }

    /// Random weights of any shape, for timing a model without fetching it.
    pub fn random(device: &Device, precision: Precision) -> Self {
        Self { path: PathBuf::new(), tensors: None, names: HashMap::new(), device: device.clone(), precision }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains_key(&plain(name))
    }

    /// One tensor, in f32 and of any shape.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        Ok(self.stored(name)?.to_device(&self.device)?.to_dtype(DType::F32)?)
    }

    /// The named tensors, each of the given rows, stacked as one parameter. Vectors have no `columns`.
    pub fn stack(&self, parts: Vec<(String, usize)>, columns: Option<usize>) -> Result<Parameter> {
        let load = |(name, rows): &(String, usize)| {
            let shape: Vec<usize> = [Some(*rows), columns].into_iter().flatten().collect();
            if self.tensors.is_none() {
                return Ok(
                    Tensor::rand(-0.03f32, 0.03, shape, &self.device)?.affine(1.0, f64::from(columns.is_none()))?
                );
            }
            let tensor = self.stored(name)?;
            if tensor.dims() != shape {
                return Err(unreadable(
                    &self.path,
                    format!("{name} has the shape {:?}, not {shape:?}", tensor.dims()),
                    HINT,
                ));
            }
            Ok(tensor)
        };
        let value = Tensor::cat(&parts.iter().map(load).collect::<Result<Vec<_>>>()?, 0)?;
        let dtype = columns.map_or(DType::F32, |_| self.precision.dtype());
        Ok(Parameter::stacked(parts, value.to_device(&self.device)?.to_dtype(dtype)?))
    }

    pub fn parameter(&self, name: &str, rows: usize, columns: Option<usize>) -> Result<Parameter> {
        self.stack(vec![(name.into(), rows)], columns)
    }

    fn stored(&self, name: &str) -> Result<Tensor> {
        let missing = || unreadable(&self.path, format!("it has no tensor {name}"), HINT);
        let (tensors, name) = self.tensors.as_ref().zip(self.names.get(&plain(name))).ok_or_else(missing)?;
        Ok(tensors.load(name, &Device::Cpu)?)
    }
}

/// A tensor's name without what depends on the class that saved it.
fn plain(name: &str) -> String {
    let name = name.strip_prefix("bert.").or(name.strip_prefix("model.")).unwrap_or(name);
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}

/// Saves parameters under the names that they were loaded by.
pub fn save_parameters<'a>(parameters: impl IntoIterator<Item = &'a Parameter>, path: &Path) -> Result<()> {
    let mut tensors: Vec<(&str, Tensor)> = Vec::new();
    for parameter in parameters {
        let mut start = 0;
        for (name, rows) in &parameter.parts {
            tensors.push((name, parameter.value.narrow(0, start, *rows)?));
            start += rows;
        }
    }
    safetensors::serialize_to_file(tensors, None, path).with_context(|| format!("cannot write {}", path.display()))
}
