//! Constraints on any metadata field, and training queries that name a unit's metadata.

mod field;
mod infer;
mod phrase;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use gr_sdk::{Constraints, Part, Plugin, Queries, Query, Replies, Request, Result, Settings, Unit, corpus};

use field::{Field, Wording};
use infer::Reader;

#[derive(Default)]
pub struct Metadata {
    wordings: BTreeMap<String, Wording>,
    ignored: Vec<String>,
    usable: OnceCell<Vec<Field>>,
    reader: OnceCell<Reader>,
}

impl Plugin for Metadata {
    const SETTINGS: &[(&str, &str)] = &[
        ("fields", "for each field: its other `names`, its `phrasings`, and `aliases` from a phrase to values"),
        ("ignore", "fields to leave alone"),
    ];

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        settings.read("fields", &mut self.wordings)?;
        settings.read("ignore", &mut self.ignored)?;
        match self.wordings.values().flat_map(|wording| &wording.phrasings).find(|text| !text.contains("{}")) {
            Some(phrasing) => Err(format!("the phrasing {phrasing:?} has no {{}} to stand for the value")),
            None => Ok(()),
        }
    }

    fn fields(&self) -> Vec<String> {
        self.wordings.keys().cloned().collect()
    }
}

impl Metadata {
    fn usable(&self) -> &[Field] {
        self.usable.get_or_init(|| {
            let heeded = corpus::fields().into_iter().filter(|field| !self.ignored.contains(&field.name));
            heeded.filter_map(|field| Field::new(&field, self.wordings.get(&field.name))).collect()
        })
    }
}

impl Queries for Metadata {
    fn queries(&self, unit: &Unit, request: Request, _: &Replies) -> Result<Vec<Query>> {
        Ok(phrase::queries(self.usable(), unit, request))
    }
}

impl Constraints for Metadata {
    fn constraints(&self, query: &str) -> Result<Vec<Part>> {
        let reader = self.reader.get_or_init(|| Reader::new(self.usable()));
        Ok(Part::whole(query, reader.constraints(self.usable(), query)))
    }
}

gr_sdk::export!(Metadata: queries, constraints);
