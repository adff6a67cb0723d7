//! Weights in safetensors files, under the names that they are published with.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use candle_core::safetensors::Load;
use candle_core::{DType, Device, Tensor};
use memmap2::Mmap;
use safetensors::SafeTensors;
use safetensors::tensor::{TensorInfo, TensorView};
use serde::{Deserialize, Serialize};

use super::Parameter;
use crate::arrays;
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
    /// Without any, weights are random.
    shards: Vec<(PathBuf, Mmap)>,
    /// By its plain name, each tensor's shard, where that shard's data starts, and its place there.
    tensors: HashMap<String, (usize, usize, TensorInfo)>,
    device: Device,
    precision: Precision,
}

const HINT: &str = "download the model again, or check that its config.json belongs to these weights";

impl Checkpoint {
    pub fn open(shards: &[PathBuf], device: &Device, precision: Precision) -> Result<Self> {
        let map = |path: &PathBuf| {
            let bytes = File::open(path).and_then(|file| arrays::map(&file));
            Ok((path.clone(), bytes.map_err(|cause| unreadable(path, cause, HINT))?))
        };
        Self::mapped(shards.iter().map(map).collect::<Result<_>>()?, device, precision)
    }

    /// Where shards hold the same tensor, the last one wins.
    pub fn mapped(shards: Vec<(PathBuf, Mmap)>, device: &Device, precision: Precision) -> Result<Self> {
        ensure!(!shards.is_empty(), "a checkpoint has at least one file");
        let mut tensors = HashMap::new();
        for (shard, (path, bytes)) in shards.iter().enumerate() {
            let (length, header) = SafeTensors::read_metadata(bytes).map_err(|cause| unreadable(path, cause, HINT))?;
            let start = size_of::<u64>() + length;
            tensors
                .extend(header.tensors().into_iter().map(|(name, info)| (plain(&name), (shard, start, info.clone()))));
        }
        Ok(Self { shards, tensors, device: device.clone(), precision })
    }

    /// Random weights of any shape, for timing a model without fetching it.
    pub fn random(device: &Device, precision: Precision) -> Self {
        Self { shards: Vec::new(), tensors: HashMap::new(), device: device.clone(), precision }
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(&plain(name))
    }

    /// One tensor, in f32 and of any shape.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        Ok(self.stored(name)?.to_device(&self.device)?.to_dtype(DType::F32)?)
    }

    /// The named tensors, each of the given rows, stacked as one parameter. Vectors have no `columns`.
    pub fn stack(&self, parts: Vec<(String, usize)>, columns: Option<usize>) -> Result<Parameter> {
        let load = |(name, rows): &(String, usize)| {
            let shape: Vec<usize> = [Some(*rows), columns].into_iter().flatten().collect();
            if self.shards.is_empty() {
                return Ok(
                    Tensor::rand(-0.03f32, 0.03, shape, &self.device)?.affine(1.0, f64::from(columns.is_none()))?
                );
            }
            let tensor = self.stored(name)?;
            if tensor.dims() != shape {
                return Err(self.misfit(format!("{name} has the shape {:?}, not {shape:?}", tensor.dims())));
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
        let (shard, start, TensorInfo { dtype, shape, data_offsets: (from, to) }) =
            self.tensors.get(&plain(name)).ok_or_else(|| self.misfit(format!("it has no tensor {name}")))?;
        let data = &self.shards[*shard].1[start + from..start + to];
        Ok(TensorView::new(*dtype, shape.clone(), data)?.load(&Device::Cpu)?)
    }

    fn misfit(&self, cause: String) -> anyhow::Error {
        unreadable(self.shards.first().map_or(Path::new("random weights"), |(path, _)| path), cause, HINT)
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
