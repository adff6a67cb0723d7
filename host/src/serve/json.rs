//! JSON that is safe to print, since replies end up in terminals too.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::terminal::inert_json;

pub fn reply(value: &impl Serialize) -> Response {
    let json = inert_json(value).expect("every reply's maps have text keys");
    ([(CONTENT_TYPE, "application/json")], json).into_response()
}
