use serde_json::Value;

use super::paper::writer;
use super::{Project, contents};

const TEST: &str =
    "leeks in butter\tsoup\nsticky rye dough\tbread\nferry fares from the travel desk\tferry\ntax on moorings\ttax\n";

fn names(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["row"].as_str().unwrap()).collect()
}

#[test]
fn the_papers_rows_share_their_stages() {
    let (project, servers) = (Project::with_decoder(), [writer("first"), writer("second")]);
    let [first, second] = servers.each_ref().map(|server| server.settings.name.as_deref().unwrap());
    project.write("test.tsv", TEST);
    let args = ["ablate", "--recipe", "paper", "--writer", first, "--other-writer", second, "--test", "test.tsv"];
    let outcome = project.ok(&args);
    assert_eq!(
        outcome.stderr.lines().filter(|line| line.starts_with("  queries ") && line.ends_with(" s)")).count(),
        3,
        "one for each source"
    );
    assert!(
        servers[1].requests().iter().all(|request| !request.text().contains("keywords")),
        "identifiers keep their writer"
    );
    assert!(outcome.stdout.contains("stage 1 over chunk queries only: wins"), "{}", outcome.stdout);

    let (rows, other) = (project.lines(&args), format!("queries by {second}"));
    let expected = [
        "stage 1",
        "chunk queries only",
        "no sentence queries",
        "no constraint queries",
        "no Context2ID",
        "Context2ID, concatenated",
        "extracted queries",
        &other,
        "atomic as identifiers",
        "stage 2, random 5",
        "stage 2, top 1",
        "stage 2, top 3",
        "stage 2, top 5",
        "stage 2, top 10",
        "stage 2, top 20",
    ];
    assert_eq!(names(&rows), expected);
    assert_eq!(rows[7]["change"]["from"], "no constraint queries");
    assert_eq!(rows[1]["change"]["jaccard"]["losses"], 0.0, "a set cannot lose to its subset");
    assert!(rows[4]["change"]["jaccard"].is_null(), "Context2ID changes no query");
    let figure = |row: usize, path: &str| rows[row].pointer(path).unwrap().as_f64().unwrap();
    for row in 1..7 {
        assert!(
            (figure(row, "/headline/mean") - figure(0, "/headline/mean") - figure(row, "/change/difference/mean"))
                .abs()
                < 1e-9
        );
        assert!((figure(row, "/headline/low")..=figure(row, "/headline/high")).contains(&figure(row, "/unguided/0")));
    }
}

#[test]
fn a_users_own_rows_run_with_several_seeds_and_leave_the_retriever_alone() {
    let project = Project::new();
    project.write("test.tsv", TEST);
    project.ok(&["run"]);
    let before = contents(&project.path("retriever"));
    let frozen = "supervised.learning_rate=0; supervised.row_learning_rate=0";
    let rows = project.lines(&[
        "ablate",
        "--test",
        "test.tsv",
        "--only",
        "yours",
        "--seeds",
        "2",
        "--row",
        "random-negatives",
        "--row",
        frozen,
    ]);
    assert_eq!(names(&rows), ["both stages", "random-negatives", frozen]);
    assert_eq!(rows[0]["by_seed"].as_array().unwrap().len(), 2);
    let evaluated = project.lines(&["eval", "test.tsv"]);
    assert_eq!(rows[0]["by_seed"][0], evaluated[evaluated.len() - 2]["metrics"]["ndcg@10"]);
    let after = contents(&project.path("retriever"));
    assert!(before.iter().all(|(path, bytes)| after.get(path) == Some(bytes)));
}

#[test]
fn an_ablation_that_cannot_finish_is_refused_before_its_first_row() {
    let project = Project::new();
    project.refuses(&["ablate"], &["no test queries", "--test"]);
    project.write("test.tsv", TEST);
    project.refuses(&["ablate", "--test", "test.tsv", "--row", "allsides"], &["\"leaning\""]);
    project.refuses(&["ablate", "--test", "test.tsv", "--only", "identifiers"], &["Llama or Mistral"]);
    assert!(!project.path("retriever").exists());
}

#[test]
fn the_dense_row_learns_from_the_same_queries_and_embeds_the_units_afresh() {
    let project = Project::new();
    project.write("test.tsv", TEST);
    let rows = project.lines(&["ablate", "--test", "test.tsv", "--only", "dense"]);
    assert_eq!(names(&rows), ["stage 1", "dense, trained contrastively"]);
    assert!(rows[1]["change"]["jaccard"].is_null(), "no query changes");

    // With one prefix for both, a unit's own text is its row, and no other query can come closer.
    project.write(
        "corpus.jsonl",
        ["leek soup", "rye bread", "ferry fares"].map(|text| format!("{{\"text\": \"{text}\"}}\n")).concat(),
    );
    let settings = ["examples.contrastive=true", "supervised.epochs=30", "pairs.queries=0"];
    project.ok(&[&["run"], &settings.map(|setting| ["--set", setting]).concat()[..]].concat());
    let scores = |query| -> Vec<f64> {
        let mut hits = project.lines(&["search", query, "--unguided"])[0]["hits"].as_array().unwrap().clone();
        hits.sort_by_key(|hit| hit["doc_id"].to_string());
        hits.iter().map(|hit| hit["score"].as_f64().unwrap()).collect()
    };
    let (soup, bread) = (scores("leek soup"), scores("rye bread"));
    assert!(soup[0] > -0.05 && bread[1] > -0.05, "{soup:?} {bread:?}");
    assert!(((soup[0] - soup[1]) - (bread[1] - bread[0])).abs() < 0.01, "a cosine is symmetric: {soup:?} {bread:?}");
}

#[test]
fn only_the_joint_row_has_queries_that_need_two_documents() {
    let project = Project::new();
    project.write("test.tsv", TEST);
    let has_joint = |args: &[&str]| {
        project.ok(args).stderr.lines().any(|line| line.starts_with("  hard-queries ") && line.contains(" joint"))
    };
    assert!(!has_joint(&["run", "--set", "pairs.queries=2"]));
    assert!(has_joint(&["ablate", "--set", "pairs.queries=2", "--test", "test.tsv", "--only", "joint"]));
}
