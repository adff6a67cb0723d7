//! One test target, so that candle and wasmtime are linked once.

mod cli;
mod input;
mod model;
mod plugin;
mod ranks;
mod serve;
mod update;
mod writer;

use std::path::{Path, PathBuf};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture(name: &str) -> PathBuf {
    in_project("tests/fixtures").join(name)
}
