//! The median time of one query against a retriever that is already open.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use gr::nn::Backend;
use gr::retriever::{Retriever, Search};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    retriever: PathBuf,
    queries: PathBuf,
    /// How many of the queries to answer
    #[arg(long, default_value_t = 100)]
    count: usize,
    #[arg(short, default_value_t = 10)]
    k: usize,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn run(args: &Args) -> Result<()> {
    let retriever = Retriever::open(&args.retriever, &Backend::named("auto")?)?;
    let search = Search { k: args.k, ..Search::default() };
    retriever.search(&["warm up"], &search)?;
    let mut seconds = Vec::new();
    for query in gr::corpus::read_queries(&args.queries)?.iter().take(args.count) {
        let start = Instant::now();
        retriever.search(&[&query.text], &search)?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("gr: {:.2} ms a query", 1000.0 * seconds[seconds.len() / 2]);
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    rayon::scope(|_| run(&args))
}
