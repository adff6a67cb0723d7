use serde_json::{Value, json};

use super::{DESKS, NEWS, Project, example};

fn metric(lines: &[Value], system: &str, metric: &str) -> f64 {
    lines.iter().find(|line| line["system"] == system).unwrap()["metrics"][metric].as_f64().unwrap()
}

#[test]
fn systems_stand_side_by_side_and_training_helps() {
    // The tiny model knows no language, so it is asked in the documents' own words.
    let documents = crate::input::read_documents(example().as_ref()).unwrap();
    let opening = |document: &gr::corpus::Document| {
        format!("{}\t{}\n", &document.text[gr::corpus::sentences(&document.text)[0].clone()], document.id)
    };
    NEWS.0.write("openings.tsv", documents.iter().map(opening).collect::<String>());
    let lines = NEWS.0.lines(&["eval", "openings.tsv"]);
    let systems: Vec<_> = lines.iter().map(|line| line["system"].as_str().unwrap()).collect();
    assert_eq!(systems, ["BM25", "untrained model", "stage 1, unguided", "stage 2, unguided", "full system"]);
    let ndcg = |system| metric(&lines, system, "ndcg@10");
    assert!(ndcg("stage 1, unguided") > ndcg("untrained model") + 10.0, "{lines:?}");
    assert!(ndcg("full system") > ndcg("stage 2, unguided") + 10.0, "{lines:?}");
}

#[test]
fn eval_agrees_with_what_search_returns() {
    let project = &NEWS.0;
    let ranking = project.hits(&["rent controls", "--per-document"], "/doc_id");
    project.write("third.tsv", format!("rent controls\t{}\n", ranking[2]));
    let lines = project.lines(&["eval", "third.tsv"]);
    assert_eq!(["hits@1", "hits@5", "ndcg@10"].map(|name| metric(&lines, "full system", name)), [0.0, 100.0, 50.0]);
}

#[test]
fn a_two_column_file_is_read_however_it_was_saved() {
    let project = Project::new();
    project.ok(&["run"]);
    let files = [
        "leeks, butter\tsoup\nleeks, butter\tbread\nferry\tferry",
        "\u{feff}Query,Document ID\r\n\"leeks, butter\",soup\r\n,\r\n\"leeks, butter\",bread\r\nferry,ferry\r\n",
        "query;doc\nleeks, butter;soup\nleeks, butter;bread\n\nferry ; ferry\n",
    ];
    let results = files.map(|file| {
        project.write("test.csv", file);
        project.lines(&["eval", "test.csv"])
    });
    assert_eq!((&results[0][0]["queries"], metric(&results[0], "BM25", "hits@1")), (&json!(2), 100.0));
    assert!(results.iter().all(|result| *result == results[0]));

    project.write("test.csv", "ferry\tferry\nsoup\n");
    project.refuses(&["eval", "test.csv"], &["test.csv", "line 2"]);
    project.write("test.csv", "soup\tleeks and butter\n");
    project.refuses(&["eval", "test.csv"], &["none of the corpus's documents"]);
    project.write("test.csv", "ferry\tferry\nsoup\tsoop\n");
    assert!(project.ok(&["eval", "test.csv"]).stderr.contains("\"soop\""));
}

#[test]
fn queries_with_evidence_are_scored_by_passage_too() {
    let project = Project::new();
    let evidence = ["Islanders  want a discount.", "a fact that no passage holds"];
    project.write("beir/corpus.jsonl", DESKS);
    project.write(
        "beir/queries.jsonl",
        json!({"_id": "q", "text": "islanders", "metadata": {"evidence": evidence}}).to_string(),
    );
    project.write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\tferry\t1\nq\ttax\t0\n");
    project.ok(&["run", "beir"]);
    let lines = project.lines(&["eval", "beir"]);
    let expected = json!({"hits@4": 100.0, "hits@10": 100.0, "mrr@10": 100.0, "map@10": 50.0, "all-facts@10": 0.0});
    assert_eq!((&lines[0]["level"], &lines[0]["metrics"]), (&json!("passage"), &expected));
    let by_document = lines.iter().find(|line| line["level"] == "document").unwrap();
    assert_eq!(by_document["metrics"]["map@10"], 100.0, "a score of 0 is no answer");
}

#[test]
fn other_systems_results_are_scored_by_the_same_rules() {
    let project = Project::new();
    project.write("beir/corpus.jsonl", DESKS);
    project.write("beir/queries.jsonl", "{\"_id\": \"1\", \"text\": \"boat\"}\n{\"_id\": \"2\", \"text\": \"leeks\"}");
    project.write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\n1\tferry\t1\n2\tsoup\t1\n");
    project.ok(&["run", "beir"]);
    project.write("same.jsonl", project.ok(&["search", "--queries", "beir/queries.jsonl", "--format", "jsonl"]).stdout);
    // The ferry is the third distinct document, and the other query has no answer.
    let hits = ["tax", "tax", "soup", "ferry"].map(|id| json!({"doc_id": id}));
    project.write("peer.jsonl", format!("\u{feff}{}\r\n", json!({"query_id": 1, "hits": hits})));

    let lines = project.lines(&["eval", "beir", "--beside", "same.jsonl", "--beside", "peer.jsonl"]);
    let of = |system: &str| lines.iter().find(|line| line["system"] == system).unwrap();
    assert_eq!(of("same")["metrics"], of("full system")["metrics"]);
    assert_eq!(of("peer")["headline"], json!({"mean": 25.0, "low": 0.0, "high": 50.0}));

    project.write("peer.jsonl", "{\"query_id\": 1, \"hits\": []}\n{\"query_id\": 2, \"hits\": [\"soup\"]}");
    project.refuses(&["eval", "beir", "--beside", "peer.jsonl"], &["peer.jsonl", "line 2", "hits"]);
    project.write("peer.jsonl", "{\"query_id\": \"q1\", \"hits\": []}");
    project.refuses(&["eval", "beir", "--beside", "peer.jsonl"], &["none of the test queries"]);
}
