//! The text of a PDF, in reading order.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use unpdf::{Error, ParseOptions};

use super::Page;

pub fn page(path: &Path) -> Result<Page> {
    // Files are read in parallel already, and a panic must stay on the thread that guards against it.
    let pdf = unpdf::parse_file_with_options(path, ParseOptions::new().sequential()).map_err(|error| match error {
        Error::Encrypted | Error::InvalidPassword => anyhow!("it needs a password"),
        error => anyhow!("it is not a whole PDF ({error})"),
    })?;
    let text = pdf.plain_text();
    ensure!(!text.trim().is_empty(), "it has no text (a scan needs OCR first)");
    Ok(Page { text, ..Page::default() }.titled(pdf.metadata.title.as_deref()))
}
