//! The stages that hold text: each loses all that is about a unit that has gone, and gains the new units'.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Rewrite, Strategies, Update};
use crate::corpus::{Corpus, Cut, Document, StoredDocument};
use crate::files::read_json;
use crate::pipeline::examples::Pairs;
use crate::pipeline::outputs::{
    IDENTIFIERS, PAIRS, QUERIES, save_corpus, save_identifiers, save_queries, with_attributes,
};
use crate::plugin::{self, Identifiers, Interface, SyntheticQuery, View};
use crate::records::{Records, Spool};
use crate::retriever::Stage;
use crate::terminal::counted;

impl Update<'_> {
    /// The documents that stay, with the units that they had, and then the added ones.
    pub(super) fn revised_corpus(
        &self,
        key: &str,
        stays: &[bool],
        added: &[Document],
        strategies: Option<&Strategies>,
    ) -> Result<Stage> {
        self.store.stage("corpus", key, |folder| {
            let kept = || self.corpus.documents().filter(|document| stays[document.number]).map(StoredDocument::to_cut);
            let mut new: Vec<Cut> = Vec::new();
            if let Some(strategies @ Strategies { recipe, plugins, .. }) = strategies {
                new.extend(added.iter().map(|document| document.clone().cut(recipe.units.words())));
                if plugins.exporting(Interface::Attributes).next().is_some() {
                    let all = View::new(kept().chain(new).collect());
                    let shown = strategies.shown(&all, all.corpus.document_count() - added.len());
                    let found = with_attributes(plugins, &shown, recipe.seed, strategies.writer())?;
                    new = documents_from(&found, found.document_count() - added.len()).collect();
                }
            }
            let corpus = kept().chain(new).collect();
            save_corpus(&View::new(corpus), folder)
        })
    }
}

impl Strategies {
    /// What to show a plugin that answers for a whole corpus, when only the documents from `first` on
    /// need an answer. All of it gives truer word weights, but a writer should not be asked about the rest.
    fn shown(&self, view: &View, first: usize) -> View {
        self.writer().map_or_else(|| view.clone(), |_| View::new(documents_from(&view.corpus, first).collect()))
    }
}

impl Rewrite<'_> {
    pub fn identifiers(&self) -> Result<Stage> {
        self.update.store.stage("identifiers", self.key, |folder| {
            let mut identifiers = read_json(&self.old("identifiers")?.join(IDENTIFIERS))?;
            if let Identifiers::Text(texts) = &mut identifiers {
                *texts = self.revision.kept.iter().filter_map(|&unit| texts.get(unit).cloned()).collect();
                let mut taken: HashSet<String> = texts.iter().flatten().map(|text| text.to_lowercase()).collect();
                let mut new = self.new_identifiers()?;
                for text in new.iter_mut().flatten() {
                    let mut numbered = [text.clone()].into_iter().chain((2..).map(|number| format!("{text} {number}")));
                    *text = numbered.find(|text| taken.insert(text.to_lowercase())).expect("numbers do not run out");
                }
                texts.extend(new);
            }
            save_identifiers(&identifiers, folder)
        })
    }

    /// The stage `queries`, with the new units' too, or `hard-queries`, without.
    pub fn queries(&self, name: &'static str) -> Result<Stage> {
        self.update.store.stage(name, self.key, |folder| {
            let old = Records::open(&self.old(name)?.join(QUERIES))?;
            let kept =
                |query: SyntheticQuery| Some(SyntheticQuery { positives: self.all_kept(&query.positives)?, ..query });
            save_queries(folder, |take| {
                old.iter().try_for_each(|query| take(Vec::from_iter(kept(query?))))?;
                let Some(strategies @ Strategies { recipe, plugins, .. }) =
                    self.strategies.filter(|_| name == "queries")
                else {
                    return Ok(());
                };
                let count = recipe.effort.scale(recipe.examples.queries);
                let units: Vec<usize> = self.new_units().filter(|_| count > 0).collect();
                let request = (plugin::Stage::Supervised, count);
                plugins.stream_queries(self.view, &units, request, recipe.seed, strategies.writer(), take)
            })
        })
    }

    /// An update trains no stage 2, so its data only shrinks.
    pub fn stage_2_data(&self) -> Result<Vec<Stage>> {
        if !self.update.old.stages.contains_key("pairs") || self.revision.kept.len() == self.update.corpus.unit_count()
        {
            return Ok(Vec::new());
        }
        let pairs = self.update.store.stage("pairs", self.key, |folder| {
            let kept = |Pairs { query, positives, negatives }| {
                let negatives: Vec<_> =
                    negatives.into_iter().filter_map(|unit| self.revision.renumbered(unit)).collect();
                Some(Pairs { query, positives: self.all_kept(&positives)?, negatives })
                    .filter(|pairs| !pairs.negatives.is_empty())
            };
            let (mut spool, mut negatives) = (Spool::create(&folder.join(PAIRS))?, 0);
            for pairs in Records::open(&self.old("pairs")?.join(PAIRS))?.iter() {
                spool.extend(kept(pairs?).inspect(|pairs| negatives += pairs.negatives.len()))?;
            }
            spool.finish().map(|_| counted(negatives, "negative"))
        })?;
        Ok(vec![self.queries("hard-queries")?, pairs])
    }

    pub fn new_units(&self) -> std::ops::Range<usize> {
        self.revision.kept.len()..self.view.corpus.unit_count()
    }

    /// A stage of the retriever as it was. It is checked, so that damage is not sealed into a new one.
    pub fn old(&self, stage: &str) -> Result<PathBuf> {
        self.update.old.verified(self.update.folder, stage)
    }

    fn new_identifiers(&self) -> Result<Vec<Vec<String>>> {
        let Some(strategies) = self.strategies else { return Ok(Vec::new()) };
        let shown = strategies.shown(self.view, self.view.corpus.document_of(self.new_units().start).number);
        match strategies.plugins.identifiers(&shown, strategies.recipe.seed, strategies.writer())? {
            Identifiers::Text(mut texts) => Ok(texts.split_off(texts.len() - self.new_units().len())),
            Identifiers::Atomic => bail!("the plugin gave atomic identifiers, and the retriever's are text"),
        }
    }

    /// A query may quote any unit that answers it, so it goes when one of them does.
    fn all_kept(&self, units: &[usize]) -> Option<Vec<usize>> {
        units.iter().map(|&unit| self.revision.renumbered(unit)).collect()
    }
}

fn documents_from(corpus: &Corpus, first: usize) -> impl Iterator<Item = Cut> {
    corpus.documents().skip(first).map(StoredDocument::to_cut)
}
