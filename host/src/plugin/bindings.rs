//! The bindings generated from `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "complete",
    imports: { default: trappable },
    // Results are measured by their size as JSON.
    additional_derives: [serde::Serialize],
});

pub use self::exports::gr::strategy::{attributes, constraints, describe, identifiers, negatives, queries};
pub use self::gr::strategy::{corpus, log, types};

pub const PACKAGE: &str = "gr:strategy";
pub const VERSION: &str = "0.1.0";
