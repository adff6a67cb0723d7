//! Opens and searches a retriever that `gr run` has trained.
//!
//! ```no_run
//! use gr::{Backend, Filter, Retriever, Search};
//!
//! let retriever = Retriever::open("retriever".as_ref(), &Backend::named("auto")?)?;
//! let search = Search { k: 3, filters: Filter::parse_all(&["desk=food"])?, ..Search::default() };
//! for answer in retriever.search(&["how long should rye bread rest?"], &search)? {
//!     for hit in answer.hits {
//!         println!("{:.2} {}: {}", hit.score, hit.doc_id, hit.text);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - [`Retriever::open`] takes the retriever's folder and the [`Backend`] to compute on. Models load
//!   at the first search.
//! - [`Retriever::search`] gives an [`Answer`] for each query, and several queries in one call cost
//!   less than one by one. It blocks, computes on rayon's threads, and may be called from many threads.
//! - [`Search`] says how many [`Hit`]s to give, which [`Filter`]s they must pass, and which [`System`]
//!   ranks them.
//! - An error that the caller can put right, such as a filter on an unknown field, downcasts to
//!   [`BadInput`].
//!
//! The items on this page are the API. The hidden modules serve the binary and may change in any
//! release; `docs/architecture.md` is their tour.

#[doc(inline)]
pub use self::{
    corpus::{Filter, Metadata, Scalar, Value},
    error::BadInput,
    nn::Backend,
    retriever::{Answer, Hit, Inferred, Retriever, Search, System},
};

#[doc(hidden)]
pub mod ablate;
#[doc(hidden)]
pub mod arrays;
#[doc(hidden)]
pub mod best;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod corpus;
#[doc(hidden)]
pub mod decode;
#[doc(hidden)]
pub mod digest;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod eval;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod lexicon;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod nn;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod plugin;
#[doc(hidden)]
pub mod ranks;
#[doc(hidden)]
pub mod recipe;
#[doc(hidden)]
pub mod records;
#[doc(hidden)]
pub mod registry;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod retriever;
#[doc(hidden)]
pub mod scaffold;
#[doc(hidden)]
pub mod seed;
#[doc(hidden)]
pub mod serve;
#[doc(hidden)]
pub mod terminal;
#[doc(hidden)]
pub mod train;
#[doc(hidden)]
pub mod writer;
