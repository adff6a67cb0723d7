//! More metadata, merged from every plugin that finds some.

use std::ops::Range;

use anyhow::Result;

use super::batch::Job;
use super::bindings::types;
use super::sandbox::call;
use super::writer::Answers;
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
            let answers =
                Answers::ask(&job, writer, |sandbox, batch| call!(sandbox, attributes.call_prompts(&records(batch))))?;
            let found = job.run(
                |sandbox, batch| {
                    let found = call!(sandbox, attributes.call_extract(&records(batch.clone()), &answers.of(batch)))?;
                    answers.count_unreadable(found.unreadable);
                    Ok(found.fields)
                },
                |at, fields| new_fields(fields, &corpus.document(at).metadata()),
            )?;
            answers.report(&job)?;
            merged.iter_mut().zip(found).for_each(|(merged, found)| merged.extend(found));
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
