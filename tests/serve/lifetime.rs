//! Starting, following the folder's changes, and stopping.

use std::fs;

use super::server::{Server, send};
use super::{TRAINED, until};
use crate::cli::{DESKS, Project};

#[test]
fn a_server_that_cannot_start_says_why() {
    Project::new().refuses(&["serve", "--port", "0"], &["no such folder", "gr run"]);
    let server = Server::start(&TRAINED);
    TRAINED.refuses(&["serve", "--port", server.address.rsplit(':').next().unwrap()], &["cannot listen", "--port"]);
}

#[test]
fn a_changed_retriever_is_picked_up_and_a_broken_one_is_not() {
    let (project, run) = (Project::new(), ["run", "--set", "search.guide=20"]);
    project.ok(&run);
    let server = Server::start(&project);
    project.write("corpus.jsonl", DESKS.replace("\"ferry\"", "\"boat\""));
    std::thread::scope(|scope| {
        scope.spawn(|| project.ok(&run));
        // Every search on the way must succeed.
        until("the new retriever answers", || server.best("ferry fares") == "boat");
    });
    assert_eq!(send(server.get("/retriever")).json()["stale"], false);

    // A copy in which the manifest arrives before the stages.
    fs::rename(project.path("retriever/stages"), project.path("stages")).unwrap();
    let manifest = fs::read_to_string(project.path("retriever/retriever.json")).unwrap();
    project.write("next.json", manifest + "\n");
    fs::rename(project.path("next.json"), project.path("retriever/retriever.json")).unwrap();
    until("a reload fails", || server.metric("gr_failed_reloads_total") > 0.0);
    assert_eq!((server.best("ferry fares"), server.metric("gr_stale")), ("boat".into(), 1.0));
    assert!(server.log().contains("still serving the previous retriever"), "{}", server.log());

    fs::rename(project.path("stages"), project.path("retriever/stages")).unwrap();
    until("the whole copy is picked up", || server.metric("gr_reloads_total") == 2.0);
    assert_eq!(server.metric("gr_stale"), 0.0);
}

#[cfg(unix)]
#[test]
fn a_server_that_is_told_to_stop_finishes_the_request_under_way() {
    use std::io::{Write, read_to_string};
    for signal in ["TERM", "INT"] {
        // One thread must be enough for everything.
        let mut server = Server::with(&TRAINED, |command| command.env("RAYON_NUM_THREADS", "1"));
        let body = r#"{"query": "rye dough"}"#;
        let (mut stream, _) = server.announce(body.len());
        let kill = format!("kill -{signal} {}", server.process.0.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        until("it starts to stop", || server.log().contains("Stopping"));
        stream.get_mut().write_all(body.as_bytes()).unwrap();
        let reply = read_to_string(stream).unwrap();
        assert!(reply.contains("200 OK") && reply.contains("Rye bread"), "{reply}");
        assert_eq!(server.process.0.wait().unwrap().code(), Some(0));
    }
}
