//! The traits that a plugin implements. Each method handles one item; the SDK does the batching.

use crate::{
    Document, Field, Identifier, NegativesRequest, Part, Prompt, Query, Ranked, Replies, Request, Result, Settings,
    Unit,
};

/// What every plugin implements. Its name, version and summary are those of its `Cargo.toml`.
pub trait Plugin: Default + 'static {
    /// The name and summary of each setting.
    const SETTINGS: &[(&str, &str)] = &[];

    const NEEDS_WRITER: bool = false;

    /// Takes the user's settings. The corpus cannot be read yet.
    fn configure(&mut self, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// The metadata fields that the corpus must have.
    fn fields(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Adds metadata to documents.
pub trait Attributes: Plugin {
    /// What to ask the writer first, in a run that has one.
    fn prompts(&self, _document: &Document) -> Vec<Prompt> {
        Vec::new()
    }

    fn attributes(&self, document: &Document, replies: &Replies) -> Result<Vec<Field>>;
}

/// Names each unit.
pub trait Identifiers: Plugin {
    /// What to ask the writer first, in a run that has one.
    fn prompts(&self, _unit: &Unit) -> Vec<Prompt> {
        Vec::new()
    }

    fn identifier(&self, unit: &Unit, replies: &Replies) -> Result<Identifier>;
}

/// Writes the queries that the model is trained on.
pub trait Queries: Plugin {
    /// What to ask the writer first, in a run that has one.
    fn prompts(&self, _unit: &Unit, _request: Request) -> Vec<Prompt> {
        Vec::new()
    }

    fn queries(&self, unit: &Unit, request: Request, replies: &Replies) -> Result<Vec<Query>>;
}

/// Picks the wrong answers that stage 2 trains against.
pub trait Negatives: Plugin {
    fn negatives(&self, query: &Ranked, request: NegativesRequest) -> Result<Vec<u32>>;
}

/// Reads conditions on metadata from a user's query.
pub trait Constraints: Plugin {
    fn constraints(&self, query: &str) -> Result<Vec<Part>>;
}
