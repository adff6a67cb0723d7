//! A plugin's address in a registry.

use std::fmt::{self, Display};

use anyhow::Result;
use reqwest::Url;

use super::digest::Digest;
use crate::error::bad_input;
use crate::writer::leaves_this_machine;

const SCHEME: &str = "oci://";

/// `oci://HOST[:PORT]/NAME[:TAG][@DIGEST]`
pub struct Reference {
    pub(super) host: String,
    pub(super) repository: String,
    pub(super) tag: String,
    /// Of the manifest. It outranks the tag.
    pub(super) digest: Option<Digest>,
    /// The repository in the registry's API, with a slash at the end.
    pub(super) url: Url,
}

impl Reference {
    pub(super) fn is_one(source: &str) -> bool {
        source.starts_with(SCHEME)
    }

    pub fn parse(text: &str) -> Result<Self> {
        // The text is not repeated, since it may hold a password.
        let refuse = |cause: &str| {
            bad_input("cannot read the registry address", cause, "write oci://REGISTRY/NAME:TAG, with no password")
        };
        let rest = text.strip_prefix(SCHEME).ok_or_else(|| refuse("it does not start with oci://"))?;
        let (host, rest) = rest.split_once('/').ok_or_else(|| refuse("it has no name after the registry"))?;
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest.split_once(':').unwrap_or((rest, "latest"));

        let is_word = |word: &str, marks: &str| {
            word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
                && word.starts_with(|c| !".-:".contains(c))
        };
        if repository.contains(char::is_uppercase) || !repository.split('/').all(|part| is_word(part, "._-")) {
            return Err(refuse(&format!("the name {repository:?} is not made of a-z, 0-9 and . _ - /")));
        }
        if !is_word(tag, "._-") {
            return Err(refuse(&format!("the tag {tag:?} is not made of letters, digits and . _ -")));
        }
        let digest = digest.map(|digest| Digest::try_from(digest.to_string())).transpose().map_err(refuse)?;

        let host = host.to_ascii_lowercase();
        let server = if host == "docker.io" { "registry-1.docker.io" } else { &host };
        let scheme = if leaves_this_machine(&format!("http://{server}")) { "https" } else { "http" };
        let url = Url::parse(&format!("{scheme}://{server}/v2/{repository}/")).ok().filter(|_| is_word(&host, ".-:[]"));
        let url = url.ok_or_else(|| refuse("its registry is not HOST or HOST:PORT"))?;
        Ok(Self { host, repository: repository.into(), tag: tag.into(), digest, url })
    }
}

impl Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}:{}", self.host, self.repository, self.tag)?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[test]
fn only_loopback_is_reached_without_tls() {
    let url = |text| Reference::parse(text).unwrap().url.to_string();
    assert_eq!(url("oci://127.0.0.1:5000/legal/courts:1.0"), "http://127.0.0.1:5000/v2/legal/courts/");
    assert_eq!(url("oci://[::1]:5000/courts"), "http://[::1]:5000/v2/courts/");
    assert_eq!(url("oci://localhost.example/courts"), "https://localhost.example/v2/courts/");
}
