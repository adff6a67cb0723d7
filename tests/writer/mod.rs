//! Writers, against servers that the tests start and tiny checkpoints.

mod local;
pub mod mock;
mod server;
mod store;

use std::path::Path;

use anyhow::Result;
use gr::error::BadInput;
use gr::nn::Backend;
use gr::plugin::{Prompt, Reply, Writer};
use gr::writer::{StoredWriter, WriterSettings};

fn prompt(text: &str) -> Prompt {
    Prompt { text: text.into(), passage: text.into(), temperature: 0.0, max_tokens: 20, seed: 7 }
}

fn numbered(count: usize) -> Vec<Prompt> {
    (0..count).map(|number| prompt(&format!("prompt {number}"))).collect()
}

fn named(name: &str) -> WriterSettings {
    WriterSettings { name: Some(name.into()), ..WriterSettings::default() }
}

fn open(settings: &WriterSettings, replies: &Path) -> Result<StoredWriter> {
    Ok(StoredWriter::open(settings, &Backend::cpu_f32(), replies)?.expect("the settings name a writer"))
}

/// The replies of a writer with an empty store.
fn answer(settings: &WriterSettings, prompts: &[Prompt]) -> Result<Vec<Reply>> {
    open(settings, tempfile::tempdir()?.path())?.answer(prompts)
}

/// Checks that the writer is refused as bad input, and returns the message.
#[track_caller]
fn check_refused(settings: &WriterSettings, expected: &str) -> String {
    let error = answer(settings, &numbered(1)).unwrap_err();
    let message = format!("{error:#}");
    assert!(error.is::<BadInput>() && message.contains(expected), "{message}");
    message
}

#[test]
fn no_name_means_no_writer() {
    assert!(StoredWriter::open(&WriterSettings::default(), &Backend::cpu(), Path::new("replies")).unwrap().is_none());
}

#[test]
fn impossible_settings_are_refused() {
    check_refused(&WriterSettings { concurrency: Some(0), ..named("any") }, "writer.concurrency");
    check_refused(&WriterSettings { timeout: f64::NAN, ..named("any") }, "writer.timeout");
}
