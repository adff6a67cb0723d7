//! `gr plugin`, as far as it goes with no toolchain and no registry.

use std::fs;

use super::rogue::{self, store};
use super::user::User;
use crate::in_project;

#[test]
fn list_and_inspect_describe_the_built_ins() {
    let user = User::new();
    let listed = user.gr("plugin list", 0, &["attributes, queries, constraints", "One token for each unit"]);
    assert_eq!(listed.lines().count(), gr::plugin::built_ins().count());
    user.gr(
        "plugin inspect metadata",
        0,
        &["queries, constraints", "ignore (fields", "gr:strategy/corpus@", "sha256:"],
    );
    user.gr("plugin inspect cases.jsonl", 2, &["not WebAssembly"]);
}

#[test]
fn check_shows_what_each_strategy_gives() {
    let user = User::new();
    let check = |line: &str, words: &[&str]| user.gr(&format!("plugin check {line} --corpus cases.jsonl"), 0, words);
    check("keywords", &["identifiers: 4 items", "[lease-trial]", "with a writer: 4 prompts", "Passed", "MiB"]);
    check("extracts", &["sentence: ", "hard: "]);
    check("questions", &["temperature 0.7", "landlord hid the flooding", "reads replies is unchecked"]);
    check("hard-negatives", &["    unit 1 [lease-appeal]"]);
    check("agnews", &["attributes: 4 items"]);

    fs::write(user.folder.join("gr.toml"), "options.metadata.fields.court.aliases.bench = 'district'").unwrap();
    check("metadata --query not+from+the+bench", &["court!=district, from “not from the bench”", "2 of 4 documents"]);
    user.gr("plugin check allsides --corpus cases.jsonl", 2, &["needs the field \"leaning\""]);
    user.gr("plugin check atomic", 2, &["--corpus FILE"]);
}

#[test]
fn check_fails_what_is_invalid_or_varies() {
    let user = User::new();
    let check = |act: &str, code, words: &[&str]| {
        rogue::save(act, &user.folder);
        user.gr("plugin check rogue.wasm --corpus cases.jsonl --set limits.batch=1", code, words);
    };
    check("", 0, &["Passed"]);
    check(&store(160, 9), 1, &["the plugin rogue", "it named unit 9"]);
    let grows_surer = "(f32.store (i32.const 376) (f32.add (f32.load (i32.const 376)) (f32.const 0.0625)))";
    check(grows_surer, 1, &["the constraints of the plugin rogue vary between calls", "confidence 0.0625"]);
}

#[test]
fn new_carries_the_whole_sdk_and_overwrites_nothing() {
    let user = User::new();
    user.gr("plugin new case-law", 0, &["gr plugin check case-law.wasm"]);
    for folder in ["wit", "plugins/sdk/src"] {
        let files = |root: std::path::PathBuf| fs::read_dir(root.join(folder)).unwrap().count();
        assert_eq!(
            files(user.folder.join("case-law/.gr")),
            files(in_project("")),
            "a file of {folder} is not embedded"
        );
    }
    let dependencies = |path| fs::read_to_string(path).unwrap().parse::<toml::Table>().unwrap().remove("dependencies");
    let manifest = "plugins/sdk/crate/Cargo.toml";
    assert_eq!(dependencies(user.folder.join("case-law/.gr").join(manifest)), dependencies(in_project(manifest)));

    user.gr("plugin new case-law --lang js", 2, &["another name"]);
    assert!(!user.folder.join("case-law/plugin.mjs").exists());
    user.gr("plugin new ../Courts", 2, &["a name is a-z"]);
}

#[test]
fn a_missing_toolchain_gets_the_command_that_installs_it() {
    let mut user = User::new();
    user.environment.push(("PATH", user.folder.clone().into()));
    for (language, command) in [("rust", "rustup target add"), ("python", "pip install"), ("js", "npm install")] {
        user.gr(&format!("plugin new in-{language} --lang {language}"), 0, &[]);
        user.gr(&format!("plugin build in-{language}"), 2, &["is not installed", command]);
    }
    user.gr("plugin build", 2, &["none of Cargo.toml", "gr plugin new"]);
}
