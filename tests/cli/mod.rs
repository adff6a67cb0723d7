//! The real binary, with real plugins and tiny models.

mod ablate;
mod bad_input;
mod eval;
mod evidence;
mod large;
pub mod paper;
mod run;
mod search;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::{fixture, in_project};

/// A folder to run `gr` in.
pub struct Project(pub TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub const DESKS: &str = r#"{"id": "soup", "title": "Leek soup", "text": "Soften the leeks in butter. Add stock and simmer.", "desk": "food", "date": "2014-03-01"}
{"id": "bread", "title": "Rye bread", "text": "Rye dough is sticky. Bake it slowly, and wait a day before cutting.", "desk": "food", "date": "2016-07-09"}
{"id": "ferry", "title": "Ferry fares", "text": "The ferry will cost more in May. Islanders want a discount.", "desk": "travel", "date": "2015-01-01"}
{"id": "tax", "title": "Harbour tax", "text": "The council voted to tax moorings by length. Owners of barges object.", "desk": "politics"}
"#;

impl Project {
    /// Holds `corpus.jsonl`, and a `gr.toml` that picks the tiny encoder and rates that suit it.
    pub fn new() -> Self {
        let project = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        project.write("corpus.jsonl", DESKS);
        let rates = "[supervised]\nlearning_rate = 5e-3\nrow_learning_rate = 2e-2\nmin_steps = 0\nbatch = 64";
        project.write(
            "gr.toml",
            format!("corpus = 'corpus.jsonl'\n[model]\nname = '{}'\nscale = 12\n{rates}\n", fixture("bert").display()),
        );
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gr"));
        command.args(args).current_dir(self.0.path()).env_remove("GR_WRITER").env_remove("GR_TOKEN");
        command
    }

    pub fn gr(&self, args: &[&str]) -> Outcome {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Outcome {
        let outcome = self.gr(args);
        assert_eq!(outcome.code, Some(0), "gr {args:?}: {}", outcome.stderr);
        outcome
    }

    /// Bad input: exit code 2, no results, and a message with a cause, a hint and each of `words`.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], words: &[&str]) -> Outcome {
        let outcome = self.gr(args);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""), "gr {args:?}: {}", outcome.stderr);
        for word in ["error: ", "  cause: ", "  hint: "].iter().chain(words) {
            assert!(outcome.stderr.contains(word), "no {word:?} in: {}", outcome.stderr);
        }
        outcome
    }

    /// What a command prints with `--format jsonl`.
    #[track_caller]
    pub fn lines(&self, args: &[&str]) -> Vec<Value> {
        let outcome = self.ok(&[args, &["--format", "jsonl"]].concat());
        outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each hit.
    #[track_caller]
    pub fn hits(&self, args: &[&str], field: &str) -> Vec<String> {
        let answer = &self.lines(&[&["search"], args].concat())[0];
        answer["hits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit.pointer(field).unwrap().as_str().unwrap().into())
            .collect()
    }
}

pub fn example() -> String {
    in_project("examples/allsides").display().to_string()
}

/// The example corpus in chunks of about three sentences, trained once with its plugin.
pub static NEWS: LazyLock<(Project, Outcome)> = LazyLock::new(|| {
    let (project, plugin) = (Project::new(), format!("{}/allsides.wasm", example()));
    let outcome = project.ok(&[
        "run",
        &example(),
        "--plugin",
        &plugin,
        "--set",
        "units.chunk_words=80",
        "--set",
        "supervised.epochs=8",
    ]);
    (project, outcome)
});

/// Every file under `folder`, but for a report with test queries: it alone may depend on them.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            files.extend(
                contents(&entry.path())
                    .into_iter()
                    .map(|(path, bytes)| (Path::new(&entry.file_name()).join(path), bytes)),
            );
        } else if !reports_test_queries(&entry.path()) {
            files.insert(entry.file_name().into(), fs::read(entry.path()).unwrap());
        }
    }
    files
}

fn reports_test_queries(file: &Path) -> bool {
    file.ends_with(gr::pipeline::REPORT) && fs::read_to_string(file).unwrap().contains("Worst misses")
}

impl Outcome {
    /// The stages that the run computed rather than reused.
    pub fn computed(&self) -> Vec<&str> {
        let stages = self.stderr.split("\nStages\n").nth(1).unwrap().lines().filter(|line| line.starts_with("  "));
        stages.filter(|line| !line.ends_with("(reused)")).filter_map(|line| line.split_whitespace().next()).collect()
    }
}
