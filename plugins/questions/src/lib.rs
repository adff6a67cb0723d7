//! The paper's synthetic queries: the writer asks about a unit, its sentences and its metadata.

mod kind;
mod read;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU8;

use gr_sdk::{Plugin, Prompt, Queries, Query, Random, Replies, Request, Result, Settings, Unit, Value, passage};

use kind::Kind;

pub struct Questions {
    kinds: Vec<Kind>,
    counts: BTreeMap<Kind, NonZeroU8>,
    hint: String,
    temperature: f32,
}

impl Default for Questions {
    fn default() -> Self {
        Self { kinds: Kind::ALL.into(), counts: BTreeMap::new(), hint: String::new(), temperature: 0.7 }
    }
}

impl Plugin for Questions {
    const SETTINGS: &[(&str, &str)] = &[
        ("kinds", "which of chunk, sentence, constraint and hard to ask for, all by default"),
        ("counts", "for each kind, the questions in one reply, the run's count by default"),
        ("hint", "a sentence on how a question names this corpus's metadata"),
        ("temperature", "0.7 by default"),
    ];

    const NEEDS_WRITER: bool = true;

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read("kinds", &mut self.kinds)?;
        settings.read("counts", &mut self.counts)?;
        settings.read("hint", &mut self.hint)?;
        settings.read("temperature", &mut self.temperature)?;
        if (0.0..=2.0).contains(&self.temperature) { Ok(()) } else { Err("temperature: it is not 0 to 2".into()) }
    }
}

impl Questions {
    fn count(&self, kind: Kind, request: Request) -> u32 {
        // A writer repeats itself long before this.
        const MOST_IN_A_REPLY: u32 = 100;
        self.counts.get(&kind).map_or(request.count, |count| count.get().into()).min(MOST_IN_A_REPLY)
    }
}

impl Queries for Questions {
    fn prompts(&self, unit: &Unit, request: Request) -> Vec<Prompt> {
        let (mut prompts, mut random) = (Vec::new(), Random(unit.seed));
        for kind in Kind::ALL {
            // A kind keeps its seeds, and so its stored replies, when another is left out.
            let (mut random, count) = (Random(random.seed()), self.count(kind, request));
            if !self.kinds.contains(&kind) || kind.stage() != request.stage || count == 0 {
                continue;
            }
            let instruction = kind.instruction(count, &details(unit), &self.hint);
            prompts.extend(passages(kind, unit).iter().map(|passage| Prompt {
                temperature: self.temperature,
                tag: kind.name().into(),
                ..Prompt::about(passage, &instruction, 32 + count * kind.tokens_for_each(), random.seed())
            }));
        }
        prompts
    }

    fn queries(&self, unit: &Unit, request: Request, replies: &Replies) -> Result<Vec<Query>> {
        let mut queries = replies.read(|reply| {
            let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.name() == reply.tag) else { return Vec::new() };
            let count = self.count(kind, request);
            let questions = read::questions(reply, &kind.instruction(count, "", ""));
            questions.into_iter().take(count as usize).map(|text| unit.query(kind.name(), text.into())).collect()
        });
        let mut seen = BTreeSet::new();
        queries.retain(|query| seen.insert(query.text.to_lowercase()));
        Ok(queries)
    }
}

/// What the writer is shown, with a prompt for each.
fn passages(kind: Kind, unit: &Unit) -> Vec<String> {
    // Nothing can be asked about a heading or a "Read more."
    const SHORTEST_SENTENCE: usize = 20;
    let sentences = unit.sentences.iter().map(|span| span.of(&unit.text));
    let mut passages = match kind {
        Kind::Sentence => {
            sentences.filter(|text| text.len() >= SHORTEST_SENTENCE).map(|text| passage("", text)).collect()
        }
        Kind::Constraint if details(unit).is_empty() => Vec::new(),
        _ => vec![passage(&unit.title, &unit.text)],
    };
    passages.retain(|passage| !passage.is_empty());
    passages
}

/// The metadata that a question could name, a field to a line.
fn details(unit: &Unit) -> String {
    let line = |field: &gr_sdk::Field| {
        let values: Vec<_> = field.values.iter().filter(|value| value.is_sayable()).map(Value::to_string).collect();
        (!values.is_empty()).then(|| format!("{}: {}\n", field.name.replace('_', " "), values.join(", ")))
    };
    unit.metadata.iter().filter_map(line).collect()
}

gr_sdk::export!(Questions: queries);
