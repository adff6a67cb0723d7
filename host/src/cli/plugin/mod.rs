//! `gr plugin`

mod check;
mod inspect;
mod trial;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;

use crate::error::bad_input;
use crate::plugin::{Limits, Plugin};
use crate::registry::{self, Reference};
use crate::scaffold::{self, Language};
use crate::terminal::{note, printable};

#[derive(Subcommand)]
pub enum Command {
    /// List the built-in plugins
    List,
    /// Make a folder with a working plugin to start from
    New {
        name: String,
        #[arg(long, value_enum, default_value = "rust")]
        lang: Language,
    },
    /// Build a plugin's folder into NAME.wasm
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Try a plugin on a corpus, with no model, and show what it gives
    Check(check::Check),
    /// Show a plugin's interfaces, settings, imports and digest
    Inspect {
        /// A built-in's name, a .wasm file or oci://REGISTRY/NAME:TAG
        plugin: String,
    },
    /// Upload a plugin to an OCI registry
    Push {
        /// A .wasm file or a built-in's name
        plugin: String,
        /// oci://REGISTRY/NAME:TAG
        reference: String,
        /// Move the tag if it holds something else
        #[arg(long)]
        force: bool,
    },
    /// Download a plugin to the cache, and pin it in ./gr.lock
    Pull {
        /// oci://REGISTRY/NAME:TAG
        reference: String,
        /// Also save it as this new file
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Accept a tag that has moved since it was pinned
        #[arg(long)]
        update: bool,
    },
}

impl Command {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let limits = &Limits::default().with_environment()?;
        match self {
            Self::List => inspect::list(out, limits),
            Self::New { name, lang } => {
                scaffold::create(&name, lang)?;
                note(format!("Created {name}. Next:\n  cd {name}\n  gr plugin build\n  {}", lang.test_command()));
                note(format!("  gr plugin check {name}.wasm --corpus cases.jsonl --query 'leases on appeal'"));
                Ok(())
            }
            Self::Build { folder } => print(out, &scaffold::build(&folder, limits)?.to_string_lossy()),
            Self::Check(check) => check.execute(out),
            Self::Inspect { plugin } => inspect::inspect(out, &registry::open(&plugin, limits)?),
            Self::Push { plugin, reference, force } => {
                let reference = Reference::parse(&reference)?;
                let digest = registry::push(&registry::open(&plugin, limits)?, &reference, force)?;
                print(out, &format!("{reference} {digest}"))
            }
            Self::Pull { reference, out: file, update } => {
                let plugin = registry::pull(&Reference::parse(&reference)?, update, limits)?;
                file.map_or(Ok(()), |file| save(&plugin, &file))?;
                registry::pin(&plugin)?;
                print(out, &format!("{} sha256:{}", plugin.origin(), plugin.digest()))
            }
        }
    }
}

fn save(plugin: &Plugin, path: &Path) -> Result<()> {
    std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(plugin.bytes()))
        .map_err(|cause| bad_input(format!("cannot write {}", path.display()), cause, "name a new file with --out"))
}

fn print(out: &mut dyn Write, text: &str) -> Result<()> {
    Ok(writeln!(out, "{}", printable(text))?)
}
