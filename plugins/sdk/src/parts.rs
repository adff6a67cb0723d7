//! Finds where a query stops saying what to fetch, and starts saying what it should be about.

use crate::{Constraint, Part, Words};

const ASKING: &str = "please, find, show, get, give, list, fetch, search for, look for, looking for, i want, i need, \
    i m, i am, me, us, a, an, some, any, all, news, that, which, is, are";
const INTRODUCING: &str = "about, on, regarding, concerning, covering, of, topic, the topic, subject, the subject";

impl Part {
    /// The parts of a query that asks for one thing: one, or none if it has no constraints. An opening
    /// request, such as "show me articles from X about", is no part of it.
    pub fn whole(query: &str, constraints: Vec<Constraint>) -> Vec<Self> {
        if constraints.is_empty() {
            return Vec::new();
        }
        vec![Self { span: (subject_start(query, &constraints)..query.len()).into(), constraints }]
    }
}

fn subject_start(query: &str, constraints: &[Constraint]) -> usize {
    let words = Words::new(query);
    let start_of = |at: usize| words.span(at..at + 1).start;
    let (mut at, mut subject) = (0, 0);
    while at < words.all().len() {
        let is_named = constraints.iter().any(|named| (named.words.start..named.words.end).contains(&start_of(at)));
        let asking = words.after(at, ASKING).or(words.after(at, Words::DOCUMENT));
        // "Find my phone" is a subject, so a request counts only up to a word that introduces one.
        let introducing = words.after(at, INTRODUCING).filter(|&end| at > 0 && end < words.all().len());
        let Some(next) = is_named.then_some(at + 1).or(introducing).or(asking) else { break };
        if introducing.is_some() && !is_named {
            subject = start_of(next) as usize;
        }
        at = next;
    }
    subject
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject<'a>(query: &'a str, named: &str) -> &'a str {
        let start = query.find(named).unwrap();
        let words = (start..start + named.len()).into();
        let constraint =
            Constraint { field: "desk".into(), test: crate::Test::AnyOf(Vec::new()), words, confidence: 1.0 };
        Part::whole(query, vec![constraint])[0].span.of(query)
    }

    #[test]
    fn an_opening_request_is_left_out() {
        assert_eq!(subject("Show me some stories from Ada about rye bread", "from Ada"), "rye bread");
        assert_eq!(subject("liberal coverage of the ferry strike", "liberal coverage"), "the ferry strike");
        assert_eq!(subject("I need a report by Ada on the subject of tides", "by Ada"), "tides");
    }

    #[test]
    fn a_subject_that_sounds_like_a_request_stays_whole() {
        for query in ["find my phone, by Ada", "On Liberty by Ada", "list prices of rye by Ada", "a post by Ada on"] {
            assert_eq!(subject(query, "by Ada"), query);
        }
    }
}
