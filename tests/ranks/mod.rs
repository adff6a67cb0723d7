//! Training that scales: a sampled softmax, bounded mining, and several ranks.

#[cfg(feature = "mpi")]
mod mpi;
mod sampled;

use std::path::PathBuf;

use gr::corpus::sentences;
use gr::retriever::Manifest;
use serde_json::Value;

use crate::cli::{Project, example};

/// The example corpus in about 150 units, with `openings.tsv` to test on: the tiny model knows no
/// language, so it is asked in the documents' own words.
fn news(settings: &str) -> Project {
    let project = Project::new();
    let corpus = std::fs::read_to_string(format!("{}/corpus.jsonl", example())).unwrap();
    let opening = |line| {
        let document: Value = serde_json::from_str(line).unwrap();
        let [id, text] = ["_id", "text"].map(|field| document[field].as_str().unwrap());
        format!("{}\t{id}\n", &text[sentences(text)[0].clone()])
    };
    project.write("openings.tsv", corpus.lines().map(opening).collect::<String>());
    project.write("corpus.jsonl", corpus);
    // The file ends inside `[supervised]`.
    let base = std::fs::read_to_string(project.path("gr.toml")).unwrap();
    project.write("gr.toml", format!("{base}{settings}\n[units]\nchunk_words = 80\n"));
    project
}

fn stage(project: &Project, name: &str) -> PathBuf {
    Manifest::read(&project.path("retriever")).unwrap().stage(&project.path("retriever"), name).unwrap()
}

fn ndcg(project: &Project, system: &str) -> f64 {
    let lines = project.lines(&["eval", "openings.tsv"]);
    lines.iter().find(|line| line["system"] == system).unwrap()["metrics"]["ndcg@10"].as_f64().unwrap()
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_one_of_several_tasks() {
    let project = Project::new();
    let run = |variable, tasks| project.command(&["run", "--dry-run"]).env(variable, tasks).output().unwrap();
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let output = run(variable, "4");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains("--features mpi"));
    }
    // One task, and a batch script that calls no `srun`.
    assert!(run("SLURM_STEP_NUM_TASKS", "1").status.success() && run("SLURM_NTASKS", "4").status.success());
}
