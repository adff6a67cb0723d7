//! Synthetic queries, from every plugin that writes some.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::batch::Job;
use super::bindings::queries::{self, Query, Request};
use super::sandbox::call;
use super::{Interface, Plugins, View, Writer, records};
use crate::corpus::Corpus;
use crate::seed;
use crate::terminal::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Supervised,
    Preference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyntheticQuery {
    pub text: String,
    /// Such as `chunk`, `sentence`, `constraint` or `hard`.
    pub kind: String,
    /// The one or more units that answer it.
    pub positives: Vec<usize>,
    pub plugin: String,
}

pub type TakeQueries<'a> = &'a mut dyn FnMut(Vec<SyntheticQuery>) -> Result<()>;

impl Plugins {
    /// About `count` queries from each plugin for each of `units`, by plugin and then by unit.
    pub fn queries(
        &self,
        view: &View,
        units: &[usize],
        stage: Stage,
        count: u32,
        seed: u64,
        writer: Option<&dyn Writer>,
    ) -> Result<Vec<SyntheticQuery>> {
        let mut all = Vec::new();
        self.stream_queries(view, units, (stage, count), seed, writer, &mut |queries| {
            all.extend(queries);
            Ok(())
        })?;
        Ok(all)
    }

    /// As [`Self::queries`], but `take` gets them as they are written.
    pub fn stream_queries(
        &self,
        view: &View,
        units: &[usize],
        (stage, count): (Stage, u32),
        seed: u64,
        writer: Option<&dyn Writer>,
        take: TakeQueries,
    ) -> Result<()> {
        let seed = seed::derive(seed, "stage", stage as u64);
        let stage = match stage {
            Stage::Supervised => queries::Stage::Supervised,
            Stage::Preference => queries::Stage::Preference,
        };
        let request = Request { stage, count };
        for plugin in self.exporting(Interface::Queries) {
            let job = Job::new(plugin, Interface::Queries, view, units.len());
            let records = |batch: Range<usize>| -> Vec<_> {
                units[batch].iter().map(|&unit| records::unit(&view.corpus, unit, job.seed(seed, unit))).collect()
            };
            job.converse(
                writer,
                |sandbox, batch| call!(sandbox, queries.call_prompts(&records(batch), request)),
                |sandbox, batch, replies| {
                    let written = call!(sandbox, queries.call_write(&records(batch), request, replies))?;
                    Ok((written.queries, written.unreadable))
                },
                |_, queries| queries.into_iter().map(|query| checked(query, &view.corpus, plugin.name())).collect(),
                |written: Vec<Vec<_>>| take(written.into_iter().flatten().collect()),
            )?;
        }
        Ok(())
    }
}

fn checked(Query { text, kind, positives }: Query, corpus: &Corpus, plugin: &str) -> Result<SyntheticQuery> {
    let (text, positives) = (one_line(&text), records::units(corpus, positives)?);
    ensure!(!text.is_empty(), "it gave an empty query");
    ensure!(!positives.is_empty(), "it gave a query that no unit answers");
    Ok(SyntheticQuery { text, kind: records::label(kind)?, positives, plugin: plugin.into() })
}
