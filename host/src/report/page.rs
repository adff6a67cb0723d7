//! Fills the template, in which every value stays text.

use anyhow::Result;
use minijinja::{Environment, Value, context, escape_formatter};

use crate::terminal::printable;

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

/// [`one_line`], in at most `width` columns.
pub fn cut(text: &str, width: usize) -> String {
    console::truncate_str(&one_line(text), width, "…").into_owned()
}

/// A user's text with its spaces evened out and its control characters spelled out.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}
