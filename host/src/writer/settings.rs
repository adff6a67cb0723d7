//! The `[writer]` table of a recipe.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::bad_input;

/// Retrievers keep a copy, so it never holds a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriterSettings {
    /// A hub id, a folder, or servers' URLs with commas between them.
    pub name: Option<String>,
    /// A server's model. Without it, the server must list exactly one.
    pub model: Option<String>,
    /// Replies in progress at once, at each server. Without it, a number that suits the server or the device.
    pub concurrency: Option<usize>,
    /// Seconds to wait for a server's whole reply.
    pub timeout: f64,
    /// How often a failed request is sent again.
    pub retries: u32,
    /// Queries that a T5 model writes for each prompt.
    pub samples: usize,
    /// A T5 model draws each token from this many of the likeliest.
    pub top_k: usize,
}

impl Default for WriterSettings {
    fn default() -> Self {
        Self { name: None, model: None, concurrency: None, timeout: 300.0, retries: 8, samples: 10, top_k: 10 }
    }
}

impl WriterSettings {
    pub(super) fn check(&self) -> Result<()> {
        let ranges = [
            ("concurrency", self.concurrency.unwrap_or(1) as f64, 1.0, 65_536.0),
            ("timeout", self.timeout, 0.1, 86_400.0),
            ("samples", self.samples as f64, 1.0, 256.0),
            ("top_k", self.top_k as f64, 1.0, 1e6),
        ];
        match ranges.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value)) {
            Some((setting, value, least, most)) => Err(bad_input(
                format!("cannot use the setting writer.{setting}"),
                format!("it is {value}"),
                format!("give a number from {least} to {most}"),
            )),
            None => Ok(()),
        }
    }
}
