//! Queries and keywords cut from a unit's own words.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Query, Random, Request, Stage, Unit, corpus};

/// A unit, ready to be cut.
pub struct Extracts<'a> {
    /// The title stands in for a unit with no text.
    sentences: Vec<Vec<&'a str>>,
    /// The different words of the title and the text, in order of first use.
    terms: Vec<Term<'a>>,
}

struct Term<'a> {
    word: &'a str,
    rarity: f32,
    uses: u32,
}

impl<'a> Extracts<'a> {
    /// `None` for a unit without a single word.
    pub fn new(unit: &'a Unit) -> Option<Self> {
        let title = running_words(&unit.title);
        let mut sentences: Vec<_> = unit.sentences.iter().map(|span| running_words(span.of(&unit.text))).collect();
        sentences.retain(|sentence| !sentence.is_empty());

        let (mut terms, mut places) = (Vec::new(), BTreeMap::new());
        for word in title.iter().chain(sentences.iter().flatten()).map(|word| bare(word)) {
            let place = *places.entry(word.to_lowercase()).or_insert(terms.len());
            if place == terms.len() {
                terms.push(Term { word, rarity: 0.0, uses: 0 });
            }
            terms[place].uses += 1;
        }
        let rarities = rarities(terms.iter().map(|term| term.word));
        terms.iter_mut().zip(rarities).for_each(|(term, rarity)| term.rarity = rarity);
        // A unit of nothing but stop words still needs its queries.
        if terms.iter().any(|term| term.rarity > 0.0) {
            terms.retain(|term| term.rarity > 0.0);
        }
        if sentences.is_empty() {
            sentences.push(title);
        }
        (!terms.is_empty()).then_some(Self { sentences, terms })
    }

    /// 8 to 28 running words, one in five of them dropped, from the sentence that lies at
    /// `place` (0 to 1) in the unit.
    pub fn sentence(&self, place: f32, random: &mut Random) -> String {
        let run = self.run(place, 8..=28, random);
        let kept: Vec<_> = run.iter().copied().filter(|_| !random.chance(0.2)).collect();
        if kept.len() < 3 { run.join(" ") } else { kept.join(" ") }
    }

    /// A shorter run that tends to lack its rarest words, but keeps enough to point at the unit.
    pub fn hard(&self, place: f32, random: &mut Random) -> String {
        const TELLING_WORDS_KEPT: usize = 3;
        let run = self.run(place, 6..=14, random);
        let rarities = rarities(run.iter().copied());
        let rarest = rarities.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let mut spare = rarities.iter().filter(|&&rarity| rarity > 0.0).count().saturating_sub(TELLING_WORDS_KEPT);
        let mut kept = Vec::new();
        for (&word, rarity) in run.iter().zip(rarities) {
            if spare > 0 && random.chance(0.6 * (rarity / rarest).powi(2)) {
                spare -= 1;
            } else {
                kept.push(word);
            }
        }
        kept.join(" ")
    }

    /// 3 to 10 of the unit's words, the rarer the likelier.
    pub fn chunk(&self, random: &mut Random) -> String {
        self.draw(random.between(3..=10), random, |term| term.rarity).join(" ")
    }

    /// 1 to 4 words that say what the unit is about.
    pub fn topic(&self, random: &mut Random) -> String {
        self.draw(random.between(1..=4), random, |term| term.salience().powi(3)).join(" ")
    }

    /// The words with the highest TF-IDF, best first.
    pub fn keywords(&self, count: usize) -> Vec<&'a str> {
        self.best(count, Term::salience)
    }

    fn run(&self, place: f32, lengths: RangeInclusive<usize>, random: &mut Random) -> &[&'a str] {
        let mut words_before = place * self.sentences.iter().map(Vec::len).sum::<usize>() as f32;
        let reached = self.sentences.iter().find(|sentence| {
            words_before -= sentence.len() as f32;
            words_before < 0.0
        });
        let sentence = reached.unwrap_or(&self.sentences[0]);
        let length = random.between(lengths).min(sentence.len());
        &sentence[random.between(0..=sentence.len() - length)..][..length]
    }

    /// Weighted sampling without replacement: a race of exponential clocks.
    fn draw(&self, count: usize, random: &mut Random, weight: impl Fn(&Term) -> f32) -> Vec<&'a str> {
        self.best(count, |term| weight(term) / -random.fraction().ln())
    }

    fn best(&self, count: usize, mut score: impl FnMut(&Term<'a>) -> f32) -> Vec<&'a str> {
        let mut scored: Vec<_> = self.terms.iter().map(|term| (score(term), term.word)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(count).map(|(_, word)| word).collect()
    }
}

impl Term<'_> {
    fn salience(&self) -> f32 {
        self.rarity * self.uses as f32
    }
}

/// Stage 1's queries of kind `constraint`, two for every five that are requested. `dress` makes
/// each from the unit's extracts, by adding words that name its metadata.
pub fn constraint_queries(
    unit: &Unit,
    request: Request,
    mut dress: impl FnMut(String, &Extracts, &mut Random) -> String,
) -> Vec<Query> {
    let Some(extracts) = (request.stage == Stage::Supervised).then(|| Extracts::new(unit)).flatten() else {
        return Vec::new();
    };
    let random = &mut Random(unit.seed);
    let count = random.round(0.4 * request.count as f32);
    let query = |_| {
        let extract =
            if random.chance(0.75) { extracts.sentence(random.fraction(), random) } else { extracts.chunk(random) };
        unit.query("constraint", dress(extract, &extracts, random))
    };
    (0..count).map(query).collect()
}

fn rarities<'a>(words: impl Iterator<Item = &'a str>) -> Vec<f32> {
    corpus::weights(&words.map(String::from).collect::<Vec<_>>())
}

/// A word without the punctuation around it.
fn bare(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric())
}

/// Runs between spaces. In scripts that have no spaces, two characters count as a word.
fn running_words(text: &str) -> Vec<&str> {
    const LONGEST_WORD: usize = 40;
    let unspaced = |c| matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}');
    let mut words = Vec::new();
    for mut run in text.split_whitespace() {
        while !run.is_empty() {
            let cut = match run.char_indices().take(LONGEST_WORD).find(|&(_, c)| unspaced(c)) {
                Some((0, _)) => run.char_indices().nth(2),
                None => run.char_indices().nth(LONGEST_WORD),
                script_changes => script_changes,
            };
            let (word, rest) = run.split_at(cut.map_or(run.len(), |(at, _)| at));
            words.extend(Some(word).filter(|word| !bare(word).is_empty()));
            run = rest;
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_without_spaces_is_cut_into_words() {
        assert_eq!(running_words("Ferry , late."), ["Ferry", "late."]);
        assert_eq!(running_words("渡船晚点GPS故障"), ["渡船", "晚点", "GPS", "故障"]);
        assert_eq!(running_words(&"x".repeat(100)).len(), 3);
    }
}
