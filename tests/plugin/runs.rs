//! Plugins and retrievers that cannot be trusted, in real runs.

use std::fs;

use gr::retriever::Manifest;

use super::rogue;
use super::server::{heard, ok, serve};
use super::user::User;

fn trained() -> User {
    let user = User::new();
    user.set_up_a_run();
    user.gr("run", 0, &[]);
    user
}

#[test]
fn a_failure_keeps_the_finished_stages() {
    let user = User::new();
    user.set_up_a_run();
    rogue::save("(loop (br 0))", &user.folder);
    let failure = ["the plugin rogue failed to give negatives", "seconds = 0.2"];
    user.gr("run --plugin rogue.wasm --set limits.seconds=0.2", 1, &failure);
    let rerun = user.gr("run", 0, &[]);
    assert!(rerun.lines().any(|line| line.starts_with("  supervised") && line.ends_with("(reused)")), "{rerun}");
}

#[test]
fn only_the_environment_sets_the_limits_of_a_search() {
    let mut user = trained();
    user.environment.push(("GR_LIMITS", "seconds = 30, memory_mib=0".into()));
    user.gr("search lease", 1, &["memory_mib = 0"]);
    user.environment.push(("GR_LIMITS", "second=30".into()));
    user.gr("search lease", 2, &["GR_LIMITS", "unknown field `second`"]);
}

#[test]
fn a_retriever_runs_no_native_code_and_names_no_registry() {
    let user = trained();
    let folder = user.folder.join("retriever");
    let mut manifest = Manifest::read(&folder).unwrap();
    let plugin = manifest.stage(&folder, "plugins").unwrap().join(&manifest.plugins[0]);
    let precompiled = wasmtime::Engine::default().precompile_component(&wat::parse_str("(component)").unwrap());
    fs::write(plugin, precompiled.unwrap()).unwrap();
    user.gr("search lease", 2, &["it is not WebAssembly"]);

    let (host, told) = serve(|_, _| ok(""));
    manifest.plugins = vec![format!("oci://{host}/courts:1")];
    gr::files::write_json(&folder.join("retriever.json"), &manifest).unwrap();
    user.gr("search lease", 2, &["lies outside"]);
    assert_eq!(heard(&told), "");
}

#[cfg(unix)]
#[test]
fn a_retriever_holds_no_link() {
    use std::os::unix::fs::symlink;

    let user = trained();
    let (folder, outside) = (user.folder.join("retriever"), user.folder.join("outside"));
    let corpus = Manifest::read(&folder).unwrap().stage(&folder, "corpus").unwrap();
    for path in [folder.join("retriever.json"), folder.join("stages"), corpus.join("corpus.safetensors"), corpus] {
        fs::rename(&path, &outside).unwrap();
        symlink(&outside, &path).unwrap();
        user.gr("search lease", 2, &["symbolic link", path.file_name().unwrap().to_str().unwrap()]);
        fs::remove_file(&path).unwrap();
        fs::rename(&outside, &path).unwrap();
    }
    symlink(&folder, &outside).unwrap();
    user.gr("search -r outside lease", 0, &["[lease-"]);
}
