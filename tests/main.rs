//! One test target, so that candle and wasmtime are linked once.

mod plugin;
mod writer;
