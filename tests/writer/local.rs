//! Local models, held against what `make_checkpoints.py` got from transformers.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use gr::files::{read_json, write_json};
use gr::plugin::{Prompt, Reply};
use gr::writer::WriterSettings;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::{answer, check_refused, named, open, prompt};

#[derive(Deserialize)]
struct Expected {
    greedy: Vec<Case>,
    temperature: f32,
    /// The likeliest one-token replies to the first prompt, with their probabilities.
    first_tokens: HashMap<String, f64>,
}

#[derive(Deserialize)]
struct Case {
    prompt: String,
    max_tokens: u32,
    reply: Reply,
}

fn checkpoint(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/writer").join(name)
}

fn copy_of(name: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in checkpoint(name).read_dir().unwrap().flatten() {
        std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

fn settings(folder: &Path) -> WriterSettings {
    named(folder.to_str().unwrap())
}

fn expected(folder: &Path) -> Expected {
    read_json(&folder.join("expected.json")).unwrap()
}

#[track_caller]
fn check_greedy(folder: &Path) {
    let split = |case: Case| (Prompt { max_tokens: case.max_tokens, ..prompt(&case.prompt) }, case.reply);
    let (prompts, replies): (Vec<_>, Vec<_>) = expected(folder).greedy.into_iter().map(split).unzip();
    assert_eq!(answer(&settings(folder), &prompts).unwrap(), replies);
}

/// Each frequency must be within four standard deviations of its probability.
#[track_caller]
fn check_frequencies(folder: &Path, draws: u64) {
    let Expected { greedy, temperature, first_tokens } = expected(folder);
    let draw = |seed| Prompt { temperature, max_tokens: 1, seed, ..prompt(&greedy[0].prompt) };
    let settings = WriterSettings { samples: 1, top_k: first_tokens.len(), ..settings(folder) };
    let replies = answer(&settings, &(0..draws).map(draw).collect::<Vec<_>>()).unwrap();
    for (text, probability) in first_tokens {
        let frequency = replies.iter().filter(|reply| reply.text == text).count() as f64 / draws as f64;
        let deviation = (probability * (1.0 - probability) / draws as f64).sqrt();
        assert!((frequency - probability).abs() < 4.0 * deviation, "{text:?}: {frequency}, not {probability}");
    }
}

/// The last case spells special tokens, which must stay text.
#[test]
fn greedy_chat_equals_transformers() {
    check_greedy(&checkpoint("tiny-chat"));
}

#[test]
fn chat_samples_as_transformers_does() {
    check_frequencies(&checkpoint("tiny-chat"), 3000);
}

#[test]
fn a_reply_is_the_same_alone_or_in_any_batch() {
    let folder = checkpoint("tiny-chat");
    let cases = expected(&folder).greedy;
    let varied = |seed: u64| Prompt {
        temperature: (seed % 5) as f32 / 4.0,
        max_tokens: 5 + seed as u32,
        seed,
        ..prompt(&cases[seed as usize % cases.len()].prompt)
    };
    let prompts: Vec<_> = (0..48).map(varied).collect();
    let alone: Vec<_> = prompts.chunks(1).flat_map(|one| answer(&settings(&folder), one).unwrap()).collect();
    for concurrency in [1, 5, 64] {
        let batched = WriterSettings { concurrency: Some(concurrency), ..settings(&folder) };
        assert_eq!(answer(&batched, &prompts).unwrap(), alone, "{concurrency} at once");
    }
}

#[test]
fn a_prompt_over_the_context_gets_an_empty_reply() {
    let prompts = [prompt(&"otter ".repeat(200)), Prompt { max_tokens: 8000, ..prompt("Hi") }];
    let replies = answer(&settings(&checkpoint("tiny-chat")), &prompts).unwrap();
    assert!(replies[0].text.is_empty() && !replies[1].text.is_empty());
}

#[test]
fn the_template_may_have_its_own_file_but_must_exist() {
    let copy = copy_of("tiny-chat");
    let path = copy.path().join("tokenizer_config.json");
    let mut config: Value = read_json(&path).unwrap();
    let template = config["chat_template"].take();
    write_json(&path, &config).unwrap();
    check_refused(&settings(copy.path()), "no chat template");
    std::fs::write(copy.path().join("chat_template.jinja"), template.as_str().unwrap()).unwrap();
    check_greedy(copy.path());
}

#[test]
fn new_weights_in_a_folder_are_a_new_writer() {
    let copy = copy_of("tiny-chat");
    let identity = || open(&settings(copy.path()), "replies".as_ref()).unwrap().identity().to_owned();
    let before = identity();
    assert_eq!(identity(), before);
    std::fs::write(copy.path().join("model.safetensors"), "other weights").unwrap();
    assert_ne!(identity(), before);
}

#[test]
fn other_models_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    check_refused(&settings(folder.path()), "no config.json");
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "bert"}"#).unwrap();
    check_refused(&settings(folder.path()), "Llama, Mistral or T5");
}

#[test]
fn greedy_t5_equals_transformers() {
    check_greedy(&checkpoint("tiny-t5"));
}

#[test]
fn t5_samples_as_transformers_does() {
    check_frequencies(&checkpoint("tiny-t5"), 300);
}

#[test]
fn t5_lists_independent_queries_about_the_passage_alone() {
    let settings = WriterSettings { samples: 16, top_k: 100, ..settings(&checkpoint("tiny-t5")) };
    let asking = |text: &str| Prompt { text: text.into(), temperature: 1.0, max_tokens: 64, ..prompt("the otter") };
    let replies = answer(&settings, &[asking("one instruction"), asking("another")]).unwrap();
    let queries: HashSet<_> = replies[0].text.lines().map(|line| line.strip_prefix("- ").unwrap()).collect();
    assert!(queries.len() > 1 && !replies[0].cut_off, "{replies:?}");
    assert_eq!(replies[0], replies[1]);
}
