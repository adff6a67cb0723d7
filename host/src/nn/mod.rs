//! What are the activations and gradients?
//!
//! One transformer serves the BERT and Llama families. Its backward pass is written out beside
//! its forward pass, over the few operations of [`Ops`].

mod backend;
mod batch;
mod checkpoint;
mod config;
mod files;
mod layer;
mod linear;
mod ops;
mod optimiser;
mod parameter;
mod tokenizer;
mod transformer;

pub use backend::Backend;
pub use batch::{Batch, Pooling};
pub use checkpoint::{Checkpoint, Precision, save_parameters};
pub use config::{Config, Family};
pub use files::ModelFiles;
pub use linear::Lora;
pub use ops::{Norm, Ops, math};
pub use optimiser::AdamW;
pub use parameter::Parameter;
pub use tokenizer::Tokenizer;
pub use transformer::{Cache, Tape, Transformer};
