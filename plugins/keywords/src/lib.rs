//! Names a unit by its keywords: the writer's if there is one, or else those with the highest TF-IDF.

use std::num::NonZeroU8;

use gr_sdk::{
    Extracts, Identifier, Identifiers, Plugin, Prompt, Replies, Reply, Result, Settings, Unit, after_label, list_items,
    passage,
};

pub struct Keywords {
    count: NonZeroU8,
    extract: bool,
}

impl Default for Keywords {
    fn default() -> Self {
        Self { count: const { NonZeroU8::new(5).unwrap() }, extract: false }
    }
}

impl Plugin for Keywords {
    const SETTINGS: &[(&str, &str)] = &[
        ("count", "the most keywords in an identifier, 5 by default"),
        ("extract", "true to use TF-IDF even in a run with a writer"),
    ];

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read("count", &mut self.count)?;
        settings.read("extract", &mut self.extract)
    }
}

impl Identifiers for Keywords {
    fn prompts(&self, unit: &Unit) -> Vec<Prompt> {
        let (count, passage) = (self.count.get(), passage(&unit.title, &unit.text));
        if self.extract || passage.is_empty() {
            return Vec::new();
        }
        // Given any more rules than this, a small writer copies the passage instead.
        let instruction = format!("List {count} keywords that best describe the passage, separated by commas.");
        vec![Prompt::about(&passage, &instruction, 40 + 12 * u32::from(count), unit.seed)]
    }

    fn identifier(&self, unit: &Unit, replies: &Replies) -> Result<Identifier> {
        let count = self.count.get().into();
        let mut keywords = replies.read(read);
        if keywords.is_empty() {
            let extracted = Extracts::new(unit).map_or(vec!["blank"], |extracts| extracts.keywords(count));
            keywords = extracted.into_iter().map(str::to_lowercase).collect();
        }
        keywords.truncate(count);
        Ok(Identifier::Text(vec![keywords.join(", ")]))
    }
}

/// Writers also put all their keywords on one line, or write sentences instead.
fn read(reply: &Reply) -> Vec<String> {
    let lines = list_items(reply).into_iter().map(|line| after_label(line, "keywords").unwrap_or(line));
    let mut keywords = Vec::new();
    for line in lines {
        let line = line.split_once(": ").map_or(line, |(keyword, _explanation)| keyword.trim_matches('*'));
        let pieces: Vec<_> = line.split(", ").map(|piece| piece.trim().trim_end_matches('.').to_lowercase()).collect();
        let is_prose = pieces.iter().any(|piece| piece.split_whitespace().count() > 5 || piece.len() > 60);
        for piece in pieces {
            if !is_prose && !piece.is_empty() && !keywords.contains(&piece) {
                keywords.push(piece);
            }
        }
    }
    keywords
}

gr_sdk::export!(Keywords: identifiers);
