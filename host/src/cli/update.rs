//! `gr add` and `gr remove`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Args;

use super::Saved;
use super::settings::InputFlags;
use crate::nn::Backend;
use crate::pipeline::{Added, Update};
use crate::terminal::{counted, spoken};

#[derive(Args)]
pub struct Add {
    #[command(flatten)]
    saved: Saved,
    /// The documents. Each replaces any that has its id
    corpus: PathBuf,
    #[command(flatten)]
    input: InputFlags,
    /// The model that answers plugins' prompts, for a retriever that was made with one
    #[arg(long, env = "GR_WRITER", hide_env_values = true)]
    writer: Option<String>,
    /// Change a setting for this update alone, such as supervised.epochs=4
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

#[derive(Args)]
pub struct Remove {
    #[command(flatten)]
    saved: Saved,
    /// The documents' ids, as `gr search` shows them
    #[arg(required = true, value_name = "DOC_ID")]
    ids: Vec<String>,
}

impl Add {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let (start, backend) = (Instant::now(), Backend::named(&self.saved.device)?);
        let (update, writer) =
            (Update::open(&self.saved.retriever, &backend)?, self.writer.filter(|name| !name.is_empty()));
        let Added { new, replaced, unchanged } =
            update.add(&self.corpus, self.input.layers(), writer.as_deref(), &self.set)?;
        let (new, took) = (counted(new, "document"), spoken(start.elapsed()));
        Ok(writeln!(out, "Added {new} and replaced {replaced} in {took}; {unchanged} unchanged.")?)
    }
}

impl Remove {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let backend = Backend::named(&self.saved.device)?;
        let removed = Update::open(&self.saved.retriever, &backend)?.remove(&self.ids)?;
        Ok(writeln!(out, "Removed {}.", counted(removed, "document"))?)
    }
}
