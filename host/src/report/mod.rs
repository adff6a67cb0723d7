//! What did a run do? One self-contained page says.

mod curve;
mod page;
mod samples;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minijinja::context;

pub use page::STYLE;

use crate::corpus::Corpus;
use crate::eval::Comparison;
use crate::pipeline::REPORT;
use crate::recipe::Recipe;
use crate::retriever::Manifest;
use crate::terminal::counted;

/// Writes the report of the run that `manifest` ends, and returns its path. It holds no time and no
/// path of the folder, so the same run gives the same bytes. The caller holds the folder's lock.
pub fn write(
    recipe: &Recipe,
    manifest: &Manifest,
    corpus: &Corpus,
    comparison: Option<&Comparison>,
) -> Result<PathBuf> {
    let stage = |name: &str| manifest.stage(&recipe.out, name).ok();
    let page = page::render(context! {
        size => format!("{} in {}", counted(corpus.unit_count(), "unit"), counted(corpus.document_count(), "document")),
        model => recipe.model.name,
        effort => recipe.effort,
        seed => recipe.seed,
        comparison,
        plot => context! { width => curve::WIDTH, height => curve::HEIGHT },
        curves => curve::of_stages(stage)?,
        kinds => samples::of_stages(stage, recipe, corpus)?,
    })?;
    let path = recipe.out.join(REPORT);
    // Among the stages, a draft that a killed run leaves is the next writer's to clear.
    let draft = manifest.stage(&recipe.out, "corpus")?.with_file_name(REPORT);
    replace(&path, &draft, &page).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn replace(path: &Path, draft: &Path, page: &str) -> io::Result<()> {
    let mut file = File::create(draft)?;
    file.write_all(page.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}
