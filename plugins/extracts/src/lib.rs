//! Queries cut from a unit's own text, for runs with no writer.

use gr_sdk::{Extracts, Plugin, Queries, Query, Random, Replies, Request, Result, Settings, Stage, Unit, corpus};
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
    Joint,
}

impl Default for Extracting {
    fn default() -> Self {
        Self { kinds: vec![Kind::Sentence, Kind::Chunk, Kind::Hard] }
    }
}

impl Plugin for Extracting {
    const SETTINGS: &[(&str, &str)] =
        &[("kinds", "which of sentence, chunk, hard and joint to write (default: all but joint)")];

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
            Stage::Supervised => [(Kind::Sentence, count - chunks), (Kind::Chunk, chunks)],
            Stage::Preference => [(Kind::Hard, count), (Kind::Joint, random.round(count as f32 / 2.0))],
        };
        let mut queries = Vec::new();
        for (kind, share) in shares {
            let random = &mut Random(random.seed());
            for nth in (0..share).filter(|_| self.kinds.contains(&kind)) {
                // One from each stretch of the text, so that all of it is covered.
                let place = (nth as f32 + random.fraction()) / share as f32;
                queries.extend(match kind {
                    Kind::Sentence => Some(unit.query("sentence", extracts.sentence(place, random))),
                    Kind::Chunk => Some(unit.query("chunk", extracts.chunk(random))),
                    Kind::Hard => Some(unit.query("hard", extracts.hard(place, random))),
                    Kind::Joint => joint(unit, extracts.sentence(place, random), random),
                });
            }
        }
        Ok(queries)
    }
}

/// A query that takes two documents to answer: the unit's `clause`, and one from a related unit.
fn joint(unit: &Unit, clause: String, random: &mut Random) -> Option<Query> {
    const PARTNERS: u32 = 5;
    const JOINTS: &[&str] = &[", and ", ", while ", " and ", ", compared with "];
    let partners = corpus::related(unit.index, PARTNERS);
    let partner = (!partners.is_empty()).then(|| random.pick(&partners))?;
    let (other, joint) = (Extracts::new(partner)?.sentence(random.fraction(), random), *random.pick(JOINTS));
    Some(Query { text: [clause, other].join(joint), kind: "joint".into(), positives: vec![unit.index, partner.index] })
}

gr_sdk::export!(Extracting: queries);
