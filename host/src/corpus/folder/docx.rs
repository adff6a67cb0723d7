//! The paragraphs of a Word file, with those of its tables, text boxes and notes.

use std::fs::File;
use std::io::read_to_string;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};
use zip::ZipArchive;

use super::{LARGEST_DOCUMENT, Page, paragraphs};
use crate::files::too_large;

pub fn page(path: &Path) -> Result<Page> {
    const NOT_WORD: &str = "it is not a whole DOCX file, or needs a password";
    let mut archive = ZipArchive::new(File::open(path)?).context(NOT_WORD)?;
    let mut part = |name: &str| -> Result<Option<String>> {
        let Ok(part) = archive.by_name(name) else { return Ok(None) };
        ensure!(part.size() <= LARGEST_DOCUMENT, too_large(path, "its unpacked text", LARGEST_DOCUMENT));
        Ok(Some(read_to_string(std::io::Read::take(part, LARGEST_DOCUMENT)).context(NOT_WORD)?))
    };
    let body = part("word/document.xml")?.context(NOT_WORD)?;
    let (mut texts, mut title) = (Vec::new(), None);
    for xml in [Some(body), part("word/footnotes.xml")?, part("word/endnotes.xml")?].into_iter().flatten() {
        let tree = Document::parse(&xml).context(NOT_WORD)?;
        for paragraph in tree.descendants().filter(|node| is_paragraph(node) && is_shown(node)) {
            texts.push(text(paragraph));
            title = title.or_else(|| is_title(paragraph).then(|| text(paragraph)));
        }
    }
    // The properties' title comes second, as it is often left over from a template.
    if let Some(properties) = part("docProps/core.xml")?.filter(|_| title.is_none()) {
        let tree = Document::parse(&properties).context(NOT_WORD)?;
        title = tree.descendants().find(|node| name(node) == "title").and_then(|node| node.text()).map(String::from);
    }
    Ok(Page { text: paragraphs(&texts), ..Page::default() }.titled(title.as_deref()))
}

fn name<'a>(node: &Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

fn is_paragraph(node: &Node) -> bool {
    name(node) == "p"
}

/// Word keeps deleted and moved text, and a second copy of each text box for older readers.
fn is_shown(node: &Node) -> bool {
    !node.ancestors().any(|outer| ["del", "moveFrom", "Fallback"].contains(&name(&outer)))
}

fn is_title(paragraph: Node) -> bool {
    let mut styles = paragraph.descendants().filter(|node| name(node) == "pStyle");
    styles.any(|style| style.attributes().any(|attribute| attribute.value() == "Title"))
}

/// A paragraph's own text, without that of the text boxes inside it.
fn text(paragraph: Node) -> String {
    let is_own =
        |run: &Node| name(run) == "r" && run.ancestors().find(is_paragraph) == Some(paragraph) && is_shown(run);
    let pieces = paragraph.descendants().filter(is_own).flat_map(|run| run.children());
    let piece = pieces.map(|piece| match name(&piece) {
        "t" => piece.text().unwrap_or_default(),
        "tab" => "\t",
        "br" | "cr" => "\n",
        "noBreakHyphen" => "-",
        _ => "",
    });
    piece.collect()
}
