//! Write data strategies for `gr` as WebAssembly plugins.
//!
//! Implement [`Plugin`] and any of the five strategies, then name them in [`export!`]:
//!
//! ```
//! use gr_sdk::{Identifier, Identifiers, Plugin, Replies, Result, Unit};
//!
//! #[derive(Default)]
//! pub struct Titles;
//!
//! impl Plugin for Titles {}
//!
//! impl Identifiers for Titles {
//!     fn identifier(&self, unit: &Unit, _: &Replies) -> Result<Identifier> {
//!         Ok(Identifier::Text(vec![unit.title.clone()]))
//!     }
//! }
//!
//! gr_sdk::export!(Titles: identifiers);
//! ```

#[doc(hidden)]
pub mod bindings;
pub mod corpus;
#[doc(hidden)]
pub mod exported;
mod extracts;
mod lists;
mod names;
mod parts;
mod prompts;
mod random;
pub mod ranges;
mod records;
mod replies;
mod settings;
mod strategy;
mod words;

pub use bindings::constraints::exports::gr::strategy::constraints::{Bound, Constraint, Interval, Part, Test};
pub use bindings::identifiers::exports::gr::strategy::identifiers::Identifier;
pub use bindings::negatives::exports::gr::strategy::negatives::{Ranked, Request as NegativesRequest};
pub use bindings::plugin::gr::strategy::types::{Document, Field, Prompt, Reply, Span, Unit, Value};
pub use bindings::queries::exports::gr::strategy::queries::{Query, Request, Stage};
pub use extracts::{Extracts, constraint_queries};
pub use lists::{after_label, labelled, list_items};
pub use names::{Mention, Names};
pub use prompts::passage;
pub use random::Random;
pub use replies::Replies;
pub use settings::Settings;
pub use strategy::{Attributes, Constraints, Identifiers, Negatives, Plugin, Queries};
pub use words::Words;

/// An error is a sentence for the user. The host adds the plugin's name.
pub type Result<T> = std::result::Result<T, String>;

/// Shows a line to the user.
pub fn log(line: &str) {
    #[cfg(target_arch = "wasm32")]
    bindings::plugin::gr::strategy::log::write(line);
    #[cfg(not(target_arch = "wasm32"))]
    eprintln!("{line}");
}
