//! Markdown keeps its marks. Its front matter is metadata, and an opening heading is its title.

use anyhow::{Result, anyhow};
use pulldown_cmark::{Event, HeadingLevel, MetadataBlockKind, Options, Parser, Tag, TagEnd};
use serde_json::Value as Json;

use super::Page;
use crate::corpus::record::Fields;

pub fn page(source: &str) -> Result<Page> {
    let source = source.trim_start();
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS;
    let (fields, text) = match Parser::new_ext(source, options).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(kind)), span)) => {
            let lines: Vec<&str> = source[span.clone()].lines().collect();
            // The opening fence leaves an empty line, so that errors count lines as the file does.
            (front_matter(kind, &format!("\n{}\n", lines[1..lines.len() - 1].join("\n")))?, &source[span.end..])
        }
        _ => (Fields::new(), source),
    };
    let Some((title, end)) = opening_heading(text) else { return Ok(Page { fields, text: text.into() }) };
    Ok(Page { fields, text: format!("{title}\n\n{}", text[end..].trim_start()) }.titled(Some(&title)))
}

fn front_matter(kind: MetadataBlockKind, block: &str) -> Result<Fields> {
    match kind {
        MetadataBlockKind::YamlStyle => {
            // So that the code 007 and the country NO stay text.
            let options = serde_saphyr::options! { leading_zero_numbers_as_strings: true, strict_booleans: true, with_snippet: false };
            let fields: Result<Option<Fields>, _> = serde_saphyr::from_str_with_options(block, options);
            fields.map(Option::unwrap_or_default).map_err(|cause| anyhow!("its front matter is not YAML: {cause}"))
        }
        MetadataBlockKind::PlusesStyle => {
            let table = block
                .parse()
                .map_err(|cause: toml::de::Error| anyhow!("its front matter is not TOML: {}", cause.message()));
            table.map(from_toml)
        }
    }
}

fn from_toml(table: toml::Table) -> Fields {
    fn value(toml: toml::Value) -> Json {
        match toml {
            toml::Value::Datetime(date) => date.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(value).collect(),
            toml::Value::Table(table) => from_toml(table).into(),
            plain => serde_json::to_value(plain).unwrap_or_default(),
        }
    }
    table.into_iter().map(|(name, toml)| (name, value(toml))).collect()
}

/// The words of a top-level heading that opens the text, and where it ends.
fn opening_heading(text: &str) -> Option<(String, usize)> {
    let mut events = Parser::new(text).into_offset_iter();
    let (Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }), span) = events.next()? else { return None };
    let inside = events.map(|(event, _)| event).take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    let words = inside.filter_map(|event| match event {
        Event::Text(words) | Event::Code(words) => Some(words.into_string()),
        Event::SoftBreak => Some(" ".into()),
        _ => None,
    });
    Some((words.collect(), span.end))
}
