//! The places and topics that the plugin knows, and the words that point to each.

use std::sync::LazyLock;

use gr_sdk::{Field, Mention, Names, Words};

pub static PLACES: LazyLock<Glossary> = LazyLock::new(|| Glossary::new("place", include_str!("places.txt")));
pub static TOPICS: LazyLock<Glossary> = LazyLock::new(|| Glossary::new("topic", include_str!("topics.txt")));

pub struct Glossary {
    pub field: &'static str,
    /// Each line is `value: its other names; words that only hint at it`.
    lines: &'static str,
    terms: Names<Term>,
}

#[derive(PartialEq)]
pub struct Term {
    pub value: &'static str,
    pub is_name: bool,
    spelling: &'static str,
}

impl Glossary {
    fn new(field: &'static str, lines: &'static str) -> Self {
        let mut terms = Names::default();
        for (value, rest) in lines.lines().filter_map(|line| line.split_once(':')) {
            let (names, hints) = rest.split_once(';').unwrap_or((rest, ""));
            for (list, is_name) in [(value, true), (names, true), (hints, false)] {
                for spelling in list.split(',').map(str::trim).filter(|spelling| !spelling.is_empty()) {
                    terms.add(spelling, Term { value, is_name, spelling });
                    if spelling.len() > 2 {
                        terms.add(&format!("{spelling}s"), Term { value, is_name, spelling });
                    }
                }
            }
        }
        Self { field, lines, terms }
    }

    pub fn values(&self) -> impl Iterator<Item = &'static str> {
        self.lines.lines().filter_map(|line| line.split(':').next())
    }

    /// The terms among the words. "US" and "Turkey" are places only with their capitals.
    pub fn mentions(&self, words: &Words) -> Vec<Mention<'_, Term>> {
        const ALSO_WORDS: [&str; 7] = ["US", "WHO", "AI", "Turkey", "Chad", "Polish", "Guinea"];
        let mut mentions = self.terms.find(words);
        mentions.retain(|mention| {
            let spelling = mention.meanings[0].spelling;
            !ALSO_WORDS.contains(&spelling) || words.written(mention.at.clone()).replace('.', "") == spelling
        });
        mentions
    }

    /// The value that the text points to most, and a second if it is nearly as strong.
    pub fn field_of(&self, text: &str) -> Option<Field> {
        let mut scores: Vec<(&str, u32)> = Vec::new();
        for term in self.mentions(&Words::new(text)).iter().flat_map(|mention| mention.meanings) {
            let points = 2 + u32::from(term.is_name);
            match scores.iter_mut().find(|(value, _)| *value == term.value) {
                Some((_, score)) => *score += points,
                None => scores.push((term.value, points)),
            }
        }
        scores.sort_by_key(|&(_, score)| std::cmp::Reverse(score));
        let best = scores.first()?.1;
        let values = scores.iter().take(2).filter(|&&(_, score)| 3 * score >= 2 * best).map(|&(value, _)| value.into());
        Some(Field { name: self.field.into(), values: values.collect() })
    }
}
