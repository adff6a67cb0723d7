//! Each is refused with its place, its cause and its fix, before anything is written.

use super::{DESKS, Project, contents};
use crate::fixture;

#[track_caller]
fn check(project: &Project, args: &[&str], words: &[&str]) {
    project.refuses(&[&["run"], args].concat(), words);
    assert!(!project.path("retriever").exists());
}

#[track_caller]
fn check_corpus(corpus: impl AsRef<[u8]>, words: &[&str]) {
    let project = Project::new();
    project.write("corpus.jsonl", corpus);
    check(&project, &[], &[&["cannot read corpus.jsonl"], words].concat());
}

#[test]
fn a_bad_corpus() {
    check_corpus("", &["no document"]);
    check_corpus("\n{\"id\": 1, \"text\": \" \"}\n", &["no document"]);
    check_corpus(format!("{DESKS}{{\"id\": \"cut\", \"te"), &["line 5 is not a JSON object"]);
    check_corpus(
        format!("{DESKS}\n{}", DESKS.lines().nth(1).unwrap()),
        &["line 2 and line 6 both have the id \"bread\"", "own id"],
    );
    check_corpus("{\"id\": 1, \"article\": \"x\"}", &["line 1 has no \"text\"", "article"]);
    check_corpus("{\"id\": [1], \"text\": \"x\"}", &["in line 1, \"id\" is not text"]);
    check_corpus(b"{\"text\": \"ok\"}\n{\"text\": \"caf\xe9\"}", &["line 2 is not UTF-8"]);
    check(&Project::new(), &["absent.jsonl"], &["absent.jsonl", "check the path"]);
}

#[test]
fn a_bad_model() {
    let project = Project::new();
    check(&project, &["--model", "./nowhere"], &["./nowhere", "neither a folder nor a hub id"]);
    for file in ["config.json", "tokenizer.json"] {
        check(&project, &["--model", "."], &[&format!("it has no {file}")]);
        project.write(file, std::fs::read(fixture("bert").join(file)).unwrap());
    }
    check(&project, &["--model", "."], &["it has no model.safetensors"]);
    project.write("model.safetensors", "version https://git-lfs.github.com/spec/v1");
    check(&project, &["--model", "."], &["cannot read ./model.safetensors"]);
    check(&project, &["--plugin", "keywords"], &["text identifiers", "does not generate text"]);
}

#[test]
fn a_model_that_cannot_fit_is_told_what_would() {
    let project = Project::new();
    let mut config: serde_json::Value = gr::files::read_json(&fixture("mistral/config.json")).unwrap();
    config["hidden_size"] = 1_000_000.into();
    config["intermediate_size"] = 4_000_000.into();
    project.write("huge/config.json", config.to_string());
    project.write("huge/tokenizer.json", std::fs::read(fixture("mistral/tokenizer.json")).unwrap());
    check(&project, &["--model", "huge"], &["cannot fit the run in memory", "a smaller --model"]);
}

#[test]
fn a_bad_plugin() {
    let project = Project::new();
    check(&project, &["--plugin", "corpus.jsonl"], &["the plugin corpus.jsonl", "not WebAssembly"]);
    check(&project, &["--plugin", "absent.wasm"], &["the plugin absent.wasm"]);
    check(&project, &["--plugin", "alsides"], &["no built-in", "allsides"]);
    check(&project, &["--plugin", "allsides"], &["needs the field \"leaning\"", "date, desk"]);
    check(&project, &["--without", "allsides"], &["no plugin \"allsides\"", "extracts"]);
    check(&project, &["--without", "atomic"], &["--plugin atomic"]);
    check(&project, &["--set", "options.extract.kinds=[]"], &["options.extract", "extracts"]);
}

#[test]
fn a_bad_setting() {
    let project = Project::new();
    check(&project, &["--set", "search.gide=1"], &["--set search.gide=1", "unknown field `gide`", "guide"]);
    check(&project, &["--set", "supervised.batch=0"], &["supervised.batch is 0"]);
    check(&project, &["--set", "search.guide=nan"], &["search.guide"]);
    check(&project, &["--set", "search.strict=['dsk']"], &["\"dsk\"", "date, desk"]);
    check(&project, &["--recipe", "papr"], &["paper-atomic"]);
    check(&project, &["--device", "tpu"], &["cuda:N"]);
    project.write("loop.toml", "recipe = 'loop.toml'");
    check(&project, &["--recipe", "loop.toml"], &["in a circle"]);
    project.write("gr.toml", "corpus = 'corpus.jsonl'\neffort = quick");
    check(&project, &[], &["gr.toml", "line 2"]);
}

#[test]
fn out_never_overwrites_what_is_not_a_retriever() {
    let project = Project::new();
    project.write("notes/stages/plan.txt", "mine");
    project.write("notes/retriever.json", "{}");
    let before = contents(project.0.path());
    check(&project, &["--out", "notes"], &["cannot write to notes", "not a retriever"]);
    check(&project, &["--out", "corpus.jsonl"], &["cannot write to corpus.jsonl"]);
    assert!(contents(project.0.path()) == before);
}

#[cfg(unix)]
#[test]
fn a_run_never_writes_through_a_link_in_its_folder() {
    let project = Project::new();
    project.write("theirs/replies/none", "");
    std::os::unix::fs::symlink(project.path("corpus.jsonl"), project.path("theirs/.gr-lock")).unwrap();
    check(&project, &["--out", "theirs"], &["symbolic link"]);
    assert_eq!(std::fs::read_to_string(project.path("corpus.jsonl")).unwrap(), DESKS);
}

#[test]
fn a_bad_retriever() {
    let project = Project::new();
    project.refuses(&["search", "soup"], &["no such folder", "gr run"]);
    project.ok(&["run"]);
    let manifest = std::fs::read_to_string(project.path("retriever/retriever.json")).unwrap();
    project.write("retriever/retriever.json", manifest.replace("\"format\": 1", "\"format\": 2"));
    project.refuses(&["search", "soup"], &["its format is 2"]);
    project.write("retriever/retriever.json", manifest.replace("\"corpus-", "\"../corpus-"));
    project.refuses(&["search", "soup"], &["lies outside"]);
}
