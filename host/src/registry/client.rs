//! Requests to one repository of one registry, signed in when it asks.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, LOCATION, WWW_AUTHENTICATE};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode, Url};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Reference, credentials};
use crate::error::bad_input;
use crate::plugin::safe_to_show;
use crate::writer::leaves_this_machine;

pub struct Client<'a> {
    pub reference: &'a Reference,
    /// "pull" or "push".
    action: &'static str,
    http: reqwest::Client,
    runtime: Runtime,
    proof: Option<Proof>,
}

enum Proof {
    Password(String, String),
    Token(String),
}

pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    /// Of the response to a GET, and of the body otherwise.
    pub media_type: &'a str,
    pub body: &'a [u8],
    /// Reading stops once the response is longer than this.
    pub most_bytes: usize,
}

pub struct Response {
    pub status: StatusCode,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: Url, media_type: &'a str, body: &'a [u8]) -> Self {
        Self { method, url, media_type, body, most_bytes: 1 << 20 }
    }
}

impl Response {
    pub fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl<'a> Client<'a> {
    pub fn new(reference: &'a Reference, action: &'static str) -> Result<Self> {
        // Redirects are followed by hand, to decide at each step who sees the credentials.
        let http = reqwest::Client::builder()
            .redirect(Policy::none())
            .user_agent(concat!("gr/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(600));
        let http = if leaves_this_machine(reference.url.as_str()) { http } else { http.no_proxy() }.build()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { reference, action, http, runtime, proof: None })
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(self.reference.url.join(path)?)
    }

    pub fn send(&mut self, request: &Request) -> Result<Response> {
        const MOST_STEPS: usize = 8;
        let (mut url, mut has_signed_in) = (request.url.clone(), false);
        for _ in 0..MOST_STEPS {
            let is_registry = url.origin() == self.reference.url.origin();
            let response = self.exchange(request, &url, self.proof.as_ref().filter(|_| is_registry))?;
            if response.status.is_redirection() {
                url = url.join(response.header(LOCATION))?;
            } else if response.status == StatusCode::UNAUTHORIZED && is_registry && !has_signed_in {
                (self.proof, has_signed_in) = (self.sign_in(response.header(WWW_AUTHENTICATE))?, true);
            } else {
                return Ok(response);
            }
        }
        Err(self.refuse("the registry redirects without end", "check its address"))
    }

    pub fn accepted(&self, response: Response) -> Result<Response> {
        let (status, errors) = (response.status, response.json());
        let message = errors["errors"][0]["message"].as_str().map(|text| format!(" ({text})")).unwrap_or_default();
        let cause = safe_to_show(&format!("the registry answered {status}{message}"));
        match status.as_u16() {
            200..300 => Ok(response),
            401 | 403 => {
                Err(self.refuse(cause, &format!("check the name, or run `docker login {}`", self.reference.host)))
            }
            400..500 => Err(self.refuse(cause, "check the address")),
            _ => Err(anyhow::Error::msg(cause).context(format!("cannot {} {}", self.action, self.reference))),
        }
    }

    pub fn refuse(&self, cause: impl Display, hint: &str) -> anyhow::Error {
        bad_input(format!("cannot {} {}", self.action, self.reference), cause, hint)
    }

    fn sign_in(&self, challenge: &str) -> Result<Option<Proof>> {
        let password = credentials::of(&self.reference.host).map(|(user, password)| Proof::Password(user, password));
        if !challenge.to_ascii_lowercase().starts_with("bearer") {
            return Ok(password);
        }
        let realm = credentials::parameter(challenge, "realm").and_then(|realm| Url::parse(realm).ok());
        let mut url = realm.ok_or_else(|| self.refuse("the registry names no token service", "check its address"))?;
        let rights = if self.action == "push" { "pull,push" } else { "pull" };
        url.query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:{rights}", self.reference.repository))
            .extend_pairs(credentials::parameter(challenge, "service").map(|service| ("service", service)));
        let password = password.filter(|_| credentials::belongs_to(&url, &self.reference.url));
        let request = Request::new(Method::GET, url, "application/json", &[]);
        let granted = self.accepted(self.exchange(&request, &request.url, password.as_ref())?)?.json();
        Ok(granted["token"].as_str().or(granted["access_token"].as_str()).map(|token| Proof::Token(token.into())))
    }

    fn exchange(&self, request: &Request, url: &Url, proof: Option<&Proof>) -> Result<Response> {
        let is_remote = |url: &Url| leaves_this_machine(url.as_str());
        let allowed = if is_remote(url) { url.scheme() == "https" } else { !is_remote(&self.reference.url) };
        if !allowed {
            let cause = format!("the registry points to {}", url.origin().ascii_serialization());
            return Err(self.refuse(cause, "use a registry that points only to https addresses of other machines"));
        }
        let builder = self.http.request(request.method.clone(), url.clone());
        let builder = match request.method {
            Method::GET => builder.header(ACCEPT, request.media_type),
            _ => builder
                .header(CONTENT_TYPE, request.media_type)
                .header(CONTENT_LENGTH, request.body.len())
                .body(request.body.to_vec()),
        };
        let builder = match proof {
            Some(Proof::Password(user, password)) => builder.basic_auth(user, Some(password)),
            Some(Proof::Token(token)) => builder.bearer_auth(token),
            None => builder,
        };
        let exchanged = self.runtime.block_on(async {
            let (mut response, mut body) = (builder.send().await?, Vec::new());
            while body.len() <= request.most_bytes
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk);
            }
            Ok(Response { status: response.status(), body, headers: response.headers().clone() })
        });
        // A signed URL is a secret.
        exchanged.map_err(reqwest::Error::without_url).with_context(|| format!("cannot reach {}", self.reference))
    }
}
