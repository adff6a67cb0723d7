//! Interrupted runs, and adding and removing documents.

mod add;
mod damage;
mod remove;
mod restart;

use std::collections::BTreeMap;
use std::path::PathBuf;

use gr::retriever::Manifest;

use crate::cli::{Project, contents};

const NEW: &str = r#"{"id": "otter", "title": "Otters return", "text": "Otters were seen under the weir. Anglers counted five cubs.", "desk": "nature"}
{"id": "choir", "title": "Village choir", "text": "The choir needs tenors. It sings on Mondays in the old school.", "desk": "arts"}
"#;

const ATOMIC: &[&str] = &["run", "--set", "supervised.epochs=20"];
const KEYWORDS: &[&str] = &["run", "--without", "atomic", "--plugin", "keywords", "--set", "supervised.epochs=20"];

/// A trained retriever of each kind, with the command that made it.
fn of_each_kind() -> [(Project, &'static [&'static str]); 2] {
    [(Project::new(), ATOMIC), (Project::with_decoder(), KEYWORDS)].map(|(project, run)| {
        project.ok(run);
        project.write("new.jsonl", NEW);
        (project, run)
    })
}

fn trained() -> Project {
    let project = Project::new();
    project.ok(&["run"]);
    project.write("new.jsonl", NEW);
    project
}

fn manifest(project: &Project) -> Manifest {
    Manifest::read(&project.path("retriever")).unwrap()
}

fn stage(project: &Project, name: &str) -> PathBuf {
    manifest(project).stage(&project.path("retriever"), name).unwrap()
}

/// Every file of the retriever but its report, which is about the run.
fn saved(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = contents(&project.path("retriever"));
    files.retain(|path, _| !path.ends_with("report.html"));
    files
}

/// The files that hold `word`, in any case. The tokenizer's words are the published model's.
fn holding(project: &Project, word: &str) -> Vec<PathBuf> {
    let holds = |bytes: &[u8]| bytes.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()));
    let files = contents(&project.path("retriever")).into_iter();
    files.filter(|(path, bytes)| !path.ends_with("tokenizer.json") && holds(bytes)).map(|(path, _)| path).collect()
}

/// Every document that a search can give.
fn ids(project: &Project) -> Vec<String> {
    let mut ids = project.hits(&["anything", "-k", "50", "--per-document"], "/doc_id");
    ids.sort();
    ids
}
