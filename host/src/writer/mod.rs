//! What does a language model reply?
//!
//! A source is a server, a local chat model or a T5 model. [`StoredWriter`] stands before it, so
//! that no prompt is answered twice.

mod chat;
mod local;
mod sample;
mod server;
mod settings;
mod store;
mod stored;
mod t5;

use anyhow::Result;

pub use server::leaves_this_machine;
pub use settings::WriterSettings;
pub use stored::StoredWriter;

use crate::plugin::{Prompt, Reply};

/// Takes a prompt's index and its reply, or `None` for a prompt that is too long for the model.
type Deliver<'a> = &'a mut dyn FnMut(usize, Option<Reply>) -> Result<()>;

trait Source: Send + Sync {
    /// What its replies depend on, besides their prompts.
    fn identity(&self) -> &str;

    /// Starts on the prompts in their order, and delivers each reply as it ends.
    fn write(&self, prompts: &[&Prompt], deliver: Deliver) -> Result<()>;
}

/// The error for a writer that cannot be used.
fn unusable(name: impl std::fmt::Display, cause: impl std::fmt::Display, hint: &str) -> anyhow::Error {
    crate::error::bad_input(format!("cannot use the writer {name}"), cause, hint)
}
