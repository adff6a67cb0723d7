//! How much each kind of evidence counts for a query: it depends on whether that names a topic,
//! asks a question or quotes a passage.

use std::collections::HashSet;

use super::{SearchSettings, System};
use crate::lexicon::terms;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mix {
    pub guide: f32,
    pub wording: f32,
    pub tokens: f32,
    pub opening: f32,
}

impl Mix {
    /// For a query of so many `tokens`.
    pub fn of(system: System, settings: &SearchSettings, query: &str, tokens: usize) -> Self {
        // Any passage may mention a topic, so a few words say more of a document than of a passage.
        const QUESTION_TOKENS: f32 = 10.0;
        // A whole passage shares many words with others by chance, and BM25 adds them all up.
        const PASSAGE_TERMS: [f32; 2] = [25.0, 45.0];
        match system {
            System::Bm25 => Self { guide: 1.0, ..Self::default() },
            System::Untrained | System::Supervised | System::Unguided => Self::default(),
            System::Full => {
                let question = (tokens as f32 / QUESTION_TOKENS).min(1.0);
                let (terms, [from, to]) = (terms(query).collect::<HashSet<_>>().len() as f32, PASSAGE_TERMS);
                let guide = settings.guide * ((to - terms) / (to - from)).clamp(FAINTEST_GUIDE, 1.0);
                Self {
                    guide,
                    wording: guide * settings.wording * question,
                    tokens: settings.tokens * question,
                    opening: settings.opening * (1.0 - question),
                }
            }
        }
    }
}

/// Enough that a pasted passage still finds itself, however little of it the model reads.
const FAINTEST_GUIDE: f32 = 0.05;
