//! Asks one plugin what a run would ask it, and puts its answers into words.

use std::iter::repeat;
use std::sync::OnceLock;

use anyhow::{Result, bail};

use crate::best::best;
use crate::plugin::{
    Constraint, Identifiers, Interface, Part, Plugins, Prompt, Ranked, Reply, Stage, SyntheticQuery, View, Writer,
};
use crate::recipe::Recipe;

/// The most units that get queries and negatives, and whose words are parsed as queries.
const SAMPLE: usize = 200;

pub struct Trial<'a> {
    /// Only the one on trial.
    pub plugins: Plugins,
    pub view: View,
    pub recipe: &'a Recipe,
    pub queries: &'a [String],
}

/// A document, a unit or a query, and what the plugin gave for it.
#[derive(PartialEq)]
pub struct Answer {
    pub item: String,
    pub lines: Vec<String>,
}

/// A writer that keeps the prompts, and then stops the work.
#[derive(Default)]
struct Listener(OnceLock<Vec<Prompt>>);

impl Writer for Listener {
    fn answer(&self, prompts: &[Prompt]) -> Result<Vec<Reply>> {
        self.0.get_or_init(|| prompts.into());
        bail!("there is no writer")
    }
}

impl Trial<'_> {
    /// What it would ask a writer first.
    pub fn prompts(&self, interface: Interface) -> Result<Vec<Prompt>> {
        let listener = Listener::default();
        let answers = self.answers(interface, Some(&listener));
        listener.0.into_inner().map_or_else(|| answers.map(|_| Vec::new()), Ok)
    }

    pub fn answers(&self, interface: Interface, writer: Option<&dyn Writer>) -> Result<Vec<Answer>> {
        match interface {
            Interface::Attributes => self.attributes(writer),
            Interface::Identifiers => self.identifiers(writer),
            Interface::Queries => self.synthetic_queries(writer),
            Interface::Negatives => self.negatives(),
            Interface::Constraints => self.constraints(),
        }
    }

    /// The other strategies see the attributes, as they do in a run.
    pub fn add_attributes(&mut self) -> Result<()> {
        let found = self.plugins.attributes(&self.view, self.recipe.seed, None)?;
        self.view = View::new(self.view.corpus.with_attributes(found));
        Ok(())
    }

    fn attributes(&self, writer: Option<&dyn Writer>) -> Result<Vec<Answer>> {
        let found = self.plugins.attributes(&self.view, self.recipe.seed, writer)?;
        let answers = self.view.corpus.documents().zip(found).map(|(document, fields)| Answer {
            item: format!("[{}] {}", document.id(), document.title()),
            lines: fields.iter().map(|(field, value)| format!("{field}={value}")).collect(),
        });
        Ok(answers.collect())
    }

    fn identifiers(&self, writer: Option<&dyn Writer>) -> Result<Vec<Answer>> {
        let texts = match self.plugins.identifiers(&self.view, self.recipe.seed, writer)? {
            Identifiers::Atomic => vec![vec!["atomic".into()]; self.view.corpus.unit_count()],
            Identifiers::Text(texts) => texts,
        };
        Ok(texts.into_iter().enumerate().map(|(unit, lines)| Answer { item: self.name(unit), lines }).collect())
    }

    fn synthetic_queries(&self, writer: Option<&dyn Writer>) -> Result<Vec<Answer>> {
        let (units, Recipe { examples, pairs, seed, effort, .. }) = (self.sample(), self.recipe);
        let mut queries = Vec::new();
        for (stage, count) in [(Stage::Supervised, examples.queries), (Stage::Preference, pairs.queries)] {
            queries.extend(self.plugins.queries(&self.view, &units, stage, effort.scale(count), *seed, writer)?);
        }
        let line = |query: &SyntheticQuery| format!("{}: {}", query.kind, query.text);
        let answer = |unit: &usize| Answer {
            item: self.name(*unit),
            lines: queries.iter().filter(|query| query.positives.contains(unit)).map(line).collect(),
        };
        Ok(units.iter().map(answer).collect())
    }

    /// BM25 stands in for the model.
    fn negatives(&self) -> Result<Vec<Answer>> {
        let Recipe { pairs, seed, .. } = self.recipe;
        let rank = |unit: usize| {
            let query = self.opening(unit);
            let others = self.view.lexicon.scores(&query).into_iter().enumerate().filter(|&(other, _)| other != unit);
            // Last, so that there are mistakes to find.
            let ranking = best(others, pairs.retrieve - 1).into_iter().map(|(other, _)| other).chain([unit]).collect();
            Ranked { query, positives: vec![unit], ranking }
        };
        let ranked = Vec::from_iter(self.sample().into_iter().map(rank));
        let picked = self.plugins.negatives(&self.view, &ranked, pairs.negatives, *seed)?;
        let answers = ranked.iter().zip(picked).map(|(ranked, units)| Answer {
            item: self.name(ranked.positives[0]),
            lines: units.into_iter().map(|unit| self.name(unit)).collect(),
        });
        Ok(answers.collect())
    }

    /// The user's queries come first.
    fn constraints(&self) -> Result<Vec<Answer>> {
        let openings = Vec::from_iter(self.sample().into_iter().map(|unit| self.opening(unit)));
        let queries = Vec::from_iter(self.queries.iter().chain(&openings).map(String::as_str));
        let answer = |(query, parts): (&&str, Vec<Part>)| {
            let numbered = (1..).zip(&parts).flat_map(|(number, part)| repeat(number).zip(&part.constraints));
            let lines = numbered.map(|(number, held)| format!("part {number}: {}", self.describe(held, query)));
            Answer { item: format!("“{query}”"), lines: lines.collect() }
        };
        Ok(queries.iter().zip(self.plugins.constraints(&self.view, &queries)?).map(answer).collect())
    }

    fn describe(&self, Constraint { filter, words, confidence }: &Constraint, query: &str) -> String {
        let line = format!("{filter}, from “{}”, confidence {confidence}", &query[words.clone()]);
        // Counting for every sampled query would outweigh the plugin's own time.
        if !self.queries.iter().any(|asked| asked == query) {
            return line;
        }
        let documents = self.view.corpus.fields().passing(filter);
        let passed = documents.iter().filter(|passes| **passes).count();
        format!("{line}; {passed} of {} documents pass", documents.len())
    }

    fn sample(&self) -> Vec<usize> {
        let units = self.view.corpus.unit_count();
        (0..units).step_by(units.div_ceil(SAMPLE)).collect()
    }

    fn name(&self, unit: usize) -> String {
        let document = self.view.corpus.document_of(unit);
        format!("unit {unit} [{}] {}", document.id(), document.title())
    }

    fn opening(&self, unit: usize) -> String {
        Vec::from_iter(self.view.corpus.context(unit).split_whitespace().take(16)).join(" ")
    }
}
