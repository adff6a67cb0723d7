//! No prompt is answered twice, and no failure is kept.

use std::path::Path;

use gr::plugin::{Prompt, Writer};
use gr::writer::WriterSettings;
use serde_json::Value;

use super::mock::{Mock, completion, echo, failure};
use super::{numbered, open, prompt};

/// Checks that a working server, on a new port, gives every reply, and returns how many it was asked for.
#[track_caller]
fn asked_of_a_working_server(replies: &Path, prompts: &[Prompt]) -> usize {
    let mock = Mock::start(|_, request| echo(request));
    for (reply, prompt) in open(&mock.settings, replies).unwrap().answer(prompts).unwrap().iter().zip(prompts) {
        assert_eq!(reply.text, prompt.text.to_uppercase());
    }
    mock.requests().len()
}

#[test]
fn an_interrupted_run_asks_for_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let replies = folder.path().join("replies");
    let mock = Mock::start(|number, request| if number < 4 { echo(request) } else { failure("400 Bad Request", "") });
    let writer = open(&WriterSettings { concurrency: Some(1), ..mock.settings }, &replies).unwrap();
    assert!(writer.answer(&[]).unwrap().is_empty() && !replies.exists());
    writer.answer(&numbered(10)).unwrap_err();
    assert_eq!(asked_of_a_working_server(&replies, &numbered(10)), 6);
    assert_eq!(asked_of_a_working_server(&replies, &numbered(10)), 0);
}

#[test]
fn a_torn_last_line_costs_one_reply() {
    let folder = tempfile::tempdir().unwrap();
    asked_of_a_working_server(folder.path(), &numbered(3));
    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let bytes = std::fs::read(&file).unwrap();
    std::fs::write(&file, &bytes[..bytes.len() - 9]).unwrap();
    assert_eq!(asked_of_a_working_server(folder.path(), &numbered(3)), 1);
    assert_eq!(gr::files::read_jsonl::<Value>(&file).unwrap().len(), 3);
}

#[test]
fn only_the_same_prompt_to_the_same_model_shares_a_reply() {
    let folder = tempfile::tempdir().unwrap();
    let prompts = [prompt("otter"), Prompt { seed: 8, ..prompt("otter") }, prompt("otter")];
    let other_model = Mock::with_models(&["other"], |_, _| completion("something else", "stop"));
    open(&other_model.settings, folder.path()).unwrap().answer(&prompts).unwrap();
    assert_eq!(asked_of_a_working_server(folder.path(), &prompts), 2);
}

#[test]
fn mostly_empty_replies_stop_the_run_early_and_are_asked_again() {
    let folder = tempfile::tempdir().unwrap();
    let mock = Mock::start(|_, _| completion(" \n", "length"));
    let error = open(&mock.settings, folder.path()).unwrap().answer(&numbered(200)).unwrap_err();
    assert!(error.to_string().contains("most replies from the model tiny at localhost are empty"), "{error}");
    assert!(mock.requests().len() < 100);
    assert_eq!(asked_of_a_working_server(folder.path(), &numbered(200)), 200);
}

#[test]
fn an_empty_reply_stays_withdrawn_whichever_rank_stored_it() {
    let folder = tempfile::tempdir().unwrap();
    let mock = Mock::start(|_, _| completion("", "stop"));
    open(&mock.settings, folder.path()).unwrap().answer(&numbered(1)).unwrap_err();
    let own = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let lines = std::fs::read_to_string(&own).unwrap();
    let (empty, withdrawal) = lines.split_at(lines.find('\n').unwrap() + 1);
    for [first, second] in [[empty, withdrawal], [withdrawal, empty]] {
        std::fs::write(&own, first).unwrap();
        std::fs::write(own.to_str().unwrap().replace("-0.jsonl", "-1.jsonl"), second).unwrap();
        assert_eq!([(); 2].map(|()| asked_of_a_working_server(folder.path(), &numbered(1))), [1, 0]);
    }
}

#[test]
fn a_few_empty_replies_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let mock = Mock::start(|number, request| if number < 10 { completion("", "stop") } else { echo(request) });
    let writer = open(&mock.settings, folder.path()).unwrap();
    assert_eq!(writer.answer(&numbered(50)).unwrap(), writer.answer(&numbered(50)).unwrap());
    assert_eq!(mock.requests().len(), 50);
}
