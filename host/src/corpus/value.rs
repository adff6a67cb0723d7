//! Metadata values, kept as the corpus wrote them and compared by what they mean.

use std::cmp::Ordering;
use std::fmt::{self, Display};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// Beyond this, an `f64` cannot tell whole numbers apart.
pub const EXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    One(Scalar),
    List(Vec<Scalar>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    Number(serde_json::Number),
    /// Words, or a date.
    Text(String),
}

impl Value {
    pub fn scalars(&self) -> &[Scalar] {
        match self {
            Self::One(scalar) => std::slice::from_ref(scalar),
            Self::List(scalars) => scalars,
        }
    }
}

impl Scalar {
    /// The day of `2024-03-09`, with or without a time after it.
    pub fn date(&self) -> Option<Date> {
        let Self::Text(text) = self else { return None };
        let (day, time) = text.split_at_checked(10)?;
        let dashed = day.as_bytes()[4] == b'-' && (time.is_empty() || time.starts_with(['T', ' ']));
        dashed.then(|| day.parse().ok())?
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => number.as_f64(),
            Self::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    /// A number, unless it is so large that an `f64` cannot tell it from the next whole one.
    pub(crate) fn exact_number(&self) -> Option<f64> {
        self.number().filter(|number| matches!(self, Self::Number(_)) && number.abs() < EXACT)
    }

    /// The order of two dates or two numbers. Words have none.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self.date(), other.date()) {
            (Some(ours), Some(theirs)) => Some(ours.cmp(&theirs)),
            _ => self.number()?.partial_cmp(&other.number()?),
        }
    }

    /// Whether a filter that names `other` means this value. Case does not matter.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self, other) {
            // Codes such as "007" and "7" differ, so two texts are never compared as numbers.
            (Self::Text(ours), Self::Text(theirs)) => match (self.date(), other.date()) {
                (Some(ours), Some(theirs)) => ours == theirs,
                _ => folded(ours).eq(folded(theirs)),
            },
            _ => match (self.to_string().parse::<i128>(), other.to_string().parse::<i128>()) {
                (Ok(ours), Ok(theirs)) => ours == theirs,
                _ => self.order(other) == Some(Ordering::Equal),
            },
        }
    }
}

pub(super) fn folded(text: &str) -> impl Iterator<Item = char> {
    text.trim().chars().flat_map(char::to_lowercase)
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.scalars().iter().map(Scalar::to_string).collect::<Vec<_>>().join(", "))
    }
}
