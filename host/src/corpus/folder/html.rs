//! The text that a browser shows of an HTML page, without its navigation.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use super::{Page, paragraphs};
use crate::corpus::record::Fields;

const UNSEEN: &[&str] = &["script", "style", "template", "noscript", "iframe", "svg", "nav", "select", "button"];
const BLOCKS: &[&str] = &[
    "address",
    "article",
    "aside",
    "blockquote",
    "caption",
    "dd",
    "details",
    "div",
    "dl",
    "dt",
    "figcaption",
    "figure",
    "footer",
    "form",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "header",
    "hr",
    "li",
    "main",
    "ol",
    "p",
    "pre",
    "section",
    "summary",
    "table",
    "title",
    "tr",
    "ul",
];
/// The `<meta>` names that describe the document. Most others are meant for browsers.
const META: &[&str] = &["author", "date", "keywords"];

#[derive(Default)]
struct Reader {
    fields: Fields,
    title: Option<String>,
    first_heading: Option<String>,
    done: Vec<String>,
    /// The paragraph so far.
    open: String,
    /// The paragraphs of `<main>`, which stand for the page if it has one.
    main: std::ops::Range<usize>,
    unseen_depth: usize,
    preformatted: bool,
}

pub fn page(source: &str) -> Page {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut reader = Reader::default();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    for token in Tokenizer::new_with_emitter(source, emitter).flatten() {
        match token {
            Token::StartTag(tag) if text(&tag.name) == "meta" => {
                let attribute = |name: &str| tag.attributes.get(name.as_bytes()).map(|value| text(value));
                let name = attribute("name").map(|name| name.to_lowercase()).filter(|name| META.contains(&&**name));
                reader.fields.extend(name.zip(attribute("content").map(Into::into)));
            }
            Token::StartTag(tag) => reader.start(&text(&tag.name), tag.self_closing),
            Token::EndTag(tag) => reader.end(&text(&tag.name)),
            Token::String(words) => reader.write(&text(&words)),
            _ => {}
        }
    }
    reader.done.push(std::mem::take(&mut reader.open));
    let Reader { fields, title, first_heading, done, main, .. } = reader;
    let shown = done.get(main).map(paragraphs).filter(|text| !text.is_empty()).unwrap_or_else(|| paragraphs(&done));
    Page { fields, text: shown }.titled(title.filter(|title| !title.trim().is_empty()).or(first_heading).as_deref())
}

impl Reader {
    fn start(&mut self, tag: &str, self_closing: bool) {
        self.unseen_depth += usize::from(UNSEEN.contains(&tag) && !self_closing);
        if self.unseen_depth > 0 {
            return;
        }
        if BLOCKS.contains(&tag) {
            self.done.push(std::mem::take(&mut self.open));
        }
        match tag {
            "br" => self.open.push('\n'),
            "td" | "th" => self.write(" "),
            "pre" => self.preformatted = true,
            "main" => self.main = self.done.len()..self.done.len(),
            _ => {}
        }
    }

    fn end(&mut self, tag: &str) {
        if self.unseen_depth > 0 {
            self.unseen_depth -= usize::from(UNSEEN.contains(&tag));
        } else if tag == "title" {
            self.title.get_or_insert(std::mem::take(&mut self.open));
        } else if BLOCKS.contains(&tag) {
            self.done.push(std::mem::take(&mut self.open));
            match tag {
                "h1" if self.first_heading.is_none() => self.first_heading = self.done.last().cloned(),
                "pre" => self.preformatted = false,
                "main" => self.main.end = self.done.len(),
                _ => {}
            }
        }
    }

    fn write(&mut self, words: &str) {
        for c in words.chars().filter(|_| self.unseen_depth == 0) {
            if self.preformatted || !c.is_ascii_whitespace() {
                self.open.push(c);
            } else if !self.open.ends_with([' ', '\n']) {
                self.open.push(' ');
            }
        }
    }
}
