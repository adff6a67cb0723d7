//! News questions that draw on several outlets, for a corpus with `source` and perhaps `published_at`.

mod outlets;
mod parts;

use std::cell::OnceCell;

use gr_sdk::{
    Constraints, Names, Part, Plugin, Queries, Query, Replies, Request, Result, Unit, Value, constraint_queries,
    corpus, ranges,
};

const SOURCE: &str = "source";
const DATE: &str = "published_at";

/// OUTLET names the source, and WHEN the date or nothing.
const PHRASINGS: &[&str] = &[
    "according to OUTLETWHEN, {}",
    "{}, as reported by OUTLETWHEN",
    "the OUTLET articleWHEN on {}",
    "did OUTLET reportWHEN that {}",
    "a story from OUTLETWHEN about {}",
    "{} in OUTLETWHEN",
];

#[derive(Default)]
pub struct MultiHop {
    outlets: OnceCell<Names<Value>>,
    is_dated: OnceCell<bool>,
}

impl Plugin for MultiHop {
    fn fields(&self) -> Vec<String> {
        vec![SOURCE.into()]
    }
}

impl Queries for MultiHop {
    fn queries(&self, unit: &Unit, request: Request, _: &Replies) -> Result<Vec<Query>> {
        let Some(source) = unit.value(SOURCE).map(Value::to_string) else { return Ok(Vec::new()) };
        let names = [source.as_str(), outlets::masthead(&source)];
        Ok(constraint_queries(unit, request, |extract, _, random| {
            let when = match unit.value(DATE) {
                Some(Value::Date(day)) if random.chance(0.3) => format!(" on {}", ranges::spell_date(day, random)),
                _ => String::new(),
            };
            let (phrasing, name) = (random.pick(PHRASINGS).replace("WHEN", &when), *random.pick(&names));
            phrasing.replace("OUTLET", name).replace("the The ", "The ").replace("{}", &extract)
        }))
    }
}

impl Constraints for MultiHop {
    fn constraints(&self, query: &str) -> Result<Vec<Part>> {
        let is_dated = self.is_dated.get_or_init(|| corpus::fields().iter().any(|field| field.name == DATE));
        Ok(parts::parts(query, self.outlets.get_or_init(outlets::names), *is_dated))
    }
}

gr_sdk::export!(MultiHop: queries, constraints);
