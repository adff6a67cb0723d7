//! Runs a language's own toolchain on a plugin's folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;

use super::Language;
use super::kit::{self, KIT};
use crate::error::bad_input;
use crate::plugin::{Limits, Plugin, as_component};

const TARGET: &str = "wasm32-unknown-unknown";

/// Writes `NAME.wasm` in the folder, where NAME is what the plugin calls itself, and returns its path.
pub fn build(folder: &Path, limits: &Limits) -> Result<PathBuf> {
    let sign = |language: &Language| language.template()[0].0;
    let languages = Language::value_variants();
    let Some(&language) = languages.iter().find(|language| folder.join(sign(language)).is_file()) else {
        let cause = format!("it has none of {}", Vec::from_iter(languages.iter().map(sign)).join(", "));
        return Err(refuse(folder, cause, "go to a plugin's folder, or make one with `gr plugin new NAME`"));
    };
    kit::unpack(folder, language)?;
    let built = match language {
        Language::Rust => rust(folder),
        Language::Python => python(folder),
        Language::Js => js(folder),
    }?;
    let plugin = Plugin::open(&folder.join(built).to_string_lossy(), limits)?;
    let path = folder.join(format!("{}.wasm", plugin.name()));
    kit::write(&path, &as_component(plugin.bytes())?)?;
    Ok(path)
}

fn rust(folder: &Path) -> Result<String> {
    let add_target = format!("rustup target add {TARGET}");
    let cargo =
        |line: String| run(folder, &line, &format!("install Rust from https://rustup.rs, then run `{add_target}`"));
    if !Path::new(cargo(format!("rustc --print target-libdir --target {TARGET}"))?.trim()).is_dir() {
        return Err(refuse(folder, format!("Rust's {TARGET} target is not installed"), &format!("run `{add_target}`")));
    }
    let messages = cargo(format!("cargo build --release --target {TARGET} --message-format json-render-diagnostics"))?;
    let module = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(String::from)
    };
    let hint = r#"set crate-type = ["cdylib"] under [lib] in Cargo.toml"#;
    messages.lines().rev().find_map(module).ok_or_else(|| refuse(folder, "cargo made no .wasm file", hint))
}

fn python(folder: &Path) -> Result<String> {
    let tool = |task: String| {
        let line = format!("componentize-py --quiet --wit-path {KIT}/wit --world guest {task}");
        run(folder, &line, "run `pip install 'componentize-py==0.25.*'`")
    };
    // It refuses to write over the bindings of an earlier build.
    drop(std::fs::remove_dir_all(folder.join(KIT).join("bindings")));
    tool(format!("bindings {KIT}/bindings"))?;
    let built = format!("{KIT}/built.wasm");
    tool(format!("componentize plugin --output {built}")).map(|_| built)
}

fn js(folder: &Path) -> Result<String> {
    let tool = |task: String| {
        let install = "run `npm install --global @bytecodealliance/jco@1 @bytecodealliance/componentize-js`";
        run(folder, &format!("jco {task} --world-name guest"), install)
    };
    tool(format!("guest-types {KIT}/wit --out-dir {KIT}/bindings --quiet"))?;
    let built = format!("{KIT}/built.wasm");
    // The sandbox has no HTTP to link these to.
    tool(format!("componentize plugin.mjs --wit {KIT}/wit --out {built} --disable http fetch-event")).map(|_| built)
}

/// Returns what a command prints. Its diagnostics go straight to the user.
fn run(folder: &Path, line: &str, install: &str) -> Result<String> {
    let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
    match Command::new(program).args(arguments.split(' ')).current_dir(folder).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(_) => Err(refuse(folder, format!("`{line}` failed"), "fix what it reported above")),
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            Err(refuse(folder, format!("{program} is not installed"), install))
        }
        Err(cause) => Err(refuse(folder, format!("{program} did not start: {cause}"), install)),
    }
}

fn refuse(folder: &Path, cause: impl std::fmt::Display, hint: &str) -> anyhow::Error {
    bad_input(format!("cannot build the plugin in {}", folder.display()), cause, hint)
}
