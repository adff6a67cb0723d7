//! The server, its page and the report. Every server is the real binary, on a free loopback port.

mod access;
mod api;
mod browser;
mod fitting_in;
mod lifetime;
mod page;
mod report;
mod server;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::cli::{DESKS, Project};

/// Markup and terminal escapes, as a corpus scraped from the web has them.
const MARKUP: &str = "</td><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">";
const ESCAPES: &str = "\u{1b}[2J\u{9b}31m\u{202e}";

/// The four desks and a document with [`MARKUP`] and [`ESCAPES`] everywhere, trained with test queries.
static TRAINED: LazyLock<Project> = LazyLock::new(|| {
    let (project, odd) = (Project::new(), format!("{MARKUP}{ESCAPES}"));
    let text = format!("Scraped {odd} from a page about kites.");
    let document =
        json!({"id": "<i>odd</i>", "title": odd, "text": text, "desk": "<b>web</b>", "&lt;pages": 3, "<u>by</u>": "x"});
    project.write("beir/corpus.jsonl", format!("{DESKS}{document}\n"));
    let queries = [("found", "leek soup with butter"), ("missed", &format!("kites {odd}"))];
    project
        .write("beir/queries.jsonl", queries.map(|(id, text)| json!({"_id": id, "text": text}).to_string()).join("\n"));
    project.write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\nfound\tsoup\t1\nmissed\ttax\t1\n");
    // The tiny model knows no language, so the guide decides.
    project.ok(&["run", "beir", "--set", "search.guide=20"]);
    project
});

/// Waits for what another process is about to do. The limit only turns a hang into a failure.
#[track_caller]
fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(90), "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
fn assert_inert(text: &str) {
    assert!(!text.contains(|c| ESCAPES.contains(c) && !char::is_ascii_graphic(&c)), "{text:?}");
}
