//! Conditions that a query's own words set, combined from every plugin that reads some.

use std::ops::{Bound, Range};
use std::sync::{Arc, PoisonError};

use anyhow::{Result, ensure};

use super::batch::one_each;
use super::bindings::{constraints as wit, types};
use super::sandbox::{Sandbox, call};
use super::{Interface, Plugin, Plugins, View, records};
use crate::corpus::{Filter, Scalar, Test};

/// Bytes of a query that ask for one thing. Parts may overlap. A unit matches a query when it
/// passes all the constraints of any one part.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub span: Range<usize>,
    pub constraints: Vec<Constraint>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub filter: Filter,
    /// The bytes of the query that name it, cue words included.
    pub words: Range<usize>,
    /// From 0 to 1. It scales the boost.
    pub confidence: f32,
}

impl Plugins {
    /// Each query's parts. A query with no constraints has none.
    pub fn constraints(&self, view: &View, queries: &[&str]) -> Result<Vec<Vec<Part>>> {
        let mut combined = vec![Vec::new(); queries.len()];
        for plugin in self.exporting(Interface::Constraints).rev() {
            let inferred = plugin.blame(Interface::Constraints, || infer(plugin, view, queries))?;
            combined.iter_mut().zip(inferred).for_each(|(parts, earlier)| join(parts, earlier));
        }
        Ok(combined)
    }
}

/// A search cannot wait for a fresh instance to read the corpus's values again, so instances are reused.
fn infer(plugin: &Plugin, view: &View, queries: &[&str]) -> Result<Vec<Vec<Part>>> {
    let warm = || plugin.warm.lock().unwrap_or_else(PoisonError::into_inner);
    let sees_view = |sandbox: &Sandbox| {
        sandbox.store.data().view.as_ref().is_some_and(|seen| Arc::ptr_eq(&seen.corpus, &view.corpus))
    };
    let reused = warm().pop().filter(sees_view);
    let mut sandbox = reused.map_or_else(|| plugin.start(view), Ok)?;
    let mut inferred = Vec::new();
    for batch in queries.chunks(plugin.limits.batch.max(1)) {
        let texts: Vec<String> = batch.iter().map(|&query| query.into()).collect();
        for (query, parts) in batch.iter().zip(one_each(call!(sandbox, constraints.call_infer(&texts))?, batch.len())?)
        {
            inferred.push(checked(query, parts)?);
        }
    }
    warm().push(sandbox);
    Ok(inferred)
}

/// Adds an earlier plugin's constraints, on the fields that later ones left alone, to the parts
/// that hold their words, or else to every part.
fn join(parts: &mut Vec<Part>, earlier: Vec<Part>) {
    if parts.is_empty() {
        *parts = earlier;
        return;
    }
    let taken: Vec<_> = parts.iter().flat_map(|part| &part.constraints).map(|held| held.filter.field.clone()).collect();
    for constraint in earlier.into_iter().flat_map(|part| part.constraints) {
        let holds = |part: &Part| part.span.contains(&constraint.words.start);
        let is_held = parts.iter().any(holds);
        for part in parts.iter_mut().filter(|part| !is_held || holds(part)) {
            if !taken.contains(&constraint.filter.field) && !part.constraints.contains(&constraint) {
                part.constraints.push(constraint.clone());
            }
        }
    }
}

fn checked(query: &str, parts: Vec<wit::Part>) -> Result<Vec<Part>> {
    // The decoder tests every constraint against every unit.
    const MOST_CONSTRAINTS: usize = 1000;
    let count: usize = parts.iter().map(|part| part.constraints.len()).sum();
    ensure!(
        count.max(parts.len()) <= MOST_CONSTRAINTS.max(query.len()),
        "it gave one query over {MOST_CONSTRAINTS} constraints"
    );
    let bytes = |types::Span { start, end }| {
        let bytes = start as usize..end as usize;
        ensure!(query.get(bytes.clone()).is_some(), "it named the bytes {bytes:?}, which are no span of the query");
        Ok(bytes)
    };
    let constraint = |wit::Constraint { field, test, words, confidence }| {
        ensure!((0.0..=1.0).contains(&confidence), "it gave the confidence {confidence}, not 0 to 1");
        let test = match test {
            wit::Test::AnyOf(values) => Test::AnyOf(records::scalars(values)?),
            wit::Test::NoneOf(values) => Test::NoneOf(records::scalars(values)?),
            wit::Test::Range(wit::Interval { low, high }) => Test::Range(bound(low)?, bound(high)?),
        };
        Ok(Constraint { filter: Filter { field, test }, words: bytes(words)?, confidence })
    };
    let part = |wit::Part { span, constraints }| {
        Ok(Part { span: bytes(span)?, constraints: constraints.into_iter().map(constraint).collect::<Result<_>>()? })
    };
    parts.into_iter().filter(|_| count > 0).map(part).collect()
}

fn bound(bound: wit::Bound) -> Result<Bound<Scalar>> {
    let edge = |value| {
        let edge = records::scalar(value)?;
        ensure!(edge.order(&edge).is_some(), "it gave a range whose edge is no number or date");
        Ok(edge)
    };
    Ok(match bound {
        wit::Bound::Unbounded => Bound::Unbounded,
        wit::Bound::Included(value) => Bound::Included(edge(value)?),
        wit::Bound::Excluded(value) => Bound::Excluded(edge(value)?),
    })
}
