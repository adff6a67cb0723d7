//! Why a request failed, and what to do about it.

use std::fmt::{self, Display};
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::address::KEY_VARIABLE;
use crate::writer::unusable;

pub struct Failure {
    /// `None` where no whole answer came.
    pub status: Option<StatusCode>,
    pub retry_after: Option<Duration>,
    /// It never holds the key.
    detail: String,
}

impl Failure {
    pub fn broken(cause: impl Into<anyhow::Error>) -> Self {
        Self { status: None, retry_after: None, detail: cause.into().root_cause().to_string() }
    }

    pub fn refused(status: StatusCode, headers: &HeaderMap, body: &[u8], key: Option<&str>) -> Self {
        const LONGEST_DETAIL: usize = 400;
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = [&json["error"]["message"], &json["error"], &json["message"]].into_iter().find_map(Value::as_str);
        let mut detail = message.map_or_else(|| String::from_utf8_lossy(body).into_owned(), Into::into);
        if is_about_the_key(status) {
            // Servers quote parts of a wrong key, which no search for the whole would find.
            detail.clear();
        } else if let Some(key) = key {
            detail = detail.replace(key, "[key]");
        }
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        Self {
            status: Some(status),
            retry_after: retry_after(headers),
            detail: crate::terminal::printable(detail.trim()),
        }
    }

    /// Whether the same request could succeed later.
    pub fn may_pass(&self) -> bool {
        self.status.is_none_or(|status| status.is_server_error() || matches!(status.as_u16(), 408 | 429))
    }

    /// Servers share no code for a prompt that is too long, only a few phrases.
    pub fn is_too_long(&self) -> bool {
        const PHRASES: [&str; 5] = ["context length", "context size", "context window", "model length", "too long"];
        match self.status.map(|status| status.as_u16()) {
            Some(413) => true,
            Some(400 | 422 | 500) => PHRASES.iter().any(|phrase| self.detail.to_lowercase().contains(phrase)),
            _ => false,
        }
    }

    /// The error for what only the user can put right.
    pub fn into_bad_input(self, url: &Url) -> anyhow::Error {
        let set_key = format!("put a valid key in {KEY_VARIABLE}");
        let hint = match self.status {
            Some(status) if is_about_the_key(status) => &set_key,
            Some(status) if status.is_redirection() => "give the URL that it redirects to",
            Some(StatusCode::NOT_FOUND) => "check writer.model and the URL, which usually ends in /v1",
            _ if self.may_pass() => "check that an OpenAI-compatible server is running at that URL",
            _ => "check that the model takes chat completions with a temperature and a seed",
        };
        unusable(url, &self, hint)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.status {
            Some(status) if self.detail.is_empty() => write!(f, "it answered {status}"),
            Some(status) => write!(f, "it answered {status}: {}", self.detail),
            None => write!(f, "it gave no usable answer: {}", self.detail),
        }
    }
}

fn is_about_the_key(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

/// The header holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
