//! How do people and programs call it?

mod ablate;
mod completions;
mod eval;
mod plugin;
mod run;
mod search;
mod serve;
mod settings;
mod update;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::nn::Backend;
use crate::retriever::Retriever;

/// Trains a generative retriever on your own documents, with no labelled queries.
#[derive(Parser)]
#[command(name = "gr", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train a retriever on a corpus
    Run(run::Run),
    /// Search a retriever
    Search(search::Search),
    /// Add documents to a retriever, or replace them, without training it afresh
    Add(update::Add),
    /// Remove documents, and their text, from a retriever
    Remove(update::Remove),
    /// Serve a retriever over HTTP, with a search page
    Serve(serve::Serve),
    /// Score a retriever on test queries, beside BM25 and the untrained model
    Eval(eval::Eval),
    /// Measure what each part of the recipe adds on your corpus
    Ablate(ablate::Ablate),
    /// Write, check and share plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Cli {
    /// Whether the tasks that `mpirun` or `srun` start are to work together.
    pub fn shares_its_work(&self) -> bool {
        matches!(self.command, Command::Run(_))
    }

    /// Results go to `out`, and progress to stderr.
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        match self.command {
            Command::Run(run) => run.execute(out),
            Command::Search(search) => search.execute(out),
            Command::Add(add) => add.execute(out),
            Command::Remove(remove) => remove.execute(out),
            Command::Serve(serve) => serve.execute(out),
            Command::Eval(eval) => eval.execute(out),
            Command::Ablate(ablate) => ablate.execute(out),
            Command::Plugin(plugin) => plugin.execute(out),
            Command::Completions(completions) => completions.execute(out),
        }?;
        Ok(out.flush()?)
    }
}

#[derive(Args)]
struct Saved {
    /// The retriever's folder
    #[arg(short, long, value_name = "DIR", default_value = "retriever")]
    retriever: PathBuf,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
}

impl Saved {
    fn open(&self) -> Result<Retriever> {
        Retriever::open(&self.retriever, &Backend::named(&self.device)?).inspect(Retriever::note_preview)
    }
}
