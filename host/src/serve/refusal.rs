//! Every reply that is no success: a status, with what failed, why, and what to do.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::json::reply;
use crate::error::BadInput;
use crate::terminal::note;

pub struct Refusal {
    status: StatusCode,
    action: String,
    cause: String,
    hint: String,
}

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Display, hint: impl Display) -> Self {
        Self { status, action: "cannot answer the request".into(), cause: cause.to_string(), hint: hint.to_string() }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(BadInput { action, cause, hint }) => Self { status: StatusCode::BAD_REQUEST, action, cause, hint },
            Err(error) => {
                note(format!("warning: a search failed: {error:#}"));
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the search failed", "the server's log has the cause")
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        let body = reply(&json!({"error": self.action, "cause": self.cause, "hint": self.hint}));
        (self.status, advice, body).into_response()
    }
}
