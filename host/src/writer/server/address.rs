//! Where a server is, and which key goes there.

use std::net::IpAddr;

use anyhow::Result;
use reqwest::Url;

use crate::writer::unusable;

pub const KEY_VARIABLE: &str = "GR_WRITER_KEY";

pub fn is_url(name: &str) -> bool {
    name.contains("://")
}

/// The servers that a writer's `name` lists.
pub fn urls(name: &str) -> impl Iterator<Item = &str> {
    name.split(',').map(str::trim)
}

/// Whether prompts for the writer `name` could be sent to another machine.
pub fn leaves_this_machine(name: &str) -> bool {
    is_url(name) && !urls(name).all(|url| Url::parse(url).is_ok_and(|url| is_loopback(&url)))
}

/// A server's base URL, which is safe to show.
pub fn parse(name: &str) -> Result<Url> {
    // The name is not repeated, since it may hold a secret.
    let refuse = |cause: &str, hint: &str| unusable("at that URL", cause, hint);
    let example = "give a URL such as http://127.0.0.1:8080/v1";
    let url = Url::parse(name).map_err(|cause| refuse(&cause.to_string(), example))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refuse("it is neither http nor https", example));
    }
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        let hint = format!("leave them out, and put any key in {KEY_VARIABLE}");
        return Err(refuse(
            "it holds credentials, a query or a fragment, which would be saved with the retriever",
            &hint,
        ));
    }
    Ok(url)
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

pub fn is_openai(url: &Url) -> bool {
    url.scheme() == "https" && url.host_str() == Some("api.openai.com")
}

/// OpenAI's variable is often set for other programs, so its key goes to nobody else.
pub fn key_for(url: &Url) -> Option<String> {
    let read = |variable| std::env::var(variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    read(KEY_VARIABLE).or_else(|| is_openai(url).then(|| read("OPENAI_API_KEY"))?)
}
