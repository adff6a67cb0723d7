//! Putting a passage to the writer.

use crate::Prompt;

/// A title and as much of its text as a small writer's window is sure to hold.
pub fn passage(title: &str, text: &str) -> String {
    const LONGEST: usize = 5000;
    format!("{title}\n{}", &text[..text.floor_char_boundary(LONGEST)]).trim().into()
}

impl Prompt {
    /// Asks for the likeliest reply. The instruction follows the passage, where a small model heeds it best.
    pub fn about(passage: &str, instruction: &str, max_tokens: u32, seed: u64) -> Self {
        let text = format!("Passage:\n{passage}\n\n{instruction}");
        Self { text, passage: passage.into(), temperature: 0.0, max_tokens, seed, tag: String::new() }
    }
}
