//! Political leaning in news, for a corpus whose `leaning` is left, center or right.

mod leaning;

use gr_sdk::{Constraints, Part, Plugin, Queries, Query, Replies, Request, Result, Unit, constraint_queries};

const FIELD: &str = "leaning";

/// ADJECTIVE and CAMP name the leaning.
const PHRASINGS: &[&str] = &[
    "ADJECTIVE coverage of {}",
    "ADJECTIVE news about {}",
    "a ADJECTIVE perspective on {}",
    "ADJECTIVE articles on {}",
    "{} from a ADJECTIVE outlet",
    "{} in the ADJECTIVE press",
    "{}, ADJECTIVE view",
    "what does CAMP say about {}",
    "how does CAMP see {}",
    "{} according to CAMP",
];

#[derive(Default)]
pub struct AllSides;

impl Plugin for AllSides {
    fn fields(&self) -> Vec<String> {
        vec![FIELD.into()]
    }
}

impl Queries for AllSides {
    fn queries(&self, unit: &Unit, request: Request, _: &Replies) -> Result<Vec<Query>> {
        let leaning = unit.value(FIELD).map(|leaning| leaning.to_string().trim().to_lowercase()).unwrap_or_default();
        let adjectives: &[&str] = match leaning.as_str() {
            "left" => &["left-wing", "left-leaning", "liberal", "progressive"],
            "center" => &["centrist", "neutral", "nonpartisan", "moderate", "balanced"],
            "right" => &["right-wing", "right-leaning", "conservative"],
            _ => return Ok(Vec::new()),
        };
        Ok(constraint_queries(unit, request, |extract, extracts, random| {
            // People who ask for a leaning mostly ask about a broad topic.
            let subject = if random.chance(0.6) { extracts.topic(random) } else { extract };
            let adjective = *random.pick(adjectives);
            let phrasing = random.pick(PHRASINGS).replace("ADJECTIVE", adjective);
            phrasing.replace("CAMP", &format!("the {leaning}")).replace("{}", &subject)
        }))
    }
}

impl Constraints for AllSides {
    fn constraints(&self, query: &str) -> Result<Vec<Part>> {
        Ok(leaning::parts(query))
    }
}

gr_sdk::export!(AllSides: queries, constraints);
