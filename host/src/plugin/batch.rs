//! Spreads one stage's items over instances of a plugin.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

use super::limits::{bytes, exceeded};
use super::sandbox::Sandbox;
use super::{Interface, Plugin, View};
use crate::seed;

/// One plugin's work on a row of items.
pub struct Job<'a> {
    pub plugin: &'a Plugin,
    pub interface: Interface,
    pub items: usize,
    view: &'a View,
}

impl<'a> Job<'a> {
    pub fn new(plugin: &'a Plugin, interface: Interface, view: &'a View, items: usize) -> Self {
        Self { plugin, interface, items, view }
    }

    /// The seed of one item, whichever batch it is in.
    pub fn seed(&self, seed: u64, item: usize) -> u64 {
        seed::derive(seed, &format!("{} {}", self.plugin.name(), self.interface), item as u64)
    }

    /// One result for each of `items`: what `call` gets from the plugin, once `check` has passed it.
    /// Each batch has a fresh instance, so that no result can depend on which thread ran what.
    pub fn run<T: Serialize, U: Send>(
        &self,
        items: Range<usize>,
        call: impl Fn(&mut Sandbox, Range<usize>) -> Result<Vec<T>> + Sync,
        check: impl Fn(usize, T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let limits = &self.plugin.limits;
        let (size, returned) = (limits.batch.max(1), AtomicUsize::new(0));
        let run_batch = |start: usize| {
            let batch = start..items.end.min(start.saturating_add(size));
            let results = one_each(call(&mut self.plugin.start(self.view)?, batch.clone())?, batch.len())?;
            let output = serde_json::to_vec(&results)?.len();
            let within = returned.fetch_add(output, Ordering::Relaxed) + output <= bytes(limits.stage_output_mib);
            ensure!(within, exceeded("returned more", "stage_output_mib", limits.stage_output_mib));
            batch.zip(results).map(|(item, result)| check(item, result)).collect()
        };
        let batches: Vec<Vec<U>> = self
            .plugin
            .blame(self.interface, || items.clone().into_par_iter().step_by(size).map(run_batch).collect())?;
        Ok(batches.into_iter().flatten().collect())
    }
}

pub fn one_each<T>(results: Vec<T>, items: usize) -> Result<Vec<T>> {
    ensure!(results.len() == items, "it returned {} results for {items} items", results.len());
    Ok(results)
}
