//! `gr search`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use console::style;
use serde::Serialize;

use super::Saved;
use crate::corpus::{Filter, Query, read_queries};
use crate::error::bad_input;
use crate::files::unreadable;
use crate::retriever::{self, Answer, System};
use crate::terminal::{cut, inert_json, note, one_line, printable};

#[derive(Args)]
pub struct Search {
    #[command(flatten)]
    saved: Saved,
    #[arg(required_unless_present = "queries", conflicts_with = "queries")]
    query: Option<String>,
    /// Answer each query of a file: BEIR's queries.jsonl, or plain lines
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// How many hits to give
    #[arg(short, value_name = "N", default_value = "10")]
    k: NonZeroUsize,
    /// Keep only documents that pass, such as desk=food, desk!=food or 'date>=2015-01-01'
    #[arg(long = "where", value_name = "FILTER")]
    filters: Vec<String>,
    /// Rank by the trained model alone
    #[arg(long)]
    unguided: bool,
    /// Give only each document's best passage (always, for trec)
    #[arg(long)]
    per_document: bool,
    /// Score every unit exactly, however large the corpus
    #[arg(long)]
    exact: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Jsonl,
    Trec,
}

#[derive(Serialize)]
struct Line<'a> {
    query_id: &'a str,
    query: &'a str,
    #[serde(flatten)]
    answer: &'a Answer<'a>,
}

impl Search {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let queries = self.read_queries()?;
        let search = retriever::Search {
            k: self.k.get(),
            filters: Filter::parse_all(&self.filters)?,
            system: if self.unguided { System::Unguided } else { System::Full },
            // A TREC run may name a document only once for a query.
            per_document: self.per_document || self.format == Format::Trec,
            exact: self.exact,
        };
        let retriever = self.saved.open()?;
        for queries in queries.chunks(256) {
            let answers =
                retriever.search(&queries.iter().map(|query| query.text.as_str()).collect::<Vec<_>>(), &search)?;
            queries.iter().zip(&answers).try_for_each(|(query, answer)| self.print(out, query, answer))?;
        }
        Ok(())
    }

    fn read_queries(&self) -> Result<Vec<Query>> {
        match (&self.queries, self.query.as_deref().filter(|text| !text.trim().is_empty())) {
            (Some(path), _) => match read_queries(path)? {
                queries if queries.is_empty() => Err(unreadable(path, "it holds no query", "write one on each line")),
                queries => Ok(queries),
            },
            (None, Some(text)) => Ok(vec![Query { id: "1".into(), text: text.into(), evidence: Vec::new() }]),
            (None, None) => Err(bad_input("cannot search", "the query is empty", "run gr search \"your question\"")),
        }
    }

    fn print(&self, out: &mut dyn Write, query: &Query, answer: &Answer) -> Result<()> {
        match self.format {
            Format::Text if self.queries.is_none() => print_answer(out, answer)?,
            Format::Text => {
                writeln!(out, "{}", style(one_line(&format!("{}: {}", query.id, query.text))).underlined())?;
                print_answer(out, answer)?;
                writeln!(out)?;
            }
            Format::Jsonl => {
                writeln!(out, "{}", inert_json(&Line { query_id: &query.id, query: &query.text, answer })?)?
            }
            Format::Trec => {
                let column = |id: &str| printable(id).replace(char::is_whitespace, "_");
                for (rank, hit) in (1..).zip(&answer.hits) {
                    writeln!(out, "{} Q0 {} {rank} {} gr", column(&query.id), column(hit.doc_id), hit.score)?;
                }
            }
        }
        Ok(())
    }
}

pub fn print_answer(out: &mut dyn Write, answer: &Answer) -> Result<()> {
    const EXCERPT_WIDTH: usize = 220;
    for inferred in &answer.constraints {
        let effect = if inferred.strict { "Requiring" } else { "Preferring" };
        writeln!(out, "{}", one_line(&format!("{effect} {}, inferred from “{}”", inferred.filter, inferred.words)))?;
    }
    if answer.hits.is_empty() {
        note("No unit passes the filters.");
    }
    for (rank, hit) in (1..).zip(&answer.hits) {
        let heading = one_line(&format!("[{}] {}", hit.doc_id, hit.title));
        writeln!(out, "{rank:2}. {}", style(heading).bold())?;
        let mut facts = vec![format!("score {:.2}", hit.score), format!("identifier {}", hit.identifier)];
        facts.extend(hit.metadata.iter().map(|(field, value)| format!("{field}={}", cut(&value.to_string(), 40))));
        facts.extend(hit.misses.iter().map(|filter| format!("misses {filter}")));
        writeln!(out, "    {}", style(one_line(&facts.join(" · "))).dim())?;
        writeln!(out, "    {}", cut(hit.text, EXCERPT_WIDTH))?;
    }
    Ok(())
}
