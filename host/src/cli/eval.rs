//! `gr eval`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};

use super::Saved;
use crate::eval::{Comparison, Level, TestSet};

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    saved: Saved,
    /// A BEIR folder, or a file with a query and a document id on each line
    collection: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Jsonl,
}

impl Eval {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let mut retriever = self.saved.open()?;
        let test_set = TestSet::read(&self.collection, retriever.corpus())?;
        for &level in test_set.levels() {
            let comparison = test_set.compare(&mut retriever, level)?;
            match self.format {
                Format::Text => print_comparison(out, &comparison)?,
                Format::Jsonl => print_lines(out, &comparison)?,
            }
        }
        Ok(())
    }
}

pub fn print_comparison(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    let level = if comparison.level == Level::Passage { "passage" } else { "document" };
    let width = |metric: &str| metric.len() + 2;
    let header: String = comparison.metrics.iter().map(|metric| format!("{metric:>0$}", width(metric))).collect();
    writeln!(out, "Percent, by {level}; test queries: {}\n{:19}{header}", comparison.queries, "")?;
    for (system, values) in &comparison.systems {
        let cells =
            comparison.metrics.iter().zip(values).map(|(metric, value)| format!("{value:>0$.1}", width(metric)));
        writeln!(out, "  {system:17}{}", cells.collect::<String>())?;
    }
    Ok(())
}

fn print_lines(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    for (system, values) in &comparison.systems {
        let metrics: Map<String, Value> =
            comparison.metrics.iter().zip(values).map(|(&metric, &value)| (metric.into(), value.into())).collect();
        writeln!(
            out,
            "{}",
            json!({"system": system, "level": comparison.level, "queries": comparison.queries, "metrics": metrics})
        )?;
    }
    Ok(())
}
