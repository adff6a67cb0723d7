//! Queries cut from a unit's own text, for runs with no writer.

use gr_sdk::{
    Extracts, Plugin, Queries, Query, Random, Replies, Request, Result, Settings, Stage, Unit, joint_queries,
};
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
        Self { kinds: vec![Kind::Sentence, Kind::Chunk, Kind::Hard, Kind::Joint] }
    }
}

impl Plugin for Extracting {
    const SETTINGS: &[(&str, &str)] = &[("kinds", "which of sentence, chunk, hard and joint to write (default: all)")];

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read("kinds", &mut self.kinds)
    }
}

impl Queries for Extracting {
    fn queries(&self, unit: &Unit, request: Request, _: &Replies) -> Result<Vec<Query>> {
        let Some(extracts) = Extracts::new(unit) else { return Ok(Vec::new()) };
        let (random, count) = (&mut Random(unit.seed), request.count as usize);
        let (first, second, second_part) = match request.stage {
            Stage::Supervised => (Kind::Sentence, Kind::Chunk, 0.25),
            Stage::Preference => (Kind::Hard, Kind::Joint, 0.5),
        };
        let seconds = random.round(second_part * count as f32);
        let mut queries = Vec::new();
        for (kind, share) in [(first, count - seconds), (second, seconds)] {
            let random = &mut Random(random.seed());
            // A kind that is left out takes its share with it, so that an ablation changes nothing else.
            let share = if self.kinds.contains(&kind) { share } else { 0 };
            // One from each stretch of the text, so that all of it is covered.
            let place = |nth: usize, random: &mut Random| (nth as f32 + random.fraction()) / share as f32;
            let mut each = |name, cut: &dyn Fn(f32, &mut Random) -> String| -> Vec<Query> {
                (0..share).map(|nth| unit.query(name, cut(place(nth, random), random))).collect()
            };
            queries.extend(match kind {
                Kind::Sentence => each("sentence", &|place, random| extracts.sentence(place, random)),
                Kind::Chunk => each("chunk", &|_, random| extracts.chunk(random)),
                Kind::Hard => each("hard", &|place, random| extracts.hard(place, random)),
                Kind::Joint => joint_queries(unit, share, random, |_, extract, _| extract),
            });
        }
        Ok(queries)
    }
}

gr_sdk::export!(Extracting: queries);
