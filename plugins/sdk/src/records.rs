//! Conveniences on the generated records.

use std::fmt::{self, Display};
use std::ops::Range;

use crate::{Query, Span, Unit, Value};

impl From<Range<usize>> for Span {
    fn from(bytes: Range<usize>) -> Self {
        Self { start: bytes.start as u32, end: bytes.end as u32 }
    }
}

impl Span {
    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Date(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Value {
    /// Whether anyone would type this to narrow a search. Nobody types a URL, a path or a paragraph.
    pub fn is_sayable(&self) -> bool {
        let Self::Text(text) = self else { return true };
        let is_address = text.contains("://") || text.starts_with("www.") || text.starts_with(['/', '{', '[']);
        text.chars().count() <= 60 && !is_address && text.contains(char::is_alphanumeric)
    }
}

impl Unit {
    /// The first value of a metadata field.
    pub fn value(&self, field: &str) -> Option<&Value> {
        self.metadata.iter().find(|held| held.name == field)?.values.first()
    }

    /// A query that this unit alone answers.
    pub fn query(&self, kind: &str, text: String) -> Query {
        Query { text, kind: kind.into(), positives: vec![self.index] }
    }
}
