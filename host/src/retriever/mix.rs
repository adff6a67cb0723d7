//! How much each kind of evidence counts for a query: it depends on whether that names a topic,
//! asks a question or quotes a passage.

use std::collections::HashSet;

use super::{SearchSettings, System};
use crate::lexicon::terms;

#[derive(Clone, Copy, Default)]
pub struct Mix {
    pub guide: f32,
    pub wording: f32,
    pub tokens: f32,
    pub opening: f32,
}

impl Mix {
    /// For a query of so many `tokens`.
    pub fn of(system: System, settings: &SearchSettings, query: &str, tokens: usize) -> Self {
        match system {
            System::Bm25 => Self { guide: 1.0, ..Self::default() },
            System::Untrained | System::Supervised | System::Unguided => Self::default(),
            System::Full => {
                let (detail, fade) = (detail(tokens), fade(query));
                Self {
                    guide: settings.guide * fade,
                    wording: settings.guide * settings.wording * fade * detail,
                    tokens: settings.tokens * fade * detail,
                    opening: settings.opening * (1.0 - detail),
                }
            }
        }
    }
}

/// Near 0 for a topic, which any passage may mention, and 1 for a whole question.
fn detail(tokens: usize) -> f32 {
    const QUESTION_TOKENS: f32 = 10.0;
    (tokens as f32 / QUESTION_TOKENS).min(1.0)
}

/// 1 for a question, and near 0 for a whole passage, which shares many words with others by chance.
fn fade(query: &str) -> f32 {
    const QUESTION_TERMS: f32 = 25.0;
    const PASSAGE_TERMS: f32 = 45.0;
    /// Enough that a pasted passage still finds itself, however little of it the model reads.
    const FAINTEST: f32 = 0.05;
    let terms = terms(query).collect::<HashSet<_>>().len() as f32;
    ((PASSAGE_TERMS - terms) / (PASSAGE_TERMS - QUESTION_TERMS)).clamp(FAINTEST, 1.0)
}
