//! More metadata, merged from every plugin that finds some.

use std::ops::Range;

use anyhow::Result;

use super::batch::Job;
use super::bindings::types;
use super::sandbox::call;
use super::{Interface, Plugins, View, Writer, records};
use crate::corpus::{Metadata, Value};

impl Plugins {
    /// For each document, the fields that it does not have yet.
    pub fn attributes(&self, view: &View, seed: u64, writer: Option<&dyn Writer>) -> Result<Vec<Metadata>> {
        let corpus = &view.corpus;
        let mut merged = vec![Metadata::new(); corpus.document_count()];
        for plugin in self.exporting(Interface::Attributes) {
            let job = Job::new(plugin, Interface::Attributes, view, corpus.document_count());
            let records = |batch: Range<usize>| -> Vec<_> {
                batch.map(|at| records::document(corpus.document(at), job.seed(seed, at))).collect()
            };
            let mut unmerged = merged.iter_mut();
            job.converse(
                writer,
                |sandbox, batch| call!(sandbox, attributes.call_prompts(&records(batch))),
                |sandbox, batch, replies| {
                    let found = call!(sandbox, attributes.call_extract(&records(batch), replies))?;
                    Ok((found.fields, found.unreadable))
                },
                |at, fields| new_fields(fields, &corpus.document(at).metadata()),
                |found| {
                    found.into_iter().zip(&mut unmerged).for_each(|(found, merged)| merged.extend(found));
                    Ok(())
                },
            )?;
        }
        Ok(merged)
    }
}

fn new_fields(fields: Vec<types::Field>, held: &Metadata) -> Result<Metadata> {
    let checked = |types::Field { name, values }| {
        let mut scalars = records::scalars(values)?;
        Ok((
            records::label(name)?,
            if scalars.len() == 1 { Value::One(scalars.remove(0)) } else { Value::List(scalars) },
        ))
    };
    fields
        .into_iter()
        .filter(|field| !field.values.is_empty() && !held.contains_key(&field.name))
        .map(checked)
        .collect()
}
