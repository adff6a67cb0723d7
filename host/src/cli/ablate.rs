//! `gr ablate`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::eval::Format;
use super::settings::Settings;
use crate::ablate::{GROUPS, Outcome, ablate, rows};
use crate::error::bad_input;
use crate::eval::TestSet;
use crate::pipeline::Run;
use crate::recipe::{Layer, Recipe};
use crate::retriever::Store;
use crate::terminal::{counted, note, printable};

#[derive(Args)]
pub struct Ablate {
    #[command(flatten)]
    settings: Settings,
    /// Test queries: a BEIR folder or a two-column file [default: the corpus's own]
    #[arg(long, value_name = "COLLECTION")]
    test: Option<PathBuf>,
    /// Run only these groups of rows
    #[arg(long, value_name = "GROUP", value_delimiter = ',', value_parser = PossibleValuesParser::new(GROUPS))]
    only: Vec<String>,
    /// Add a row that adds a plugin, or that changes settings: 'KEY=VALUE; KEY=VALUE'
    #[arg(long, value_name = "PLUGIN|SETTINGS")]
    row: Vec<String>,
    /// Add a row whose queries come from this writer, such as a docT5query model
    #[arg(long, value_name = "WRITER")]
    other_writer: Vec<String>,
    /// Train each row with this many seeds
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: u64,
    /// Print the plan and the rows, and stop
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

impl Ablate {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let layers = self.settings.layers()?;
        let base = Run::prepare(Recipe::from_layers(&layers)?)?;
        let no_queries = || {
            let hint =
                "give them with --test FILE: on each line, a query, a tab and the id of the document that answers it";
            bad_input("cannot compare recipes", "there are no test queries for these documents", hint)
        };
        let test_set = match &self.test {
            Some(collection) => TestSet::read(collection, base.corpus())?,
            None => base.test_set()?.ok_or_else(no_queries)?,
        };
        let own = self.row.iter().map(|row| Ok((row.clone(), own_layers(row)?))).collect::<Result<_>>()?;
        let rows = rows(&base, &self.other_writer, own, &self.only)?;
        if rows.is_empty() {
            let hint = "identifiers needs a Llama or Mistral model, writer needs --writer or --other-writer, and yours needs --row";
            return Err(bad_input("cannot compare recipes", "no row of these groups applies to this recipe", hint));
        }
        // A row that cannot run should say so now, and not after the rows before it.
        rows.iter().try_for_each(|row| row.prepare(&layers, 0).map(drop))?;
        base.announce()?;
        note(format!("\nRows, each about one such run, with {}", counted(self.seeds as usize, "seed")));
        rows.iter().for_each(|row| note(format!("  {:13}{}", row.group, row.name)));
        if self.dry_run {
            return Ok(());
        }
        base.fetch()?;
        let outcomes = ablate(&layers, &rows, self.seeds, &test_set, &Store::claim(&base.recipe.out)?)?;
        note(format!("\nThe rows' stages stay in {} until the next `gr run` there.\n", base.recipe.out.display()));
        match self.format {
            Format::Text => print_tables(out, &outcomes),
            Format::Jsonl => {
                outcomes.iter().try_for_each(|outcome| Ok(writeln!(out, "{}", serde_json::to_string(outcome)?)?))
            }
        }
    }
}

fn own_layers(row: &str) -> Result<Vec<Layer>> {
    if row.contains('=') {
        return row.split(';').map(|assignment| Layer::assignment(assignment.trim())).collect();
    }
    Ok(vec![Layer::of("--row", "plugins", vec![row])])
}

fn print_tables(out: &mut dyn Write, outcomes: &[Outcome]) -> Result<()> {
    let metrics = outcomes[0].level.metrics();
    let width = outcomes.iter().map(|outcome| outcome.row.chars().count()).max().unwrap_or(0) + 2;
    let others: String = metrics[1..].iter().map(|metric| format!("  {metric}")).collect();
    writeln!(
        out,
        "Percent, for the model alone; \"full\" is the full system's {}. Intervals are 95%, over the test queries.",
        metrics[0]
    )?;
    writeln!(out, "{:width$}{:>21}{:>24}{others}  full", "", metrics[0], "change")?;
    for Outcome { row, unguided, full, headline, by_seed, change, .. } in outcomes {
        let headline = format!("{:.1} ({:.1} to {:.1})", headline.mean, headline.low, headline.high);
        let difference = change.as_ref().map(|change| change.difference);
        let difference =
            difference.map(|by| format!("{:+.1} ({:+.1} to {:+.1})", by.mean, by.low, by.high)).unwrap_or_default();
        let others =
            metrics.iter().zip(unguided).skip(1).map(|(metric, value)| format!("  {value:>0$.1}", metric.len()));
        let seeds: Vec<String> = by_seed.iter().map(|value| format!("{value:.1}")).collect();
        let seeds = if seeds.len() > 1 { format!("  by seed: {}", seeds.join(" ")) } else { String::new() };
        writeln!(
            out,
            "{:width$}{headline:>21}{difference:>24}{}{:6.1}{seeds}",
            printable(row),
            others.collect::<String>(),
            full[0]
        )?;
    }
    let contests: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| {
            outcome.change.as_ref().and_then(|change| Some((outcome, change, change.jaccard.as_ref()?)))
        })
        .collect();
    if !contests.is_empty() {
        writeln!(
            out,
            "\nJaccard: for what percent of test queries one row's synthetic queries come closer than another's."
        )?;
    }
    for (outcome, change, contest) in contests {
        writeln!(
            out,
            "  {} over {}: wins {:.1}, loses {:.1}",
            change.from,
            printable(&outcome.row),
            contest.wins,
            contest.losses
        )?;
    }
    Ok(())
}
