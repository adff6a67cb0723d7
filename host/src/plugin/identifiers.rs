//! The units' names, from the last plugin that gives any.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::batch::Job;
use super::bindings::identifiers::Identifier;
use super::sandbox::call;
use super::{Interface, Plugins, View, Writer, records};
use crate::terminal::one_line;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Identifiers {
    /// Each unit has one token of its own.
    Atomic,
    /// For each unit, one or more texts. No two are the same, even in lower case.
    Text(Vec<Vec<String>>),
}

impl Plugins {
    pub fn identifiers(&self, view: &View, seed: u64, writer: Option<&dyn Writer>) -> Result<Identifiers> {
        let plugin = self.last(Interface::Identifiers, "atomic")?;
        let job = Job::new(plugin, Interface::Identifiers, view, view.corpus.unit_count());
        let units = |batch: Range<usize>| -> Vec<_> {
            batch.map(|unit| records::unit(&view.corpus, unit, job.seed(seed, unit))).collect()
        };
        let mut given = Vec::new();
        job.converse(
            writer,
            |sandbox, batch| call!(sandbox, identifiers.call_prompts(&units(batch))),
            |sandbox, batch, replies| {
                let assigned = call!(sandbox, identifiers.call_assign(&units(batch), replies))?;
                Ok((assigned.identifiers, assigned.unreadable))
            },
            texts,
            |texts| {
                given.extend(texts);
                Ok(())
            },
        )?;
        if given.iter().all(Option::is_none) {
            return Ok(Identifiers::Atomic);
        }
        let texts: Option<_> = given.into_iter().collect();
        let texts = plugin.blame(job.interface, || texts.context("it gave both atomic and text identifiers"))?;
        Ok(Identifiers::Text(distinct(texts)))
    }
}

/// `None` for an atomic identifier.
fn texts(unit: usize, identifier: Identifier) -> Result<Option<Vec<String>>> {
    const LONGEST: usize = 2000;
    let Identifier::Text(texts) = identifier else { return Ok(None) };
    let mut seen = HashSet::new();
    let tidied = texts.iter().map(|text| one_line(text));
    let texts: Vec<_> = tidied.filter(|text| !text.is_empty() && seen.insert(text.to_lowercase())).collect();
    ensure!(!texts.is_empty(), "it gave unit {unit} no identifier");
    ensure!(
        texts.iter().all(|text| text.len() <= LONGEST),
        "it gave unit {unit} an identifier of over {LONGEST} bytes"
    );
    Ok(Some(texts))
}

/// Numbers the second and later uses of a text. Case does not count, as some tokenizers drop it.
fn distinct(mut identifiers: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let given: HashSet<String> = identifiers.iter().flatten().map(|text| text.to_lowercase()).collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    for text in identifiers.iter_mut().flatten() {
        let folded = text.to_lowercase();
        let number = uses.entry(folded.clone()).or_default();
        *number += 1;
        if *number > 1 {
            while given.contains(&format!("{folded} {number}")) {
                *number += 1;
            }
            *text = format!("{text} {number}");
        }
    }
    identifiers
}
