//! The host's read-only view of the corpus. A native test has no host, and sets up a stand-in with `pretend`.

#[cfg(not(target_arch = "wasm32"))]
pub use stand_in::*;

pub use crate::bindings::plugin::gr::strategy::corpus::{FieldKind, FieldSummary};
#[cfg(target_arch = "wasm32")]
pub use crate::bindings::plugin::gr::strategy::corpus::{fields, has_phrase, related, values, weights};

#[cfg(not(target_arch = "wasm32"))]
mod stand_in {
    use std::cell::RefCell;

    use super::{FieldKind, FieldSummary};
    use crate::{Field, Unit, Value};

    thread_local!(static CORPUS: RefCell<(String, Vec<Field>)> = RefCell::default());

    /// Gives this thread a corpus with this text, in which two documents have each of these values.
    pub fn pretend(text: &str, fields: Vec<Field>) {
        CORPUS.set((format!(" {text} "), fields));
    }

    pub fn fields() -> Vec<FieldSummary> {
        let summary = |Field { name, values }: &Field| {
            let kind = match values.first() {
                Some(Value::Number(_)) => FieldKind::Number,
                Some(Value::Date(_)) => FieldKind::Date,
                _ => FieldKind::Text,
            };
            FieldSummary { name: name.clone(), kind, documents: 2 * values.len() as u32, distinct: values.len() as u32 }
        };
        CORPUS.with_borrow(|(_, fields)| fields.iter().map(summary).collect())
    }

    pub fn values(field: &str) -> Vec<(Value, u32)> {
        let field = CORPUS.with_borrow(|(_, fields)| fields.iter().find(|held| held.name == field).cloned());
        field.into_iter().flat_map(|field| field.values).map(|value| (value, 2)).collect()
    }

    /// Longer words count as rarer, and those of up to three bytes as stop words.
    pub fn weights(words: &[String]) -> Vec<f32> {
        words.iter().map(|word| word.len().saturating_sub(3) as f32).collect()
    }

    pub fn has_phrase(phrase: &str) -> bool {
        CORPUS.with_borrow(|(text, _)| text.contains(&format!(" {phrase} ")))
    }

    /// No unit is related to another.
    pub fn related(_index: u32, _count: u32) -> Vec<Unit> {
        Vec::new()
    }
}
