//! The model, the losses and the decoder, on tiny checkpoints.

mod decode;
mod reference;

use std::collections::HashMap;
use std::path::PathBuf;

use candle_core::{DType, Device, Tensor};
use gr::model::{Atomic, Example, Head, Identifier, Model, Softmax, Trie};
use gr::nn::{Backend, Checkpoint, Config, Lora, ModelFiles, Pooling, Precision, Transformer};
use serde::Deserialize;

use crate::fixture;

/// What `fixtures/generate.py` gave PyTorch to do.
#[derive(Deserialize)]
struct Job {
    inputs: Vec<Vec<u32>>,
    targets: Vec<usize>,
    identifiers: Vec<Vec<u32>>,
    rate: f32,
    decay: f32,
    clip: f32,
    scale: f32,
    lora: Lora,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    /// Atomic identifiers.
    Bert,
    /// Sharded, with grouped keys; the paper's loss.
    Mistral,
    MistralWithLora,
    /// Tied embeddings, biases and stretched positions; the trie-local softmax.
    Llama,
}

impl Job {
    fn read() -> Self {
        gr::files::read_json(&fixture("job.json")).unwrap()
    }

    fn examples(&self) -> Vec<Example> {
        self.inputs
            .iter()
            .zip(&self.targets)
            .map(|(input, &target)| Example::new(input.clone(), vec![target]))
            .collect()
    }
}

impl Case {
    const ALL: [Self; 4] = [Self::Bert, Self::Mistral, Self::MistralWithLora, Self::Llama];

    fn folder(self) -> PathBuf {
        fixture(match self {
            Self::Bert => "bert",
            Self::Mistral | Self::MistralWithLora => "mistral",
            Self::Llama => "llama",
        })
    }

    fn expected_file(self) -> PathBuf {
        self.folder().join(if self == Self::MistralWithLora {
            "expected-lora.safetensors"
        } else {
            "expected.safetensors"
        })
    }

    fn expected(self) -> HashMap<String, Tensor> {
        candle_core::safetensors::load(self.expected_file(), &Device::Cpu).unwrap()
    }

    fn input_loss(self) -> bool {
        matches!(self, Self::Mistral | Self::MistralWithLora)
    }

    fn model(self, backend: &Backend) -> Model {
        let (job, mut shards) =
            (Job::read(), ModelFiles::new(self.folder().to_str().unwrap()).unwrap().weights().unwrap());
        shards.push(self.expected_file());
        let checkpoint = Checkpoint::open(&shards, &backend.device, Precision::F32).unwrap();
        let config = Config::read(&self.folder().join("config.json")).unwrap();
        let mut transformer = Transformer::load(config, &checkpoint, backend).unwrap();
        if self == Self::MistralWithLora {
            transformer.adapt(&checkpoint, job.lora, 0).unwrap();
        }
        let head = match self {
            Self::Bert => {
                Head::Atomic(Atomic::new(checkpoint.tensor(Atomic::ROWS).unwrap(), Pooling::Mean, job.scale).unwrap())
            }
            Self::Llama => trie(&job.identifiers, Softmax::TrieLocal),
            _ => trie(&job.identifiers, Softmax::Vocabulary),
        };
        Model::new(transformer, head)
    }

    fn unfrozen(self, backend: &Backend) -> Model {
        let mut model = self.model(backend);
        model.trainable().for_each(|parameter| parameter.unfreeze().unwrap());
        model
    }
}

fn trie(sequences: &[Vec<u32>], softmax: Softmax) -> Head {
    let identifiers = sequences.iter().enumerate().map(|(unit, tokens)| Identifier {
        unit,
        text: String::new(),
        tokens: tokens.clone(),
    });
    Head::Text(Trie::new(identifiers.collect(), sequences.len(), softmax).unwrap())
}

/// Every backend here, with the relative error that its arithmetic allows.
fn backends() -> impl Iterator<Item = (Backend, f32)> {
    // A GPU gives the portable forms narrow activations, and f16 is the CPU's stand-in for those.
    let narrow = Backend { dtype: DType::F16, ..Backend::portable() };
    let rounded = [Backend::cpu(), narrow].into_iter().chain(Backend::named("cuda"));
    [(Backend::portable(), 2e-4), (Backend::cpu_f32(), 2e-4)].into_iter().chain(rounded.map(|backend| (backend, 8e-2)))
}

fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.to_dtype(DType::F32).unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

/// Each trained tensor's gradient, by its published name.
fn gradients(model: &mut Model) -> HashMap<String, Vec<f32>> {
    let mut gradients = HashMap::new();
    for parameter in model.trainable() {
        let mut start = 0;
        for (name, rows) in &parameter.parts {
            gradients
                .insert(name.clone(), floats(&parameter.gradient.as_ref().unwrap().narrow(0, start, *rows).unwrap()));
            start += rows;
        }
    }
    gradients
}

#[track_caller]
fn assert_close(what: impl std::fmt::Display, actual: &[f32], expected: &[f32], tolerance: f32) {
    // The floor is for gradients that are 0 in exact arithmetic, such as a key's bias.
    const FLOOR: f32 = 0.05;
    assert_eq!(actual.len(), expected.len(), "{what}");
    let error = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
    let size = expected.iter().map(|x| x * x).sum::<f32>().sqrt().max(FLOOR);
    assert!(error <= tolerance * size, "{what} is off by {}", error / size);
}
