use std::io::{self, BufWriter};
use std::process::ExitCode;

use clap::Parser;
use gr::cli::Cli;
use gr::error::BadInput;

/// Every op allocates its output, and the system's allocator would map each one afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::parse();
    // Inside the pool, a kernel starts at once on this thread, instead of waking another for it.
    let Err(error) = rayon::scope(|_| cli.execute(&mut BufWriter::new(io::stdout()))) else {
        return ExitCode::SUCCESS;
    };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    gr::terminal::note(format!("error: {}", causes.join("\n  cause: ")));
    ExitCode::from(if error.chain().any(|cause| cause.is::<BadInput>()) { 2 } else { 1 })
}
