//! What do the strategies say, safely?
//!
//! A [`Plugin`] is a WebAssembly component that is granted nothing but a log and a view of the
//! corpus. [`Plugins`] asks several at once, checks what they return and combines it; each of
//! the five interfaces has a file here for that.

mod attributes;
mod batch;
mod bindings;
mod built_in;
mod catalog;
mod compile;
mod constraints;
mod engine;
mod identifiers;
mod limits;
mod load;
mod log;
mod negatives;
mod queries;
mod records;
mod sandbox;
mod wasi;
mod writer;

use std::fmt::{self, Display};
use std::sync::Arc;

use anyhow::Result;

pub use built_in::built_ins;
pub use compile::as_component;
pub use constraints::{Constraint, Part};
pub use identifiers::Identifiers;
pub use limits::Limits;
pub use load::{Plugin, is_plugin_name};
pub use negatives::Ranked;
pub use queries::{Stage, SyntheticQuery, TakeQueries};
pub use sandbox::safe_to_show;
pub use writer::{Prompt, Reply, Writer};

use crate::corpus::Corpus;
use crate::error::bad_input;
use crate::lexicon::Lexicon;

/// What plugins may read.
#[derive(Clone)]
pub struct View {
    pub corpus: Arc<Corpus>,
    pub lexicon: Arc<Lexicon>,
}

impl View {
    pub fn new(corpus: Corpus) -> Self {
        Self { lexicon: Arc::new(Lexicon::new(&corpus)), corpus: Arc::new(corpus) }
    }
}

/// The strategies that a plugin may export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    Attributes,
    Identifiers,
    Queries,
    Negatives,
    Constraints,
}

impl Interface {
    pub const ALL: [Self; 5] = [Self::Attributes, Self::Identifiers, Self::Queries, Self::Negatives, Self::Constraints];
}

impl Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A run's plugins. Where they disagree, the later one wins.
pub struct Plugins(pub Vec<Plugin>);

impl Plugins {
    /// Fails if a plugin needs a field that no document has.
    pub fn check_fields(&self, corpus: &Corpus) -> Result<()> {
        let fields = corpus.fields().names();
        for plugin in &self.0 {
            if let Some(missing) = plugin.fields().iter().find(|field| !fields.contains(&field.as_str())) {
                let held = if fields.is_empty() { "no metadata".into() } else { format!("only {}", fields.join(", ")) };
                let cause = format!("it needs the field {missing:?}, and the corpus has {held}");
                return Err(plugin.unusable(cause, "add the field to the documents, or leave the plugin out"));
            }
        }
        Ok(())
    }

    pub fn exporting(&self, interface: Interface) -> impl DoubleEndedIterator<Item = &Plugin> {
        self.0.iter().filter(move |plugin| plugin.exports(interface))
    }

    /// The plugin that decides what only one can. `example` is a built-in that would do.
    pub fn last(&self, interface: Interface, example: &str) -> Result<&Plugin> {
        self.exporting(interface).next_back().ok_or_else(|| {
            let hint = format!("add one, such as --plugin {example}");
            bad_input(format!("cannot choose {interface}"), format!("no plugin exports {interface}"), hint)
        })
    }
}
