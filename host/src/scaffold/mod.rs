//! How does a plugin's source come to be, and become a component?

mod build;
mod kit;

use std::fs;
use std::path::Path;

use anyhow::Result;

pub use build::build;

use crate::error::bad_input;
use crate::plugin::is_plugin_name;

/// What the examples, which are the templates, call their plugin.
const EXAMPLE_NAME: &str = "jurisdiction";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Js,
}

macro_rules! example {
    ($path:literal) => {
        include_str!(concat!("../../../examples/plugins/", $path))
    };
}

impl Language {
    /// The first file tells the language of a folder.
    fn template(self) -> &'static [(&'static str, &'static str)] {
        const WORLD: (&str, &str) = (kit::WORLD, example!("world.wit"));
        match self {
            Self::Rust => {
                &[("Cargo.toml", example!("rust/Cargo.toml.in")), ("src/lib.rs", example!("rust/src/lib.rs"))]
            }
            Self::Python => &[
                ("plugin.py", example!("python/plugin.py")),
                ("test_plugin.py", example!("python/test_plugin.py")),
                WORLD,
            ],
            Self::Js => {
                &[("plugin.mjs", example!("js/plugin.mjs")), ("plugin.test.mjs", example!("js/plugin.test.mjs")), WORLD]
            }
        }
    }

    /// The command that runs the template's unit test, natively.
    pub fn test_command(self) -> &'static str {
        match self {
            Self::Rust => "cargo test",
            Self::Python => "PYTHONPATH=.gr/bindings python3 -m unittest",
            Self::Js => "node --test",
        }
    }
}

/// Makes the folder `name`, with a working plugin of that name and a corpus to try it on.
pub fn create(name: &str, language: Language) -> Result<()> {
    let refuse =
        |cause: &dyn std::fmt::Display, hint| bad_input(format!("cannot create the plugin {name}"), cause, hint);
    if !is_plugin_name(name) || !name.starts_with(char::is_alphabetic) {
        return Err(refuse(&"a name is a-z, and then up to 63 of a-z, 0-9, - and _", "try one such as case-law"));
    }
    let folder = Path::new(name);
    fs::create_dir(folder).map_err(|cause| refuse(&cause, "choose another name, or another folder to work in"))?;
    let shared = [("cases.jsonl", example!("cases.jsonl")), (".gitignore", "/.gr\n/target\n__pycache__\n")];
    for (path, text) in language.template().iter().chain(&shared) {
        kit::write(&folder.join(path), text.replace(EXAMPLE_NAME, name).as_bytes())?;
    }
    kit::unpack(folder, language)
}
