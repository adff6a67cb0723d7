//! Reads queries: each part of one becomes a probe of its own, so that each gets its answer.

use anyhow::Result;

use super::inferred::{penalties, subject};
use super::mix::Mix;
use super::shortlist::{Probe, Reading};
use super::{Retriever, Search, System, Trained};
use crate::model::{Encoding, Index};
use crate::plugin::Part;

/// Each costs a pass over the corpus. A query with more is read as one whole.
const MOST_PARTS: usize = 16;

/// Some queries, as the models have read them.
pub struct Questions<'a> {
    retriever: &'a Retriever,
    search: &'a Search,
    asks: Vec<Vec<Ask<'a>>>,
    /// The different subjects, in order, and how many tokens each has.
    subjects: Vec<String>,
    lengths: Vec<usize>,
    /// Of each whole query: training teaches a model the words that name metadata.
    main: Option<Encoded<'a>>,
    /// Of each subject.
    untrained: Option<Encoded<'a>>,
}

struct Ask<'a> {
    subject: String,
    /// A document is charged for the one that it fits best.
    parts: &'a [Part],
}

type Encoded<'a> = (&'a Index, Vec<Encoding>);

impl<'a> Questions<'a> {
    pub fn read(
        retriever: &'a Retriever,
        queries: &[&str],
        parts: &'a [Vec<Part>],
        search: &'a Search,
    ) -> Result<Self> {
        let Retriever { template, blueprint, manifest, .. } = retriever;
        let asks_of = |(query, parts): (&&str, &'a Vec<Part>)| {
            if parts.is_empty() || parts.len() > MOST_PARTS || !blueprint.is_atomic() {
                return vec![Ask { subject: subject(query, 0..query.len(), parts), parts }];
            }
            parts.chunks(1).map(|own| Ask { subject: subject(query, own[0].span.clone(), parts), parts: own }).collect()
        };
        let asks: Vec<Vec<Ask>> = queries.iter().zip(parts).map(asks_of).collect();
        let mut subjects: Vec<String> = asks.iter().flatten().map(|ask| ask.subject.clone()).collect();
        subjects.sort();
        subjects.dedup();
        let inputs = template.queries(&subjects)?;
        let lengths = inputs.iter().map(|input| template.own_tokens(input).len()).collect();

        let encode = |trained: Option<Trained>, inputs: &[Vec<u32>]| {
            let index =
                trained.filter(|_| blueprint.is_atomic()).map(|trained| retriever.index(trained)).transpose()?;
            index.map(|index| anyhow::Ok((index, index.encode(template, inputs)?))).transpose()
        };
        let is_heeded = manifest.search.untrained > 0.0 || manifest.search.tokens > 0.0 && template.spec.token_states;
        let untrained = (search.system == System::Full && is_heeded).then_some(Trained::Not);
        // A first search loads its models side by side.
        let (main, untrained) =
            rayon::join(|| encode(search.system.model(), &template.queries(queries)?), || encode(untrained, &inputs));
        Ok(Self { retriever, search, asks, subjects, lengths, main: main?, untrained: untrained? })
    }

    /// One for each part of a query. With text identifiers there is just one, which has no readings.
    pub fn probes(&self, query: usize) -> impl Iterator<Item = Probe<'_>> {
        let (settings, corpus) = (&self.retriever.manifest.search, self.retriever.corpus());
        self.asks[query].iter().map(move |Ask { subject, parts }| {
            let at = self.subjects.partition_point(|earlier| earlier < subject);
            let main = self.main.iter().map(|(index, encodings)| (index, &encodings[query], 1.0));
            let untrained = self.untrained.iter().map(|(index, encodings)| (index, &encodings[at], settings.untrained));
            let readings = main.chain(untrained).map(|(index, encoding, weight)| Reading { index, encoding, weight });
            Probe {
                readings: readings.collect(),
                words: subject,
                mix: Mix::of(self.search.system, settings, subject, self.lengths[at]),
                penalties: penalties(corpus, &self.search.filters, parts, settings),
            }
        })
    }
}
