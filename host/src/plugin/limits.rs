//! What a plugin may use up.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use wasmtime::{ResourceLimiter, ensure};

use crate::error::bad_input;

const VARIABLE: &str = "GR_LIMITS";

/// Time and memory are per batch, so that a larger corpus needs no higher limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The items in one call.
    pub batch: usize,
    /// For one call.
    pub seconds: f64,
    /// All of an instance's memories and tables together.
    pub memory_mib: usize,
    /// What one call returns.
    pub output_mib: usize,
    /// What a stage's calls return together, for up to 16,384 items.
    pub stage_output_mib: usize,
    /// All that a plugin ever logs. The rest is dropped.
    pub log_kib: usize,
    pub file_mib: usize,
    /// For compiling a plugin that is not in the cache.
    pub compile_seconds: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            batch: 64,
            seconds: 8.0,
            memory_mib: 512,
            output_mib: 64,
            stage_output_mib: 4096,
            log_kib: 16,
            file_mib: 64,
            compile_seconds: 120.0,
        }
    }
}

impl Limits {
    /// Lays `GR_LIMITS` over these. It is the only way to raise a search's limits: a retriever may be a stranger's.
    pub fn with_environment(&self) -> anyhow::Result<Self> {
        let Ok(text) = std::env::var(VARIABLE) else { return Ok(self.clone()) };
        let mut limits = toml::Table::try_from(self)?;
        let laid_over = text.replace(',', "\n").parse().and_then(|given: toml::Table| {
            limits.extend(given);
            limits.try_into()
        });
        laid_over.map_err(|cause: toml::de::Error| {
            bad_input(format!("cannot use {VARIABLE}"), cause.message(), "write it as seconds=30,memory_mib=2048")
        })
    }

    pub fn file_bytes(&self) -> usize {
        bytes(self.file_mib)
    }

    pub fn check_file(&self, file: &[u8]) -> anyhow::Result<()> {
        anyhow::ensure!(file.len() <= self.file_bytes(), exceeded("is larger", "file_mib", self.file_mib));
        Ok(())
    }
}

pub(super) fn bytes(mib: usize) -> usize {
    mib.saturating_mul(1 << 20)
}

/// The cause to give when the limit of this name is passed.
pub(super) fn exceeded(what: &str, name: &str, limit: impl std::fmt::Display) -> String {
    format!("it {what} than the limit allows ({name} = {limit}, which {VARIABLE} can raise)")
}

/// Sums an instance's memories and tables. Wasmtime's own limiter caps each one alone.
pub(super) struct Allowance {
    pub memory_mib: usize,
    pub used: usize,
    /// The most that any of the plugin's instances has used.
    pub peak: Arc<AtomicUsize>,
}

impl Allowance {
    /// Enough for the many core modules in a Python component.
    const MOST_OF_A_KIND: usize = 200;

    fn take(&mut self, more: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(more);
        ensure!(self.used <= bytes(self.memory_mib), "{}", exceeded("took more memory", "memory_mib", self.memory_mib));
        self.peak.fetch_max(self.used, Ordering::Relaxed);
        Ok(true)
    }
}

impl ResourceLimiter for Allowance {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        Self::MOST_OF_A_KIND
    }

    fn tables(&self) -> usize {
        Self::MOST_OF_A_KIND
    }

    /// Each memory reserves address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}
