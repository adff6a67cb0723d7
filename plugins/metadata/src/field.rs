//! A field that queries may name, and the words that they name it with.

use std::collections::BTreeMap;

use gr_sdk::Words;
use gr_sdk::corpus::{FieldKind, FieldSummary};
use serde::Deserialize;

/// What the user's settings say about a field.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wording {
    names: Vec<String>,
    pub phrasings: Vec<String>,
    pub aliases: BTreeMap<String, Values>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "an alias stands for a text or a list of texts")]
pub enum Values {
    One(String),
    Several(Vec<String>),
}

pub struct Field {
    pub name: String,
    pub kind: FieldKind,
    /// The field's name as words: "published" for `published_at`.
    pub spoken: String,
    /// All its names, as cues.
    pub cues: String,
    pub wording: Wording,
}

impl Field {
    /// `None` for a field of unique ids, unless the user has worded it.
    pub fn new(summary: &FieldSummary, wording: Option<&Wording>) -> Option<Self> {
        const ENOUGH_TO_TELL: u32 = 8;
        let name = folded(summary.name.rsplit('.').next().unwrap_or_default());
        let unique = summary.distinct == summary.documents;
        let is_id = unique
            && (name.split(' ').any(|word| word == "id")
                || summary.kind == FieldKind::Text && summary.documents >= ENOUGH_TO_TELL);
        if is_id && wording.is_none() {
            return None;
        }
        let wording = wording.cloned().unwrap_or_default();
        let spoken = name.trim_end_matches(" at").trim_end_matches(" on").to_string();
        let singular = spoken.trim_end_matches('s');
        let names = [spoken.clone(), singular.into(), format!("{singular}s")];
        let cues = names.into_iter().chain(wording.names.iter().map(|name| folded(name))).collect::<Vec<_>>().join(",");
        Some(Self { name: summary.name.clone(), kind: summary.kind, spoken, cues, wording })
    }
}

impl Values {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Several(values) => values,
        }
    }
}

/// Text in the form of a cue.
pub fn folded(text: &str) -> String {
    Words::new(text).all().join(" ")
}

/// Whether a value is spelled as a name, such as "Reuters", and not as a label, such as "health".
pub fn is_proper(text: &str) -> bool {
    text.contains(char::is_alphabetic) && (text.contains(char::is_uppercase) || !text.contains(char::is_lowercase))
}
