//! One corpus, in every format.

mod folders;
mod limits;
mod queries;
mod settings;
mod tables;
mod values;

use std::path::{Path, PathBuf};

use gr::corpus::{Document, Input};
use gr::error::BadInput;

use crate::cli::Project;
use crate::in_project;

/// `fixtures/corpus.jsonl`, as a spreadsheet saves it.
const CSV: &str = r#"id,title,text,desk,date,price,code,tags
bread,Rye bread,"Rye dough is sticky; bake it ""low"", and slowly.

Serve it with crème fraîche & dill.",food,2014-03-01,4.5,007,"[""rye"", ""winter""]"
ferry,Ferry fares,"The ferry will cost more in May. Islanders want a discount, and the company says that it cannot give one until the second boat is paid for.",travel,2015-01-31,1200,120,"[""boats""]"
tax,Harbour tax,The council voted to tax moorings by length.,politics,,,300,
"#;

fn saved(name: &str) -> PathBuf {
    in_project("tests/input/fixtures").join(name)
}

fn clean() -> Vec<Document> {
    read_documents(&saved("corpus.jsonl")).unwrap()
}

/// Reads one file, with the settings of an `[input]` table.
fn read(name: &str, contents: impl AsRef<[u8]>, settings: &str) -> anyhow::Result<Vec<Document>> {
    let project = Project::new();
    project.write(name, contents);
    toml::from_str::<Input>(settings).unwrap().read(&project.path(name))
}

#[track_caller]
fn check_refused<T: std::fmt::Debug>(outcome: anyhow::Result<T>, words: &[&str]) {
    let message = outcome.unwrap_err().downcast::<BadInput>().unwrap().to_string();
    for word in words {
        assert!(message.contains(word), "no {word:?} in: {message}");
    }
}

/// A dry run that prints each of `words`.
#[track_caller]
fn check_plan(project: &Project, args: &[&str], words: &[&str]) -> String {
    let plan = project.ok(&[&["run", "--dry-run"], args].concat()).stderr;
    for word in words {
        assert!(plan.contains(word), "no {word:?} in: {plan}");
    }
    plan
}

/// The text as Windows programs save it: in UTF-8 with a byte-order mark and CRLF, and in UTF-16.
fn from_windows(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into()]
}

/// With the default settings.
pub fn read_documents(corpus: &Path) -> anyhow::Result<Vec<Document>> {
    Input::default().read(corpus)
}
