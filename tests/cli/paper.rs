//! The paper's recipes, with a tiny Mistral as the retriever and a scripted server as the writer.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use gr::model::{Head, Model, Template};
use gr::nn::Backend;
use gr::retriever::Manifest;
use serde_json::json;

use super::{Project, contents};
use crate::fixture;
use crate::writer::mock::{Mock, completion};

/// Answers each prompt with runs of its passage's words, and with `name` in every question.
pub fn writer(name: &'static str) -> Mock {
    Mock::with_models(&[name], move |_, request| {
        let (prompt, seed) = (request.text(), request.body["seed"].as_u64().unwrap() as usize);
        let words: Vec<&str> =
            prompt.split_whitespace().take(9).map(|word| word.trim_matches(['.', ':'])).skip(1).collect();
        let run =
            |line: usize| words.iter().cycle().skip(seed % 7 + line).take(4).copied().collect::<Vec<_>>().join(" ");
        let item = |line: usize| match () {
            () if prompt.contains("keywords") => format!("- {}\n", words[line]),
            () if prompt.contains("Query:") => format!("- Query: {name} wonders about {}\nAnswer: yes\n", words[line]),
            () => format!("- What {name} {}?\n", run(line)),
        };
        completion(&(0..4).map(item).collect::<String>(), "stop")
    })
}

impl Project {
    /// As [`Self::new`], with the tiny Mistral.
    pub fn with_decoder() -> Self {
        let project = Self::new();
        let settings = "[supervised]\nlearning_rate = 5e-3\nbatch = 16\n[preference]\nlearning_rate = 1e-4";
        project.write(
            "gr.toml",
            format!("corpus = 'corpus.jsonl'\nmodel = '{}'\n{settings}\n", fixture("mistral").display()),
        );
        project
    }

    fn stage(&self, name: &str) -> PathBuf {
        Manifest::read(&self.path("retriever")).unwrap().stage(&self.path("retriever"), name).unwrap()
    }

    fn kinds(&self, stage: &str) -> BTreeSet<String> {
        let queries: Vec<gr::plugin::SyntheticQuery> =
            gr::files::read_jsonl(&self.stage(stage).join("queries.jsonl")).unwrap();
        queries.into_iter().map(|query| query.kind).collect()
    }
}

const EXTRACTED: [&str; 7] = ["run", "--recipe", "paper", "--without", "questions", "--plugin", "extracts"];

#[test]
fn both_recipes_run_with_a_writer_and_ask_for_nothing_twice() {
    let (project, server) = (Project::with_decoder(), writer("tiny"));
    let url = server.settings.name.as_deref().unwrap();
    let run = |recipe| {
        project
            .command(&["run", "--recipe", recipe])
            .env("GR_WRITER", url)
            .env("GR_WRITER_KEY", "sk-secret")
            .output()
            .unwrap()
    };

    let log = String::from_utf8(run("paper").stderr).unwrap();
    assert!(log.contains("prompts for the model tiny") && log.contains("  preference"), "{log}");
    assert_eq!(project.kinds("queries"), ["chunk", "constraint", "sentence"].map(String::from).into());
    assert_eq!(project.kinds("hard-queries"), ["hard".to_string()].into());
    let identifiers = project.hits(&["ferry", "--where", "desk=travel"], "/identifier");
    assert!(identifiers.len() == 1 && identifiers[0].contains("ferry, fares"), "{identifiers:?}");
    let secret = |bytes: &[u8]| bytes.windows(9).any(|window| window == b"sk-secret");
    assert!(!secret(log.as_bytes()) && !contents(&project.path("retriever")).values().any(|bytes| secret(bytes)));

    let asked = server.requests().len();
    assert!(run("paper-atomic").status.success());
    assert_eq!(project.hits(&["ferry", "--where", "desk=travel"], "/identifier"), ["<2>"]);
    assert_eq!(server.requests().len(), asked);
}

