use std::fs;

use super::{DESKS, NEWS, Project, contents, example};
use crate::in_project;

#[test]
fn a_run_shows_its_plan_its_stages_and_what_to_do_next() {
    let outcome = &NEWS.1;
    for words in
        ["Plan", "72 documents", "allsides", "sha256:", "built-in", "of memory", "constraint", "Saved the retriever"]
    {
        assert!(outcome.stderr.contains(words), "no {words:?} in {}", outcome.stderr);
    }
    let stages = [
        "corpus",
        "identifiers",
        "untrained",
        "queries",
        "supervised",
        "hard-queries",
        "pairs",
        "preference",
        "plugins",
    ];
    assert_eq!(outcome.computed(), stages);
    for words in ["full system", "A sample search", " 3. [", "gr search \"your question\""] {
        assert!(outcome.stdout.contains(words), "no {words:?} in {}", outcome.stdout);
    }
}

#[test]
fn the_examples_plugin_is_the_built_one() {
    let read = |path| fs::read(in_project(path)).unwrap();
    assert!(read("examples/allsides/allsides.wasm") == read("plugins/dist/allsides.wasm"), "run `cargo plugins`");
}

#[test]
fn a_run_with_no_test_queries_says_that_its_quality_is_unmeasured() {
    assert!(Project::new().ok(&["run"]).stdout.contains("quality is unmeasured"));
}

#[test]
fn a_dry_run_writes_nothing_and_a_sample_takes_so_many_documents() {
    let project = Project::new();
    assert!(project.ok(&["run", &example(), "--dry-run", "--sample", "5"]).stderr.contains("5 documents"));
    assert!(!project.path("retriever").exists());
}

#[test]
fn the_seed_decides_the_retriever_and_the_number_of_threads_does_not() {
    let stages = |seed: &str, threads: &str| {
        let project = Project::new();
        assert!(
            project
                .command(&["run", "--seed", seed])
                .env("RAYON_NUM_THREADS", threads)
                .output()
                .unwrap()
                .status
                .success()
        );
        contents(&project.path("retriever/stages"))
    };
    let first = stages("1", "2");
    assert!(first == stages("1", "2"));
    assert!(first.keys().ne(stages("2", "2").keys()));
    assert!(
        first.keys().filter(|path| path.ends_with("queries.jsonl")).all(|path| first[path] == stages("1", "1")[path])
    );
}

#[test]
fn a_rerun_repeats_only_what_changed() {
    let project = Project::new();
    let run = |settings: &[&str]| project.ok(&[&["run", "--set", "pairs.queries=0"], settings].concat());
    run(&[]);
    assert_eq!(run(&["--set", "search.guide=2"]).computed(), [""; 0]);
    assert_eq!(run(&["--set", "supervised.learning_rate=1e-3"]).computed(), ["supervised"]);
    assert_eq!(run(&["--effort", "quick"]).computed(), ["queries", "supervised"]);
    // An alias changes how queries are parsed, but not the queries that are trained on.
    let alias = "options.metadata.fields.desk.names=[]";
    assert_eq!(run(&["--effort", "quick", "--set", alias]).computed(), ["queries"]);
    assert_eq!(fs::read_dir(project.path("retriever/stages")).unwrap().count(), 6, "superseded stages are dropped");
}

#[test]
fn a_damaged_stage_is_made_again() {
    let project = Project::new();
    project.ok(&["run"]);
    let whole = contents(&project.path("retriever"));
    let weights = whole
        .keys()
        .find(|path| path.to_string_lossy().contains("untrained") && path.ends_with("model.safetensors"))
        .unwrap();
    fs::write(project.path("retriever").join(weights), &whole[weights][..100]).unwrap();
    assert!(project.gr(&["search", "soup"]).stderr.contains("model.safetensors"));
    assert_eq!(project.ok(&["run"]).computed(), ["untrained"]);
    assert!(contents(&project.path("retriever")) == whole);
}

fn collection(test_query: &str, answer: &str) -> Project {
    let project = Project::new();
    project.write("beir/corpus.jsonl", DESKS);
    project.write(
        "beir/queries.jsonl",
        format!("{{\"_id\": \"a\", \"text\": \"{test_query}\"}}\n{{\"_id\": \"b\", \"text\": \"boat prices\"}}"),
    );
    project.write("beir/qrels/test.tsv", format!("query-id\tcorpus-id\tscore\na\t{answer}\t1\n"));
    project
}

#[test]
fn test_queries_never_reach_the_retriever() {
    let stages = |project: Project| {
        project.write("beir/qrels/train.tsv", "query-id\tcorpus-id\tscore\na\tbread\t1\nb\tferry\t1\n");
        assert!(project.ok(&["run", "beir"]).stderr.contains("and 1 labelled"), "a test query is no training query");
        contents(&project.path("retriever"))
    };
    assert!(stages(collection("leek soup", "soup")) == stages(collection("mooring fees", "tax")));
}

#[test]
fn labelled_training_queries_are_trained_on() {
    let project = collection("leek soup", "soup");
    project.ok(&["run", "beir"]);
    project.write("beir/qrels/train.tsv", "query-id\tcorpus-id\tscore\nb\tferry\t1\n");
    assert_eq!(project.ok(&["run", "beir"]).computed()[0], "supervised");
}

#[test]
fn a_failed_run_leaves_the_previous_retriever_whole() {
    let project = Project::new();
    project.ok(&["run"]);
    let (before, answer) = (contents(&project.path("retriever")), project.lines(&["search", "ferry"]));
    project.write("corpus.jsonl", r#"{"id": "new", "text": "A corpus that has replaced the old one."}"#);
    project.refuses(&["run", "--set", "examples.without_kinds=['chunk','sentence']"], &["no queries to train on"]);
    let after = contents(&project.path("retriever"));
    assert!(before.iter().all(|(path, bytes)| after.get(path) == Some(bytes)));
    assert_eq!(project.lines(&["search", "ferry"]), answer);
}

#[test]
fn a_second_run_on_a_folder_is_refused_while_the_first_holds_it() {
    let project = Project::new();
    let _first = gr::retriever::Store::claim(&project.path("retriever")).unwrap();
    project.refuses(&["run"], &["another run is writing"]);
}

#[test]
fn a_retriever_can_be_moved_and_searched_alone() {
    let project = Project::new();
    project.write("news.jsonl", DESKS.replace("desk", "leaning").replace("food", "left").replace("travel", "right"));
    fs::copy(in_project("plugins/dist/allsides.wasm"), project.path("mine.wasm")).unwrap();
    project.ok(&["run", "news.jsonl", "--plugin", "mine.wasm"]);
    let elsewhere = Project::new();
    fs::rename(project.path("retriever"), elsewhere.path("moved")).unwrap();
    drop(project);
    assert_eq!(elsewhere.hits(&["-r", "moved", "conservative coverage"], "/doc_id")[0], "ferry");
}

#[test]
fn paths_in_a_recipe_are_relative_to_it_and_flags_win() {
    let project = Project::new();
    project.write("team/one.jsonl", DESKS.lines().next().unwrap());
    project.write("team/recipe.toml", "out = 'built'\nwithout = ['metadata']\neffort = 'thorough'");
    let plan = project.ok(&["run", "team/one.jsonl", "--recipe", "team/recipe.toml", "--effort", "quick"]).stderr;
    assert!(plan.contains("about 3 synthetic") && !plan.contains("metadata  "), "{plan}");
    assert_eq!(project.hits(&["-r", "team/built", "anything"], "/doc_id"), ["soup"]);
}
