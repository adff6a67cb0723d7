//! What are the documents and their units?

mod chunk;
mod dates;
mod entry;
mod fields;
mod filter;
mod folder;
mod guard;
mod input;
mod join;
mod judgements;
mod notices;
mod queries;
mod record;
mod results;
mod stored;
mod table;
mod value;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use chunk::{chunks, sentences};
pub use fields::{Field, Fields};
pub use filter::{Filter, Test};
pub use input::{DateOrder, DecimalMark, Input};
pub use judgements::{Judgements, judged_queries};
pub use queries::{Query, read_queries};
pub use results::{Retrieved, read_results};
pub use stored::{Corpus, Cut, StoredDocument};
pub use value::{EXACT, Scalar, Value};

/// A document's fields beyond its id, title and text.
pub type Metadata = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub id: String,
    pub title: String,
    pub text: String,
    pub metadata: Metadata,
}
