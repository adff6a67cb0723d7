//! What a plugin is built against, embedded so that it needs no checkout of gr.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Language;
use crate::files::read_text;

/// The folder that gr owns inside a plugin's.
pub const KIT: &str = ".gr";
/// Where a Python or JavaScript plugin says what it exports.
pub const WORLD: &str = "world.wit";

macro_rules! embed {
    ($folder:literal, $extension:literal: $($name:ident)+) => {
        &[$((
            concat!($folder, stringify!($name), $extension),
            include_str!(concat!("../../../", $folder, stringify!($name), $extension)),
        )),+]
    };
}

const WIT: &[(&str, &str)] = embed!("wit/", ".wit": exports imports types worlds);
const SDK: &[(&str, &str)] = embed!("plugins/sdk/src/", ".rs":
    bindings corpus exported extracts lib lists names parts prompts random ranges records replies settings strategy
    words);
const SDK_MANIFEST: (&str, &str) =
    ("plugins/sdk/crate/Cargo.toml", include_str!("../../../plugins/sdk/standalone.toml"));

pub fn unpack(folder: &Path, language: Language) -> Result<()> {
    let put = |&(path, text): &(&str, &str)| write(&folder.join(KIT).join(path), text.as_bytes());
    WIT.iter().try_for_each(put)?;
    match language {
        Language::Rust => SDK.iter().chain([&SDK_MANIFEST]).try_for_each(put),
        // A file with no `package` line joins the package around it.
        Language::Python | Language::Js => put(&(&format!("wit/{WORLD}"), &read_text(&folder.join(WORLD))?)),
    }
}

/// Leaves a file that is already right alone, or cargo would rebuild it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|held| held == bytes) {
        return Ok(());
    }
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}
