//! Each language's scaffold, from `gr plugin new` to a search that it changes.

use std::env;
use std::path::{Path, PathBuf};

use super::user::User;

fn check(mut user: User, language: &str, (tester, arguments): (&str, &str)) {
    user.gr(&format!("plugin new case-law --lang {language}"), 0, &[]);
    user.folder.push("case-law");
    user.gr("plugin build", 0, &["case-law.wasm"]);
    let (code, tested) = user.execute(tester, arguments);
    assert!(code == 0 && tested.replace('_', " ").contains("a phrase names a court"), "{tested}");
    let parsed = ["case-law 0.1.0", "court=appeals, from “On appeal”", "2 of 4 documents", "Passed"];
    user.gr("plugin check case-law.wasm --corpus cases.jsonl --query café+leases?+On+appeal", 0, &parsed);

    user.set_up_a_run();
    for (flags, best) in [("", "[lease-trial]"), ("--plugin case-law.wasm", "[lease-appeal]")] {
        user.gr(&format!("run {flags}"), 0, &[]);
        user.gr("search -k 1 mill+lease+voided+on+appeal", 0, &[best]);
    }
}

#[test]
#[ignore = "needs Rust's wasm32-unknown-unknown target: source .ci/tools"]
fn rust() {
    let mut user = User::new();
    let path = env::var_os("PATH").unwrap();
    let path = env::var_os("GR_WASM_RUST").map(PathBuf::from).into_iter().chain(env::split_paths(&path));
    user.environment.push(("PATH", env::join_paths(path).unwrap()));
    // Kept between runs, as the SDK's dependencies are slow to build.
    user.environment.push(("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffold").into()));
    check(user, "rust", ("cargo", "test --release --lib"));
}

#[test]
#[ignore = "needs componentize-py: source .ci/tools"]
fn python() {
    let mut user = User::new();
    user.environment.push(("PYTHONPATH", ".gr/bindings".into()));
    check(user, "python", ("python3", "-m unittest --verbose"));
}

#[test]
#[ignore = "needs jco: source .ci/tools"]
fn javascript() {
    check(User::new(), "js", ("node", "--test"));
}
