use std::collections::{HashMap, HashSet};
use std::process::Stdio;

use serde_json::json;

use super::{NEWS, Project, example};

fn all_queries() -> String {
    format!("{}/queries.jsonl", example())
}

#[test]
fn hits_are_distinct_real_and_the_same_alone_or_in_a_batch() {
    let (project, documents) = (&NEWS.0, crate::input::read_documents(example().as_ref()).unwrap());
    let documents: HashMap<_, _> = documents.iter().map(|document| (document.id.as_str(), document)).collect();
    let answers = project.lines(&["search", "--queries", &all_queries(), "-k", "20"]);
    assert_eq!(answers.len(), 60);
    for answer in &answers {
        let hits = answer["hits"].as_array().unwrap();
        assert_eq!(hits.iter().map(|hit| &hit["identifier"]).collect::<HashSet<_>>().len(), 20);
        assert!(hits.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
        for hit in hits {
            let document = documents[hit["doc_id"].as_str().unwrap()];
            assert!(document.text.contains(hit["text"].as_str().unwrap()));
            assert_eq!((&hit["title"], &hit["metadata"]), (&json!(document.title), &json!(document.metadata)));
        }
    }
    for answer in answers.iter().step_by(12) {
        let in_batch: Vec<_> =
            answer["hits"].as_array().unwrap().iter().map(|hit| hit["identifier"].as_str().unwrap()).collect();
        assert_eq!(project.hits(&[answer["query"].as_str().unwrap(), "-k", "20"], "/identifier"), in_batch);
    }
}

#[test]
fn where_is_a_hard_filter_and_k_returns_what_there_is() {
    let project = Project::new();
    project.ok(&["run"]);
    let check = |filters: &[&str], expected: &[&str]| {
        for mode in ["--unguided", "--per-document"] {
            let flags: Vec<&str> = filters.iter().flat_map(|filter| ["--where", filter]).collect();
            let mut ids =
                project.hits(&[&["ferry fares", "-k", "1000000000000", mode], &flags[..]].concat(), "/doc_id");
            ids.sort();
            assert_eq!(ids, expected, "{filters:?}");
        }
    };
    check(&[], &["bread", "ferry", "soup", "tax"]);
    check(&["desk=food"], &["bread", "soup"]);
    check(&["desk!=food"], &["ferry", "tax"]);
    check(&["desk=travel", "desk=politics"], &["ferry", "tax"]);
    check(&["date>=2015-01-01", "desk=food"], &["bread"]);
    check(&["desk=sport"], &[]);
    assert_eq!(project.ok(&["search", "ferry", "--where", "desk=sport"]).stdout, "");
    project.refuses(&["search", "ferry", "--where", "dsk=food"], &["\"dsk\"", "the fields are: date, desk"]);
    project.refuses(&["search", "ferry", "--where", "date>=last week"], &["YYYY-MM-DD"]);
    project.refuses(&["search", " "], &["empty"]);
    project.refuses(&["search", &"word ".repeat(4000)], &["the limit is 16384"]);
}

#[test]
fn an_inferred_constraint_raises_its_matches_and_hides_nothing() {
    let (project, query) = (&NEWS.0, "what does the left say about immigration?");
    let answer = &project.lines(&["search", query, "-k", "1000", "--per-document"])[0];
    assert_eq!(answer["constraints"][0]["filter"], "leaning=left");
    let hits = answer["hits"].as_array().unwrap();
    assert_eq!((hits.len(), &hits[0]["metadata"]["leaning"]), (72, &json!("left")));
    for hit in hits {
        assert_eq!(
            hit["misses"],
            if hit["metadata"]["leaning"] == "left" { json!([]) } else { json!(["leaning=left"]) }
        );
    }
    assert!(project.ok(&["search", query]).stdout.starts_with("Preferring leaning=left"));
    assert_eq!(project.lines(&["search", query, "--unguided"])[0]["constraints"], json!([]));
    assert_eq!(project.lines(&["search", "the right to repair"])[0]["constraints"], json!([]));
}

#[test]
fn the_guide_ignores_the_words_of_a_constraint() {
    let project = Project::new();
    let article = |id: &str, text: &str| json!({"id": id, "text": text, "leaning": "left"});
    let (wordy, apt) = (article("wordy", "Liberal coverage, liberal coverage."), article("apt", "Rents are rising."));
    project.write("corpus.jsonl", format!("{wordy}\n{apt}"));
    project.ok(&["run", "--plugin", "allsides", "--set", "search.guide=1000"]);
    assert_eq!(project.hits(&["liberal coverage of rents"], "/doc_id"), ["apt", "wordy"]);
}

#[test]
fn a_strict_field_hides_what_misses_it() {
    let project = Project::new();
    project.ok(&["run", "--set", "search.strict=['desk']"]);
    assert_eq!(project.hits(&["leek soup from the travel desk"], "/doc_id"), ["ferry"]);
}

#[test]
fn unguided_scores_are_the_trained_models_log_probabilities() {
    let answer = &NEWS.0.lines(&["search", "liberal takes on taxes", "--unguided", "-k", "1000"])[0];
    let total: f64 = answer["hits"].as_array().unwrap().iter().map(|hit| hit["score"].as_f64().unwrap().exp()).sum();
    assert!((total - 1.0).abs() < 1e-4, "the probabilities sum to {total}");
}

#[test]
fn a_trec_run_ranks_each_document_once() {
    let project = &NEWS.0;
    project.write("plain.txt", "\u{feff}rent rises\r\n\r\nborder wall\r\n");
    let run = project.ok(&["search", "--queries", "plain.txt", "--format", "trec", "-k", "30"]).stdout;
    let rows: Vec<Vec<&str>> = run.lines().map(|line| line.split(' ').collect()).collect();
    assert_eq!(rows.iter().map(|row| (row[0], row[2])).collect::<HashSet<_>>().len(), 60);
    assert_eq!([rows[30][0], rows[30][1], rows[30][3], rows[30][5]], ["3", "Q0", "1", "gr"]);
}

#[test]
fn a_documents_escapes_stay_text() {
    let (project, loud) = (Project::new(), "red \u{1b}[31m \u{9b}2J \u{202e}gnirts");
    project.write("corpus.jsonl", json!({"id": loud, "title": loud, "text": loud, loud: loud}).to_string());
    let run = project.ok(&["run"]);
    let searches = ["text", "jsonl", "trec"].map(|format| project.ok(&["search", loud, "--format", format]).stdout);
    for shown in searches.iter().chain([&run.stdout, &run.stderr]) {
        assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
    assert_eq!(project.hits(&["red"], "/text"), [loud]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut command = NEWS.0.command(&["search", "--queries", &all_queries(), "-k", "100", "--format", "jsonl"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
