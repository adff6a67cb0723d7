//! World news with no metadata: finds each story's place and topic, and lets queries ask for them.

mod glossary;
mod request;

use gr_sdk::{
    Attributes, Constraints, Document, Field, Part, Plugin, Prompt, Queries, Query, Replies, Reply, Request, Result,
    Unit, Words, constraint_queries, labelled, passage,
};

use glossary::{Glossary, PLACES, TOPICS};

#[derive(Default)]
pub struct AgNews;

impl Plugin for AgNews {}

impl Attributes for AgNews {
    fn prompts(&self, document: &Document) -> Vec<Prompt> {
        let instruction = format!(
            "Say in which country this news happened, and which one of these topics fits it best: {}. \
             Reply with two lines: \"Place:\" with the country, then \"Topic:\" with the topic.",
            TOPICS.values().collect::<Vec<_>>().join("; ")
        );
        vec![Prompt::about(&passage(&document.title, &document.text), &instruction, 40, document.seed)]
    }

    /// The word lists settle whatever the writer does not.
    fn attributes(&self, document: &Document, replies: &Replies) -> Result<Vec<Field>> {
        let written = replies.read(read);
        let story = passage(&document.title, &document.text);
        let field = |glossary: &Glossary| {
            written.iter().find(|field| field.name == glossary.field).cloned().or_else(|| glossary.field_of(&story))
        };
        Ok([&*PLACES, &*TOPICS].into_iter().filter_map(field).collect())
    }
}

/// The glossaries give one spelling to what writers name in many ways.
fn read(reply: &Reply) -> Vec<Field> {
    let field = |glossary: &Glossary| glossary.field_of(labelled(reply, glossary.field).first()?);
    [&*PLACES, &*TOPICS].into_iter().filter_map(field).collect()
}

impl Queries for AgNews {
    fn queries(&self, unit: &Unit, request: Request, _: &Replies) -> Result<Vec<Query>> {
        let (place, topic) = (unit.value(PLACES.field), unit.value(TOPICS.field));
        let mut openings = Vec::new();
        if let Some(place) = place {
            openings.extend([format!("news from {place}"), format!("what happened in {place}")]);
        }
        if let Some(topic) = topic {
            openings.extend([format!("stories about {topic}"), format!("coverage of {topic}")]);
            openings.extend(place.map(|place| format!("reports on {topic} in {place}")));
        }
        if openings.is_empty() {
            return Ok(Vec::new());
        }
        Ok(constraint_queries(unit, request, |extract, _, random| format!("{}: {extract}", random.pick(&openings))))
    }
}

impl Constraints for AgNews {
    fn constraints(&self, query: &str) -> Result<Vec<Part>> {
        Ok(Part::whole(query, request::constraints(&Words::new(query))))
    }
}

gr_sdk::export!(AgNews: attributes, queries, constraints);
