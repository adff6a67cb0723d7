//! Who may ask: this machine's own programs and pages, or whoever has the token.

use std::net::IpAddr;

use anyhow::Result;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};

use super::refusal::Refusal;
use crate::error::bad_input;

pub struct Access {
    /// Digests are compared, so that the time taken says nothing about the token.
    token_digest: Option<[u8; 32]>,
}

impl Access {
    /// Refuses to go beyond loopback unless `GR_TOKEN` is set. A flag would show the token to every user.
    pub fn from_environment(host: IpAddr) -> Result<Self> {
        const SHORTEST_TOKEN: usize = 16;
        let hint = "set GR_TOKEN to a secret, such as the output of `openssl rand -hex 16`";
        let token = std::env::var_os("GR_TOKEN").map(|token| token.into_encoded_bytes());
        match &token {
            None if !host.is_loopback() => {
                let cause = "other machines could read the corpus, and there is no token";
                Err(bad_input(format!("cannot listen on {host}"), cause, hint))
            }
            Some(token) if token.len() < SHORTEST_TOKEN || !token.iter().all(u8::is_ascii_graphic) => {
                let cause = format!("a token is {SHORTEST_TOKEN} or more ASCII characters, with no spaces");
                Err(bad_input("cannot use GR_TOKEN", cause, hint))
            }
            _ => Ok(Self { token_digest: token.map(|token| Sha256::digest(token).into()) }),
        }
    }

    /// Another site can point its own name at 127.0.0.1, and a browser then lets its pages read the
    /// replies. Such a request still names that site in `Host`. With a token, any name will do.
    pub(super) fn check_host(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        if self.token_digest.is_some() || host.is_some_and(|host| is_loopback(host.host())) {
            return Ok(());
        }
        let hint = "call it as localhost or 127.0.0.1, or start it with GR_TOKEN to allow any name";
        Err(Refusal::new(StatusCode::FORBIDDEN, "the Host header does not name this machine", hint))
    }

    pub(super) fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        if self.token_digest.is_none() || self.token_digest == offered.map(|(_, token)| Sha256::digest(token).into()) {
            return Ok(());
        }
        let hint = "send the server's GR_TOKEN in the header `Authorization: Bearer TOKEN`";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong", hint))
    }
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
