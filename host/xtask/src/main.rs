//! `cargo plugins`: rebuilds the components in `plugins/dist`, and records what they were built from.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use wit_component::ComponentEncoder;

const TARGET: &str = "wasm32-unknown-unknown";
const RECORD: &str = "plugins/dist/sources.txt";

fn main() -> Result<()> {
    let (root, names) = (root(), built_ins()?);
    compile(&names)?;
    for name in &names {
        let module = root.join(format!("target/plugins/{TARGET}/plugin/{}.wasm", name.replace('-', "_")));
        let component = ComponentEncoder::default().module(&fs::read(module)?)?.validate(true).encode()?;
        fs::write(root.join(format!("plugins/dist/{name}.wasm")), &component)?;
        println!("{name:18}{:4} kB", component.len() / 1000);
    }
    fs::copy(root.join("plugins/dist/allsides.wasm"), root.join("examples/allsides/allsides.wasm"))?;
    Ok(fs::write(root.join(RECORD), source_hashes()?)?)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in host/xtask")
}

fn built_ins() -> Result<Vec<String>> {
    let crates = entries(&root().join("plugins"))?.into_iter().filter(|folder| folder.join("Cargo.toml").exists());
    Ok(crates.filter_map(|folder| folder.file_name()?.to_str().map(String::from)).collect())
}

fn compile(names: &[String]) -> Result<()> {
    // Panic messages hold source paths, which must not tell whose machine built the component.
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = entries(&cargo_home.context("cannot find cargo's home")?.join("registry/src")).unwrap_or_default();
    let sysroot = String::from_utf8(Command::new("rustc").args(["--print", "sysroot"]).output()?.stdout)?;
    let private = registries.into_iter().chain([sysroot.trim().into(), root().into()]);
    let flags: Vec<_> = private.map(|path| format!("--remap-path-prefix={}=", path.display())).collect();

    let status = Command::new(env!("CARGO"))
        .current_dir(root())
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        .args(["build", "--profile", "plugin", "--target", TARGET, "--target-dir", "target/plugins"])
        .args(names.iter().flat_map(|name| ["--package", name]))
        .status()?;
    ensure!(status.success(), "cannot build the plugins; if the target is missing, run `rustup target add {TARGET}`");
    Ok(())
}

/// A line for each built-in, with the hash of its own sources, the SDK's and the WIT package.
fn source_hashes() -> Result<String> {
    let line = |name: String| {
        let mut hash = Sha256::new();
        for folder in ["wit", "plugins/sdk", &format!("plugins/{name}")] {
            hash_files(&root().join(folder), &mut hash)?;
        }
        Ok(format!("{name} {}\n", hex::encode(hash.finalize())))
    };
    built_ins()?.into_iter().map(line).collect()
}

fn hash_files(path: &Path, hash: &mut Sha256) -> Result<()> {
    if path.is_dir() {
        return entries(path)?.iter().try_for_each(|entry| hash_files(entry, hash));
    }
    if path.extension().is_some_and(|end| ["rs", "toml", "txt", "wit"].iter().any(|source| end == *source)) {
        // Git may check files out with either line ending.
        hash.update(fs::read_to_string(path)?.replace("\r\n", "\n"));
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

#[test]
fn every_component_was_built_from_its_present_source() -> Result<()> {
    let (recorded, present) = (fs::read_to_string(root().join(RECORD))?, source_hashes()?);
    let stale: Vec<_> = present.lines().filter(|line| !recorded.contains(line)).collect();
    assert!(stale.is_empty(), "run `cargo plugins`: these are older than their source: {stale:#?}");
    Ok(())
}
