use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server::{Server, send};
use super::{ESCAPES, MARKUP, TRAINED, assert_inert, until};

#[test]
fn a_search_gives_what_the_command_gives() {
    let server = Server::start(&TRAINED);
    let check = |body: Value, flags: &[&str]| {
        let mut printed = TRAINED.lines(&[&["search", body["query"].as_str().unwrap()], flags].concat()).remove(0);
        printed.as_object_mut().unwrap().remove("query_id");
        assert_eq!(server.search(&body).json(), printed);
    };
    check(json!({"query": "fares from the travel desk"}), &[]);
    check(json!({"query": "rye", "k": 2, "unguided": true, "per_document": true}), &["-k2", "--unguided"]);
    check(
        json!({"query": "rye", "where": ["desk=food", "date<2015-01-01"]}),
        &["--where=desk=food", "--where=date<2015-01-01"],
    );
}

#[test]
fn concurrent_queries_are_batched_and_each_gets_its_own_answer() {
    let server = Server::start(&TRAINED);
    let cases = [
        (json!({"query": "leeks in butter"}), Some(("soup", 5))),
        (json!({"query": "rye dough"}), Some(("bread", 5))),
        (json!({"query": "rye dough", "where": ["desk=travel"]}), Some(("ferry", 1))),
        (json!({"query": "moorings", "k": 2}), Some(("tax", 2))),
        // It fails inside the batch that it shares with the first two.
        (json!({"query": "long ".repeat(4000)}), None),
    ];
    let cases = Vec::from_iter(cases.iter().cycle().take(64));
    let bodies = Vec::from_iter(cases.iter().map(|(body, _)| body.clone()));
    until("some queries share a batch", || {
        for (reply, (_, expected)) in server.search_together(&bodies).iter().zip(&cases) {
            match expected {
                Some((best, count)) => {
                    let hits = reply.json()["hits"].take();
                    assert_eq!((hits[0]["doc_id"].as_str(), hits.as_array().unwrap().len()), (Some(*best), *count));
                }
                None => reply.refuses(400, "the limit is 16384"),
            }
        }
        server.metric("gr_batch_queries_sum") > 2.0 * server.metric("gr_batch_queries_count")
    });
}

#[test]
fn a_full_queue_refuses_and_recovers() {
    let server = Server::with(&TRAINED, |command| command.args(["--queue", "1"]));
    until("the queue overflows", || {
        let replies = server.search_together(&vec![json!({"query": "ferry ".repeat(200)}); 64]);
        let refused = Vec::from_iter(replies.iter().filter(|reply| reply.status != 200));
        for reply in &refused {
            reply.refuses(503, "the queue is full");
            assert_eq!(reply.headers["retry-after"], "1");
        }
        !refused.is_empty()
    });
    assert_eq!(server.best("ferry"), "ferry");
}

#[test]
fn a_bad_request_is_told_its_cause() {
    let server = Server::start(&TRAINED);
    let check = |body: Value, words| server.search(&body).refuses(400, words);
    check(json!({}), "missing field `query`");
    check(json!({"query": " "}), "the query is empty");
    check(json!({"query": "rye", "top_k": 3}), "unknown field `top_k`");
    check(json!({"query": "rye", "k": 0}), "from 1 to 100");
    check(json!({"query": "rye", "k": 101}), "from 1 to 100");
    check(json!({"query": "rye", "where": ["desk"]}), "cannot read the filter");
    check(json!({"query": "rye", "where": ["author=x"]}), "the fields are");
    check(json!({"query": "rye", "where": vec!["desk=food"; 101]}), "the limit is 100");
    send(server.post().header("content-type", "application/json").body("{")).refuses(400, "line 1");
    send(server.get("/search")).refuses(405, "another method");
    send(server.get("/nowhere")).refuses(404, "/openapi.json");
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    let server = Server::start(&TRAINED);
    assert_eq!(server.announce(128 * 1024).1, "HTTP/1.1 100 Continue\r\n");
    assert_eq!(server.announce(128 * 1024 + 1).1, "HTTP/1.1 413 Payload Too Large\r\n");
}

#[test]
fn replies_keep_a_documents_text_and_cannot_steer_a_terminal() {
    let (server, odd) = (Server::start(&TRAINED), format!("{MARKUP}{ESCAPES}"));
    let reply = server.search(&json!({"query": format!("kites {odd}")}));
    assert_eq!(reply.json()["hits"][0]["title"], odd);
    assert_inert(&reply.text);
    assert_inert(&server.search(&json!({"query": "kites", ESCAPES: 1})).text);
}

#[test]
fn health_metrics_and_fields_tell_the_servers_state() {
    let server = Server::start(&TRAINED);
    assert_eq!(send(server.get("/health")).json(), json!({"status": "ok"}));
    let fields = json!({
        "&lt;pages": {"kind": "number"},
        "date": {"kind": "date"},
        "desk": {"kind": "choice", "values": ["<b>web</b>", "food", "politics", "travel"]},
    });
    assert_eq!(send(server.get("/retriever")).json()["fields"], fields);
    server.search_together(&[json!({"query": "rye"}), json!({})]);
    let names = ["gr_search_seconds_count", "gr_responses_total{status=\"400\"}", "gr_queued_queries", "gr_documents"];
    assert_eq!(names.map(|name| server.metric(name)), [1.0, 1.0, 0.0, 5.0]);
    assert!(server.metric("process_resident_memory_bytes") > 1e6);
}

#[test]
fn the_openapi_description_matches_the_server() {
    let server = Server::start(&TRAINED);
    let description = send(server.get("/openapi.json")).json();
    let keys = |object: &Value| BTreeSet::from_iter(object.as_object().unwrap().keys().cloned());
    let question = json!({"query": "the travel desk", "k": 1, "where": [], "unguided": false, "per_document": false});
    let (answer, retriever) = (server.search(&question).json(), send(server.get("/retriever")).json());
    let objects = [
        ("Question", &question),
        ("Answer", &answer),
        ("Inferred", &answer["constraints"][0]),
        ("Hit", &answer["hits"][0]),
        ("Retriever", &retriever),
        ("Field", &retriever["fields"]["desk"]),
    ];
    for (schema, object) in objects {
        assert_eq!(keys(&description["components"]["schemas"][schema]["properties"]), keys(object), "{schema}");
    }
    for (path, methods) in description["paths"].as_object().unwrap() {
        assert_eq!(send(server.get(path)).status, if methods["get"].is_object() { 200 } else { 405 }, "{path}");
    }
}
