//! Domain-specific generative retrieval. `docs/architecture.md` is the tour of these modules.

pub mod ablate;
pub mod cli;
pub mod corpus;
pub mod decode;
pub mod error;
pub mod eval;
pub mod files;
pub mod lexicon;
pub mod model;
pub mod nn;
pub mod pipeline;
pub mod plugin;
pub mod recipe;
pub mod registry;
pub mod retriever;
pub mod scaffold;
pub mod seed;
pub mod terminal;
pub mod train;
pub mod writer;
