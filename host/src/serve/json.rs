//! JSON that is safe to print, since replies end up in terminals too.

use anyhow::Result;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::terminal::steers;

/// JSON escapes C0 controls alone, and a terminal obeys a few more.
pub fn inert_json(value: &impl Serialize) -> Result<String> {
    let escaped = |c: char| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    let json = serde_json::to_string(value)?;
    Ok(if json.contains(steers) { json.chars().map(escaped).collect() } else { json })
}

pub fn reply(value: &impl Serialize) -> Response {
    let json = inert_json(value).expect("every reply's maps have text keys");
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}
