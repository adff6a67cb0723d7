//! The ways in which people name a leaning, told apart from other uses of the same words.

use std::ops::Range;

use gr_sdk::{Constraint, Part, Test, Words};

use crate::FIELD;

/// How much a name says by itself.
#[derive(Clone, Copy)]
enum Name {
    /// Always about politics: "left-wing".
    Political,
    /// Often about politics: "liberal", but "liberal arts".
    Adjective,
    /// About politics only when it describes the media: "neutral".
    Quality,
    /// People, who may be the subject and not the source: "conservatives".
    People,
    /// An everyday word: "right".
    Side,
}

const NAMES: &[(Name, &[&str], &str)] = &[
    (Name::Political, &["left", "center"], "center left, centre left"),
    (Name::Political, &["right", "center"], "center right, centre right"),
    (
        Name::Political,
        &["left"],
        "left wing, leftwing, left leaning, leftist, far left, political left, left of center, left of centre, \
        lean left, leans left, leaning left",
    ),
    (
        Name::Political,
        &["right"],
        "right wing, rightwing, right leaning, rightist, far right, political right, right of center, \
        right of centre, lean right, leans right, leaning right",
    ),
    (
        Name::Political,
        &["center"],
        "centrist, nonpartisan, non partisan, middle of the road, political center, political centre, \
        politically neutral, center leaning",
    ),
    (Name::Adjective, &["left"], "liberal, progressive"),
    (Name::Adjective, &["right"], "conservative"),
    (Name::Adjective, &["center"], "unbiased, impartial"),
    (Name::Quality, &["center"], "neutral, balanced, moderate, objective, even handed"),
    (Name::People, &["left"], "liberals, progressives, leftists"),
    (Name::People, &["right"], "conservatives"),
    (Name::People, &["center"], "centrists, moderates"),
    (Name::Side, &["left"], "left"),
    (Name::Side, &["right"], "right"),
    (Name::Side, &["center"], "center, centre"),
];

const MEDIA: &str = "media, press, news, outlet, outlets, source, sources, newspaper, newspapers, publication, \
    publications, site, sites, commentary, commentators, columnists, analysis, perspective, perspectives, view, \
    views, viewpoint, point of view, take, takes, opinion, opinions, angle, stance, slant, bias, reaction, account";
const OPINES: &str = "say, saying, think, believe, see, view, feel, argue, cover, report, frame, react, respond, write";
const OPINES_ALONE: &str = "says, said, thinks, believes, sees, argues, s view, s take, s perspective, s case";
/// After these, a political word describes what the story is about.
const SUBJECTS: &str = "arts, estimate, estimates, tax, taxes, taxation, party, parties, democracy, democrats, \
    justice, justices, judge, judges, jury, majority, voters, groups, activists, extremism, extremists, terrorism, \
    violence, populism, candidate, candidates, government, caucus, treatment, disease, rock, insurance, era";

/// A part for each leaning that the query names.
pub fn parts(query: &str) -> Vec<Part> {
    let words = &Words::new(query);
    let (mut named, mut start): (Vec<Constraint>, _) = (Vec::new(), 0);
    while start < words.all().len() {
        let found = NAMES.iter().find_map(|&(name, sides, cues)| Some((name, sides, words.after(start, cues)?)));
        let Some((name, sides, end)) = found else {
            start += 1;
            continue;
        };
        if let Some((at, confidence)) = reading(words, name, start..end) {
            named.push(words.naming(at, FIELD, sides.iter().map(|&side| side.into()).collect(), confidence));
        }
        start = end;
    }
    // In "liberal coverage of conservative causes", only the surer name is the source.
    let surest = named.iter().map(|constraint| constraint.confidence).fold(0.0, f32::max);
    named.retain(|constraint| constraint.confidence == surest);
    named.dedup_by(|a, b| a.test == b.test);
    let (excluded, wanted): (Vec<_>, Vec<_>) =
        named.into_iter().partition(|constraint| matches!(constraint.test, Test::NoneOf(_)));
    if wanted.is_empty() {
        return Part::whole(query, excluded);
    }
    wanted.into_iter().flat_map(|constraint| Part::whole(query, vec![constraint])).collect()
}

/// The words that ask for a leaning, and how surely they do.
fn reading(words: &Words, name: Name, at: Range<usize>) -> Option<(Range<usize>, f32)> {
    let article = words.back_over(at.start, "the, a, an");
    let is_media = |at| words.after(at, MEDIA).or(words.after(at, Words::DOCUMENT));
    let paired = NAMES.iter().find_map(|(_, _, cues)| words.after(words.after(at.end, "and, or, vs, versus")?, cues));
    let describes_media = is_media(at.end).or(paired.and_then(is_media).map(|_| at.end)).map(|end| at.start..end);
    let follows_media = words
        .before(at.start, "that is, that are, which is, which are, that s")
        .filter(|&start| start > 0 && is_media(start - 1).is_some());
    let asked = words.before(article, "do, does, did, would, is, are").and_then(|_| words.after(at.end, OPINES));
    let opines = asked.or(words.after(at.end, OPINES_ALONE)).map(|end| article..end);
    let ends_phrase = words.gap(at.end).trim_start().starts_with([',', ':', '?', '.'])
        || at.end == words.all().len()
        || words.after(at.end, "on, about, regarding, covering").is_some();
    let origin = words.before(article, Words::PROVENANCE).filter(|_| ends_phrase).map(|start| start..at.end);
    let quality = describes_media.or(follows_media.map(|start| start..at.end));
    let is_subject = words.after(at.end, SUBJECTS).is_some();

    let (cued, bare) = match name {
        Name::Political => (quality.or(opines).or(origin), 0.8),
        Name::Adjective => (quality.or(opines).or(origin), 0.5),
        Name::Quality => (quality, 0.0),
        Name::People => (opines.or(origin).or(words.after(at.end, OPINES).map(|end| at.start..end)), 0.0),
        Name::Side => {
            // "The right article" and "the right view" mean the correct one.
            let press = words.after(at.end, "media, press, outlets").map(|end| at.start..end);
            (opines.or(origin).filter(|_| article < at.start).or(press), 0.0)
        }
    };
    cued.map(|at| (at, 1.0)).or((bare > 0.0 && !is_subject).then_some((at, bare)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(query: &str, expected: &str) {
        let shown = |constraint: Constraint| match constraint.test {
            Test::AnyOf(sides) => sides[0].to_string(),
            Test::NoneOf(sides) => format!("not {}", sides[0]),
            Test::Range(_) => unreachable!(),
        };
        let found: Vec<_> = parts(query).into_iter().flat_map(|part| part.constraints).map(shown).collect();
        assert_eq!(found.join(", "), expected, "{query}");
    }

    #[test]
    fn a_leaning_is_read_from_its_many_names() {
        check("What does the left say about immigration?", "left");
        check("tariffs, from the right", "right");
        check("Right-wing takes on tariffs", "right");
        check("a story that is neutral about guns", "center");
        check("what do progressives think of zoning", "left");
        check("liberal coverage of conservative causes", "left");
        check("liberal and conservative views of zoning", "left, right");
        check("zoning, but not from left-leaning outlets", "not left");
    }

    #[test]
    fn other_uses_of_the_words_are_left_alone() {
        for query in [
            "what does the right to repair mean",
            "she left the company",
            "find the right article on tariffs",
            "Center for Disease Control",
            "carbon neutral by 2050",
            "a conservative estimate of liberal arts funding",
            "far-right extremism",
            "a balanced budget",
        ] {
            check(query, "");
        }
    }
}
