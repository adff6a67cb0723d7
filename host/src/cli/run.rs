//! `gr run`

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use clap::Args;

use super::eval::print_comparison;
use super::search::print_answer;
use super::settings::Settings;
use crate::pipeline;
use crate::ranks;
use crate::recipe::Recipe;
use crate::report;
use crate::retriever::{Retriever, Search, Store};
use crate::terminal::{note, printable, spoken};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    settings: Settings,
    /// Print the plan and stop
    #[arg(long)]
    dry_run: bool,
}

impl Run {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let start = Instant::now();
        let run = pipeline::Run::prepare(Recipe::from_layers(&self.settings.layers()?)?)?;
        // Read now, so that a fault in it shows before the long work. Training never sees it.
        let test_set = run.test_set()?;
        run.announce()?;
        run.announce_preview();
        if self.dry_run {
            return Ok(());
        }
        ranks::lead(|| run.fetch())?;
        let folder = &run.recipe.out;
        let store = Store::claim(folder)?;
        note("\nStages");
        let manifest = run.train(&store, true)?;
        store.publish(&manifest)?;
        if !ranks::leads() {
            return Ok(());
        }
        note(format!("\nSaved the retriever in {} after {}.\n", folder.display(), spoken(start.elapsed())));

        let mut retriever = Retriever::open(folder, &run.backend)?;
        let comparison = test_set.map(|tests| tests.compare(&mut retriever, tests.levels()[0])).transpose()?;
        let report = report::write(&run.recipe, &manifest, retriever.corpus(), comparison.as_ref())?;
        match &comparison {
            Some(comparison) => print_comparison(out, comparison)?,
            None => writeln!(out, "Its quality is unmeasured: this run had no test queries.")?,
        }
        writeln!(out, "The run's report is {}", printable(&report.to_string_lossy()))?;
        let query = sample_query(&retriever);
        let at = if folder == Path::new("retriever") {
            String::new()
        } else {
            format!(" -r {}", quoted(&folder.to_string_lossy()))
        };
        writeln!(out, "\nA sample search:\n  gr search{at} -k 3 {}\n", quoted(&query))?;
        print_answer(out, &retriever.search(&[&query], &Search { k: 3, ..Search::default() })?[0])?;
        writeln!(out, "\nNext:\n  gr search{at} \"your question\"")?;
        writeln!(out, "  gr serve{at}")?;
        Ok(writeln!(
            out,
            "  gr eval{at} FILE    (on each line: a query, a tab, and the id of the document that answers it)"
        )?)
    }
}

/// The opening words of a document's title, or of its text.
fn sample_query(retriever: &Retriever) -> String {
    let corpus = retriever.corpus();
    let unit = corpus.unit_count() / 2;
    let words =
        Some(corpus.document_of(unit).title().trim()).filter(|title| !title.is_empty()).unwrap_or(corpus.text(unit));
    words.split_whitespace().take(8).collect::<Vec<_>>().join(" ").trim_start_matches('-').chars().take(80).collect()
}

/// One word for a shell.
fn quoted(text: &str) -> String {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if plain { text.into() } else { format!("'{}'", printable(text).replace('\'', r"'\''")) }
}
