//! What a large corpus brings: a shortlist before exact scores, and a preview before training.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use gr::retriever::Manifest;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::{Project, contents};

const UNITS: usize = 4000;
const PREVIEWING: &[&str] = &["run", "--set", "preview_units=4"];
/// Stops a run after its preview, as there is nothing to train on.
const FAILING: &[&str] = &["run", "--set", "preview_units=4", "--set", "examples.queries=0"];

/// Twenty units to a document, and a shortlist of a fiftieth of them all.
static LARGE: LazyLock<Project> = LazyLock::new(|| {
    let (project, mut random) = (Project::new(), gr::seed::generator(0, "words", 0));
    let text = fs::read_to_string(format!("{}/corpus.jsonl", super::example())).unwrap();
    let words: Vec<&str> = text.split(' ').filter(|word| word.chars().all(|c| c.is_ascii_lowercase())).collect();
    let mut sentence = || format!("The {}. ", Vec::from_iter(words.choose_multiple(&mut random, 6).copied()).join(" "));
    let mut document = |id: usize| {
        let (text, desk) = (String::from_iter((0..20).map(|_| sentence())), ["food", "travel"][id % 2]);
        format!("{}\n", json!({ "id": id.to_string(), "text": text, "desk": desk, "shelf": id }))
    };
    project.write("corpus.jsonl", String::from_iter((0..UNITS / 20).map(&mut document)));
    project.write("queries.txt", String::from_iter((0..30).map(|_| sentence() + "\n")) + "bread from the food desk");
    let settings = ["units.chunk_words=7", "examples.queries=1", "pairs.queries=0", "search.shortlist=80"];
    project.ok(&[&["run"], settings.map(|setting| ["--set", setting]).as_flattened()].concat());
    project
});

fn hits(flags: &[&str]) -> Vec<Vec<Value>> {
    let answers = LARGE.lines(&[&["search", "--queries", "queries.txt"], flags].concat());
    answers.iter().map(|answer| answer["hits"].as_array().unwrap().clone()).collect()
}

#[test]
fn a_shortlist_gives_the_hits_and_scores_of_exact_search() {
    for flags in [&[][..], &["--unguided"], &["--per-document"], &["--where", "shelf>=150"]] {
        let (usual, exact) = (hits(flags).concat(), hits(&[flags, &["--exact"]].concat()).concat());
        assert_eq!((usual.len(), exact.len()), (310, 310));
        for (usual, exact) in usual.iter().zip(&exact) {
            assert_eq!(usual["identifier"], exact["identifier"], "{flags:?}");
            assert!((usual["score"].as_f64().unwrap() - exact["score"].as_f64().unwrap()).abs() < 0.05, "{flags:?}");
        }
    }
}

#[test]
fn a_narrow_filter_still_gives_every_hit_that_it_can() {
    let documents = |hits: &[Value]| BTreeSet::from_iter(hits.iter().map(|hit| hit["doc_id"].to_string())).len();
    assert!(hits(&["--where", "shelf=7"]).iter().all(|hits| (hits.len(), documents(hits)) == (10, 1)));
    assert!(hits(&["--where", "shelf<8", "--per-document"]).iter().all(|hits| (hits.len(), documents(hits)) == (8, 8)));
    assert!(hits(&["--where", "shelf<0"]).iter().all(Vec::is_empty));
}

#[test]
fn a_damaged_row_is_refused_by_any_search_that_reads_it() {
    let copy = Project::new();
    contents(&LARGE.path("retriever"))
        .iter()
        .for_each(|(path, bytes)| copy.write(&format!("retriever/{}", path.display()), bytes));
    let folder = copy.path("retriever");
    let rows = Manifest::read(&folder).unwrap().stage(&folder, "supervised").unwrap().join("rows.safetensors");
    let mut bytes = fs::read(&rows).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&rows, bytes).unwrap();

    let unaffected = ["search", "tax", "--where", "shelf<199"];
    assert_eq!(copy.lines(&unaffected), LARGE.lines(&unaffected));
    copy.refuses(&["search", "tax", "--where", "shelf=199"], &["rows.safetensors", "changed since it was saved"]);
    copy.refuses(&[&unaffected[..], &["--exact"]].concat(), &["rows.safetensors"]);
}

#[test]
fn a_preview_can_be_used_until_the_same_run_finishes_it() {
    let (project, unbroken) = (Project::new(), Project::new());
    project.write("retriever/.gr-lock", "");
    project.write("retriever/stages/checkpoint-preference-0/kept", "hours of work");
    let stopped = project.refuses(FAILING, &["A preview is ready", "searchable, untrained, after about"]);
    assert!(stopped.stderr.find("A preview is ready") < stopped.stderr.find("  queries      none"));
    assert!(project.ok(&["search", "ferry"]).stderr.contains("untrained preview"));
    assert_eq!(project.hits(&["islanders want a discount"], "/doc_id")[0], "ferry");
    project.write("test.tsv", "leeks\tsoup\n");
    let systems: Vec<_> = project.lines(&["eval", "test.tsv"]).iter().map(|line| line["system"].clone()).collect();
    assert_eq!(systems, ["BM25", "untrained model", "full system"]);
    project.ok(&["add", "corpus.jsonl"]);
    assert!(project.path("retriever/stages/checkpoint-preference-0/kept").exists());

    assert!(!project.ok(PREVIEWING).computed().contains(&"untrained"));
    assert!(!project.ok(&["search", "ferry"]).stderr.contains("preview"));
    unbroken.ok(PREVIEWING);
    assert!(contents(&project.path("retriever")) == contents(&unbroken.path("retriever")));
}

#[test]
fn a_preview_takes_changes_and_training_keeps_them() {
    let project = Project::new();
    project.gr(FAILING);
    project.write("new.jsonl", r#"{"id": "otter", "text": "Otters were seen under the weir."}"#);
    assert!(project.ok(&["add", "new.jsonl"]).stderr.contains("untrained preview"));
    project.ok(&["remove", "ferry"]);
    for _ in 0..2 {
        let found = project.hits(&["otters under the weir"], "/doc_id");
        assert!(found[0] == "otter" && found.len() == 4 && !found.contains(&"ferry".into()), "{found:?}");
        project.ok(PREVIEWING);
    }
}

#[test]
fn a_preview_never_replaces_a_trained_retriever_nor_is_made_of_random_rows() {
    let project = Project::new();
    assert!(!project.gr(&[FAILING, &["--set", "model.rows=random"]].concat()).stderr.contains("preview"));
    assert!(!project.path("retriever/retriever.json").exists());
    project.ok(&["run"]);
    let answer = project.lines(&["search", "ferry"]);
    project.write("corpus.jsonl", super::DESKS.replace("ferry will", "boat will"));
    assert!(!project.refuses(FAILING, &[]).stderr.contains("preview"));
    assert_eq!(project.lines(&["search", "ferry"]), answer);
}
