//! What `docker login` saved, and who may be shown it.

use docker_credential::{DockerCredential, get_credential};
use reqwest::Url;

/// A user and a password. With none, a public repository can still be read.
pub fn of(host: &str) -> Option<(String, String)> {
    // Docker files its own hub under an old address.
    match get_credential(if host == "docker.io" { "https://index.docker.io/v1/" } else { host }) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Some((user, password)),
        Ok(DockerCredential::IdentityToken(_)) | Err(_) => None,
    }
}

/// Whether a token service is the registry's own: the same server, or one in its domain, over TLS.
pub fn belongs_to(service: &Url, registry: &Url) -> bool {
    let domain = |url: &Url| {
        let labels = url.domain().filter(|_| url.scheme() == "https")?.rsplit('.');
        Some(labels.take(2).map(String::from).collect::<Vec<_>>())
    };
    service.origin() == registry.origin() || domain(service).is_some_and(|own| Some(own) == domain(registry))
}

/// A parameter of a challenge such as `Bearer realm="…",service="…"`.
pub fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = challenge.split_once(&format!("{name}="))?;
    rest.strip_prefix('"').map_or_else(|| rest.split(',').next(), |quoted| quoted.split('"').next())
}

#[test]
fn a_token_service_belongs_to_the_registry_of_its_domain() {
    let belongs = |service: &str, registry: &str| belongs_to(&service.parse().unwrap(), &registry.parse().unwrap());
    assert!(belongs("https://auth.hub.example/token", "https://registry.hub.example/v2/"));
    assert!(belongs("http://127.0.0.1:5000/token", "http://127.0.0.1:5000/v2/"));
    assert!(!belongs("https://auth.other.example/token", "https://registry.hub.example/v2/"));
    assert!(!belongs("http://auth.hub.example/token", "https://registry.hub.example/v2/"));
    assert!(!belongs("http://127.0.0.1:5001/token", "http://127.0.0.1:5000/v2/"));
}
