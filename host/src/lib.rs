//! Domain-specific generative retrieval.

pub mod corpus;
pub mod error;
pub mod files;
pub mod lexicon;
pub mod nn;
pub mod plugin;
pub mod seed;
pub mod terminal;
