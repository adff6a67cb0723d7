//! Domain-specific generative retrieval.

pub mod corpus;
pub mod decode;
pub mod error;
pub mod files;
pub mod lexicon;
pub mod model;
pub mod nn;
pub mod plugin;
pub mod seed;
pub mod terminal;
pub mod train;
pub mod writer;
