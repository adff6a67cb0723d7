use serde_json::json;

use super::TRAINED;
use super::server::{Server, TOKEN, send};
use crate::cli::Project;

#[test]
fn with_no_token_only_this_machines_names_are_answered() {
    let server = Server::start(&TRAINED);
    for host in ["localhost", "LOCALHOST:8470", "127.0.0.1:1", "[::1]:8470"] {
        assert_eq!(send(server.get("/retriever").header("host", host)).status, 200, "{host}");
    }
    for host in ["site.example", "localhost.site.example", "127.0.0.1.site.example:8470", ""] {
        for request in [server.get("/"), server.get("/retriever"), server.post().json(&json!({"query": "rye"}))] {
            send(request.header("host", host)).refuses(403, "Host");
        }
    }
}

#[test]
fn another_sites_page_is_given_no_leave_to_ask_or_read() {
    let server = Server::start(&TRAINED);
    let from_a_form = server.post().header("content-type", "text/plain").body(r#"{"query": "rye"}"#);
    send(from_a_form).refuses(415, "application/json");
    let headers = send(server.get("/retriever").header("origin", "https://site.example")).headers;
    assert!(!headers.contains_key("access-control-allow-origin"));
    assert_eq!(headers["cross-origin-resource-policy"], "same-origin");
}

#[test]
fn a_token_guards_whatever_tells_of_the_corpus() {
    let server = Server::with(&TRAINED, |command| command.env("GR_TOKEN", TOKEN));
    let guarded = || [server.get("/retriever"), server.get("/metrics"), server.post().json(&json!({"query": "rye"}))];
    for request in guarded().into_iter().chain(guarded().map(|request| request.bearer_auth(&TOKEN[1..]))) {
        let reply = send(request);
        reply.refuses(401, "GR_TOKEN");
        assert_eq!(reply.headers["www-authenticate"], "Bearer");
    }
    for request in guarded() {
        assert_eq!(send(request.bearer_auth(TOKEN).header("host", "search.example")).status, 200);
    }
    assert_eq!(["/", "/health", "/openapi.json"].map(|path| send(server.get(path)).status), [200; 3]);
}

#[test]
fn another_address_needs_a_token_that_is_not_short() {
    // There is no retriever here, so nothing would be served even if a check failed.
    let project = Project::new();
    project.refuses(&["serve", "--host", "0.0.0.0", "--port", "0"], &["there is no token", "GR_TOKEN"]);
    let short = project.command(&["serve", "--port", "0"]).env("GR_TOKEN", "short").output().unwrap();
    assert!(short.status.code() == Some(2) && String::from_utf8_lossy(&short.stderr).contains("16 or more"));
}
