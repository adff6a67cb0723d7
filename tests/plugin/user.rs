//! Someone new to `gr`: a folder outside the checkout, and a cache and Docker settings of their own.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{fixture, in_project};

pub struct User {
    home: TempDir,
    /// Where commands run.
    pub folder: PathBuf,
    pub environment: Vec<(&'static str, OsString)>,
}

impl User {
    /// Has `cases.jsonl`, whose field `court` is district or appeals.
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        let environment =
            vec![("XDG_CACHE_HOME", home.path().join("cache").into()), ("DOCKER_CONFIG", home.path().into())];
        fs::copy(in_project("examples/plugins/cases.jsonl"), home.path().join("cases.jsonl")).unwrap();
        Self { folder: home.path().into(), home, environment }
    }

    /// Saves what `docker login` would. The user is `legal`, with the password `open-sesame`.
    pub fn log_in(&self, host: &str) {
        let settings = serde_json::json!({ "auths": { host: { "auth": SECRET } } });
        fs::write(self.home.path().join("config.json"), settings.to_string()).unwrap();
    }

    /// The exit code, and all that was printed. Spaces split the line, and a `+` stands for one within a word.
    pub fn execute(&self, program: &str, line: &str) -> (i32, String) {
        let mut command = Command::new(program);
        command.args(line.split_whitespace().map(|word| word.replace('+', " "))).current_dir(&self.folder);
        let output = command.env_remove("GR_WRITER").envs(self.environment.clone()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// Runs `gr`, which must exit with `code` and print each of `words`.
    #[track_caller]
    pub fn gr(&self, line: &str, code: i32, words: &[&str]) -> String {
        let (exit, printed) = self.execute(env!("CARGO_BIN_EXE_gr"), line);
        assert!(
            exit == code && words.iter().all(|word| printed.contains(word)),
            "gr {line}: {exit}, {words:?}\n{printed}"
        );
        printed
    }

    /// Writes a `gr.toml` that trains the tiny model on the cases.
    pub fn set_up_a_run(&self) {
        let settings =
            format!("corpus = 'cases.jsonl'\nmodel = '{}'\nsupervised.min_steps = 0", fixture("bert").display());
        fs::write(self.folder.join("gr.toml"), settings).unwrap();
    }
}

pub const SECRET: &str = "bGVnYWw6b3Blbi1zZXNhbWU=";
