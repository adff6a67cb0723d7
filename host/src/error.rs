//! The one kind of error that callers tell apart: input that the user can put right.

use std::fmt::{self, Display};

/// Input that cannot be used, with its place, its cause and its fix. The binary exits with 2.
#[derive(Debug)]
pub struct BadInput {
    /// What could not be done, and to which file or setting.
    pub action: String,
    /// What is wrong with the input.
    pub cause: String,
    /// What to do about it.
    pub hint: String,
}

pub(crate) fn bad_input(action: impl Display, cause: impl Display, hint: impl Display) -> anyhow::Error {
    BadInput { action: action.to_string(), cause: cause.to_string(), hint: hint.to_string() }.into()
}

impl Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n  cause: {}\n  hint: {}", self.action, self.cause, self.hint)
    }
}

impl std::error::Error for BadInput {}
