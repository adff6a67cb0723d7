//! JSON requests to one server, sent again while their failures may pass.

use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::address::{KEY_VARIABLE, is_loopback, key_for};
use super::failure::Failure;
use crate::terminal::{note, spoken};
use crate::writer::unusable;

const MOST_BYTES: usize = 4 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A server that asks for more has run out of quota, and the user should hear of it.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

pub struct Client {
    pub url: Url,
    http: reqwest::Client,
    key: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Patience {
    pub timeout: Duration,
    pub retries: u32,
}

impl Client {
    pub fn new(url: Url) -> Result<Self> {
        let (key, mut headers) = (key_for(&url), HeaderMap::new());
        if let Some(key) = &key {
            let mut value = HeaderValue::from_str(&format!("Bearer {key}"))
                .map_err(|_| unusable(&url, "its key holds control characters", &format!("check {KEY_VARIABLE}")))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        // A redirect or a proxy could carry text that is meant for loopback off this machine.
        let builder = reqwest::Client::builder().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        let builder = if is_loopback(&url) { builder.no_proxy() } else { builder };
        Ok(Self { http: builder.default_headers(headers).build()?, url, key })
    }

    /// Posts `body` to `path`, or gets `path` where there is no body.
    pub async fn request<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
        patience: Patience,
    ) -> Result<T, Failure> {
        let (mut retries, mut backoff) = (0..patience.retries, FIRST_BACKOFF);
        loop {
            let failure = match self.request_once(path, body, patience.timeout).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            // Jitter keeps requests that failed together from coming back together.
            let wait = failure.retry_after.unwrap_or_default().max(backoff.mul_f64(rand::random_range(0.5..1.0)));
            if !failure.may_pass() || wait > LONGEST_WAIT || retries.next().is_none() {
                return Err(failure);
            }
            if wait > LONGEST_BACKOFF / 4 {
                note(format!("waiting {} for the writer, as {failure}", spoken(wait)));
            }
            tokio::time::sleep(wait).await;
            backoff = LONGEST_BACKOFF.min(2 * backoff);
        }
    }

    async fn request_once<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<T, Failure> {
        let url = format!("{}/{path}", self.url.as_str().trim_end_matches('/'));
        let request = match body {
            Some(body) => self.http.post(url).json(body),
            None => self.http.get(url),
        };
        let mut response = request.timeout(timeout).send().await.map_err(Failure::broken)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(Failure::broken)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MOST_BYTES {
                return Err(Failure::broken(anyhow!("its body is over {} MiB", MOST_BYTES >> 20)));
            }
        }
        if !response.status().is_success() {
            return Err(Failure::refused(response.status(), response.headers(), &bytes, self.key.as_deref()));
        }
        // Not serde's own message, which quotes the body.
        serde_json::from_slice(&bytes).map_err(|_| Failure::broken(anyhow!("its body is not the JSON of /{path}")))
    }
}
