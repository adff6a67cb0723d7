use std::io::{self, BufWriter};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use gr::cli::Cli;
use gr::error::BadInput;
use gr::ranks::{self, Job};

/// Every op allocates its output, and the system's allocator would map each one afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let (cli, mut job) = (Cli::parse(), Job::default());
    let joined = if cli.shares_its_work() { job.join() } else { Ok(()) };
    // Inside the pool, a kernel starts at once on this thread, instead of waking another for it.
    let outcome = joined.and_then(|()| rayon::scope(|_| cli.execute(&mut BufWriter::new(io::stdout()))));
    let code = outcome.map_or_else(|error| report(&error), |()| 0);
    job.end(code);
    ExitCode::from(code)
}

/// Returns the exit code.
fn report(error: &anyhow::Error) -> u8 {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    let mut causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    if !ranks::leads() {
        // A fault in the input stops every rank and is worth telling once, so the leader gets time to end the job.
        std::thread::sleep(Duration::from_secs(3));
        causes[0] = format!("on rank {}, {}", ranks::index(), causes[0]);
    }
    gr::terminal::alert(format!("error: {}", causes.join("\n  cause: ")));
    if error.chain().any(|cause| cause.is::<BadInput>()) { 2 } else { 1 }
}
