//! The local writer's throughput, on the job that `peers/writer.py` gives transformers. The time
//! includes loading the model and storing the replies.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use gr::nn::{Backend, ModelFiles, Tokenizer};
use gr::plugin::{Prompt, Writer};
use gr::writer::{StoredWriter, WriterSettings};
use serde_json::Value;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const INSTRUCTION: &str = "Write ten varied questions that the text below answers. Each must make sense to someone \
                           who has not seen the text. Give them as a dash list, and nothing else.\n\nText: ";

#[derive(Parser)]
struct Args {
    #[arg(default_value_t = 256)]
    prompts: usize,
    /// Words in each passage
    #[arg(long, default_value_t = 80)]
    words: usize,
    #[arg(long, default_value_t = 128)]
    max_tokens: u32,
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    #[arg(long, default_value = "examples/allsides/corpus.jsonl")]
    corpus: PathBuf,
    #[arg(long, default_value = "auto")]
    device: String,
    #[arg(long)]
    concurrency: Option<usize>,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Passages from evenly spaced places in the corpus.
fn prompts(args: &Args) -> Result<Vec<Prompt>> {
    let documents: Vec<Value> = gr::files::read_jsonl(&args.corpus)?;
    let words: Vec<_> =
        documents.iter().filter_map(|row| row["text"].as_str()).flat_map(str::split_whitespace).collect();
    ensure!(words.len() >= args.words + args.prompts, "the corpus is too small for so many passages");
    let prompt = |index: usize| {
        let passage = words[index * (words.len() - args.words) / args.prompts..][..args.words].join(" ");
        let text = format!("{INSTRUCTION}{passage}");
        Prompt { text, passage, temperature: 0.7, max_tokens: args.max_tokens, seed: index as u64 }
    };
    Ok((0..args.prompts).map(prompt).collect())
}

fn run(args: &Args) -> Result<()> {
    let (backend, prompts, store) = (Backend::named(&args.device)?, prompts(args)?, tempfile::tempdir()?);
    let settings =
        WriterSettings { name: Some(args.model.clone()), concurrency: args.concurrency, ..Default::default() };
    let writer = StoredWriter::open(&settings, &backend, store.path())?.context("the writer has a name")?;
    let start = Instant::now();
    let replies = writer.answer(&prompts)?;
    let seconds = start.elapsed().as_secs_f64();

    let tokenizer = Tokenizer::open(&ModelFiles::new(&args.model)?.get("tokenizer.json")?, usize::MAX)?;
    let tokens = replies.iter().map(|reply| Ok(tokenizer.encode_piece(&reply.text)?.len())).sum::<Result<usize>>()?;
    let rate = tokens as f64 / seconds;
    println!("{} prompts gr ({backend}): {tokens} tokens in {seconds:.1} s, {rate:.0} tokens/s", args.prompts);
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    rayon::scope(|_| run(&args))
}