#[test]
fn a_writer_adds_its_questions_to_the_default_recipe() {
    let (project, server) = (Project::new(), writer("tiny"));
    project.ok(&["run", "--writer", server.settings.name.as_deref().unwrap()]);
    let queries = std::fs::read_to_string(project.stage("queries").join("queries.jsonl")).unwrap();
    assert!(queries.contains(r#""plugin":"questions""#) && queries.contains(r#""plugin":"extracts""#));
}

#[test]
fn the_paper_needs_a_writer_unless_queries_are_extracted() {
    let project = Project::with_decoder();
    for recipe in ["paper", "paper-atomic"] {
        project.refuses(&["run", "--recipe", recipe], &["needs a writer", "--without questions --plugin extracts"]);
    }
    project.ok(&EXTRACTED);
}

#[test]
fn only_the_command_line_can_send_text_off_this_machine() {
    for setting in ["writer = 'https://writer.invalid/v1'", "[identifier_writer]\nname = 'http://writer.invalid'"] {
        let project = Project::new();
        project.write("shared.toml", setting);
        project.refuses(&["run", "--recipe", "shared.toml"], &["shared.toml", "only the command line"]);
        project.write("gr.toml", setting);
        project.refuses(&["run", "corpus.jsonl"], &["gr.toml", "only the command line"]);
    }
}

#[test]
fn a_keyword_retriever_learns_its_corpus_under_either_softmax_and_with_lora() {
    let lora = ["--set", "model.lora={rank=8,alpha=16}", "--set", "model.softmax=trie-local"];
    for settings in [&[][..], &lora[2..], &lora] {
        let project = Project::with_decoder();
        project
            .ok(&[&EXTRACTED, settings, &["--set", "supervised.epochs=40", "--set", "examples.input_loss=false"]]
                .concat());
        project.write(
            "test.tsv",
            "Soften the leeks in butter\tsoup\nRye dough is sticky\tbread\nThe ferry will cost more in May\tferry\n",
        );
        let lines = project.lines(&["eval", "test.tsv"]);
        assert_eq!(lines.last().unwrap()["metrics"]["hits@1"], 100.0, "{settings:?}");
    }
}

#[test]
fn fifty_units_with_the_same_keywords_are_all_found() {
    // With one token to an identifier, the numbers that set their texts apart are cut off too.
    for tokens in ["model.identifier_tokens=48", "model.identifier_tokens=1"] {
        let project = Project::with_decoder();
        let twins = (0..50).map(|id| format!("{}\n", json!({"id": id, "text": "The council voted on housing."})));
        project.write("corpus.jsonl", twins.collect::<String>());
        project.ok(&[&EXTRACTED[..], &["--effort", "quick", "--set", tokens]].concat());
        for field in ["/doc_id", "/identifier"] {
            assert_eq!(project.hits(&["housing", "-k", "80"], field).into_iter().collect::<HashSet<_>>().len(), 50);
        }
    }
}

#[test]
fn what_is_trained_is_what_is_decoded_whatever_the_query_ends_with() {
    let project = Project::with_decoder();
    project.ok(&[&EXTRACTED[..], &["--set", "pairs.queries=0", "--set", "model.suffix=''"]].concat());
    let model =
        Model::open(&project.stage("untrained"), Some(&project.stage("supervised")), 4, &Backend::cpu()).unwrap();
    let Head::Text(trie) = &model.head else { panic!("the identifiers are keywords") };
    for query in ["ferry", "ferr", "ferry ", "ferry?", "ferry [SEP]", "ferry\n", &"ferry ".repeat(400)] {
        let best = &project.lines(&["search", query, "-k", "1"])[0]["hits"][0];
        let identifier = trie.identifiers().position(|identifier| best["identifier"] == identifier.text).unwrap();
        let input = Template::open(&project.stage("untrained")).unwrap().queries([query]).unwrap().concat();
        assert!(!input.contains(&2), "the end token cannot be spelled");
        let trained =
            model.score(&[gr::model::Example::new(input, vec![identifier])], false).unwrap().log_probs().unwrap()[0];
        assert!((f64::from(trained) / best["score"].as_f64().unwrap() - 1.0).abs() < 0.01, "{query:?}");
    }
}

#[test]
fn passages_join_the_queries_once_or_repeatedly_and_units_can_be_documents() {
    let examples = |settings: &[&str]| {
        let settings =
            settings.iter().chain(&["units.chunk_words=8", "pairs.queries=0"]).flat_map(|setting| ["--set", setting]);
        let log = Project::with_decoder().ok(&[&EXTRACTED[..], &Vec::from_iter(settings)].concat()).stderr;
        let count =
            |stage: &str| log.split(stage).last().unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap();
        (count("\n  corpus "), count("\n  supervised "))
    };
    let (units, queries) = examples(&["examples.context2id=off"]);
    assert!(units > 4);
    assert_eq!(examples(&["examples.context2id=concatenate"]).1, queries + units);
    assert_eq!(examples(&["examples.contexts_per_query=1.0"]).1, 2 * queries);
    let (documents, queries) = examples(&["units.kind=document", "examples.context2id=off"]);
    assert_eq!(
        (documents, examples(&["units.kind=document", "examples.context2id=concatenate"]).1),
        (4, queries + units)
    );
}
