//! `gr eval`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};

use super::Saved;
use crate::eval::{Comparison, Level, Summary, TestSet};
use crate::terminal::printable;

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    saved: Saved,
    /// A BEIR folder, or a file with a query and a document id on each line
    collection: PathBuf,
    /// Also score other systems' results, in the form of `gr search --format jsonl`
    #[arg(long, value_name = "FILE")]
    beside: Vec<PathBuf>,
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
            let others = self.beside.iter().map(|file| test_set.summarise(file, level)).collect::<Result<Vec<_>>>()?;
            let mut comparison = test_set.compare(&mut retriever, level)?;
            comparison.systems.extend(others);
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
    let Comparison { queries, metrics, systems, .. } = comparison;
    writeln!(out, "Percent, by {level}; test queries: {queries}\n{:19}{header}  {}, 95% interval", "", metrics[0])?;
    for Summary { name, values, headline } in systems {
        let cells = metrics.iter().zip(values).map(|(metric, value)| format!("{value:>0$.1}", width(metric)));
        let (name, cells) = (printable(name), cells.collect::<String>());
        writeln!(out, "  {name:17}{cells}  {:.1} to {:.1}", headline.low, headline.high)?;
    }
    Ok(())
}

fn print_lines(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    let Comparison { level, queries, metrics, systems, .. } = comparison;
    for Summary { name, values, headline } in systems {
        let metrics: Map<String, Value> =
            metrics.iter().zip(values).map(|(&metric, &value)| (metric.into(), value.into())).collect();
        let line =
            json!({"system": name, "level": level, "queries": queries, "metrics": metrics, "headline": headline});
        writeln!(out, "{line}")?;
    }
    Ok(())
}
