//! Fills the template, in which every value stays text.

use anyhow::Result;
use minijinja::{Environment, Value, context, escape_formatter};

use crate::terminal::cut;

/// The look that the report and the search page share.
pub const STYLE: &str = include_str!("style.css");

pub fn render(values: Value) -> Result<String> {
    const LONGEST_TEXT: usize = 240;
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.add_filter("decimals", |number: f64, places: usize| format!("{number:.places$}"));
    // Escaping markup is not enough: the file may be printed, and a bidirectional override works in a page too.
    templates.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => escape_formatter(out, state, &cut(text, LONGEST_TEXT).into()),
        None => escape_formatter(out, state, value),
    });
    // The name's ending turns on HTML escaping.
    Ok(templates.render_named_str("report.html", include_str!("report.html"), context! { style => STYLE, ..values })?)
}
