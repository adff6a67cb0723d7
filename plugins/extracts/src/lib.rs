//! Queries cut from a unit's own text, for runs with no writer.

use gr_sdk::{Extracts, Plugin, Queries, Query, Random, Replies, Request, Result, Settings, Stage, Unit};
use serde::Deserialize;

pub struct Extracting {
    kinds: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Sentence,
    Chunk,
    Hard,
}

impl Default for Extracting {
    fn default() -> Self {
        Self { kinds: vec![Kind::Sentence, Kind::Chunk, Kind::Hard] }
    }
}

impl Plugin for Extracting {
    const SETTINGS: &[(&str, &str)] = &[("kinds", "which of sentence, chunk and hard to write (default: all)")];

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read("kinds", &mut self.kinds)
    }
}

impl Queries for Extracting {
    fn queries(&self, unit: &Unit, request: Request, _: &Replies) -> Result<Vec<Query>> {
        let Some(extracts) = Extracts::new(unit) else { return Ok(Vec::new()) };
        let (random, count) = (&mut Random(unit.seed), request.count as usize);
        let chunks = random.round(count as f32 / 4.0);
        // A kind that is left out takes its share with it, so that an ablation changes nothing else.
        let shares = match request.stage {
            Stage::Supervised => vec![(Kind::Sentence, count - chunks), (Kind::Chunk, chunks)],
            Stage::Preference => vec![(Kind::Hard, count)],
        };
        let mut queries = Vec::new();
        for (kind, share) in shares {
            let random = &mut Random(random.seed());
            for nth in (0..share).filter(|_| self.kinds.contains(&kind)) {
                // One from each stretch of the text, so that all of it is covered.
                let place = (nth as f32 + random.fraction()) / share as f32;
                queries.push(match kind {
                    Kind::Sentence => unit.query("sentence", extracts.sentence(place, random)),
                    Kind::Chunk => unit.query("chunk", extracts.chunk(random)),
                    Kind::Hard => unit.query("hard", extracts.hard(place, random)),
                });
            }
        }
        Ok(queries)
    }
}

gr_sdk::export!(Extracting: queries);
