//! The four kinds of question, and how each is asked for.

use gr_sdk::Stage;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Chunk,
    Sentence,
    Constraint,
    Hard,
}

const STAND_ALONE: &str = "The person asking has never seen the passage, so name things in full, and never write \
    \"this\", \"the context\", \"the article\" or \"the passage\". Do not repeat these instructions.";
const AS_A_LIST: &str = "Put each question on its own line after a dash. Give no answers and no other text.";

impl Kind {
    pub const ALL: [Self; 4] = [Self::Chunk, Self::Sentence, Self::Constraint, Self::Hard];

    pub fn name(self) -> &'static str {
        ["chunk", "sentence", "constraint", "hard"][self as usize]
    }

    pub fn stage(self) -> Stage {
        if self == Self::Hard { Stage::Preference } else { Stage::Supervised }
    }

    pub fn tokens_for_each(self) -> u32 {
        match self {
            Self::Chunk | Self::Sentence => 32,
            Self::Constraint | Self::Hard => 56,
        }
    }

    /// Only [`Self::Constraint`] shows the unit's `details` and the user's `hint`.
    pub fn instruction(self, count: u32, details: &str, hint: &str) -> String {
        match self {
            Self::Chunk | Self::Sentence => format!(
                "Write {count} different questions that the passage above answers. Make each specific enough to \
                 single it out in a very large collection. {AS_A_LIST}"
            ),
            Self::Constraint => format!(
                "Details:\n{details}\nWrite {count} different questions that the passage above answers. Each must \
                 also narrow the search by naming one or more of the details, and not always the same ones. \
                 {hint}\n{STAND_ALONE} {AS_A_LIST}"
            ),
            Self::Hard => format!(
                "Write up to {count} different searches, as difficult as you can make them, that the passage above \
                 still answers. Avoid its wording. {STAND_ALONE} Give each as two lines: \"- Query:\" with the \
                 search, then \"Answer:\" with a few words."
            ),
        }
    }
}
