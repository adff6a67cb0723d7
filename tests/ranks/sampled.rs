//! A corpus that is larger than the softmax's sample, or than mining's neighbourhoods.

use std::collections::HashSet;

use gr::model::Atomic;
use serde_json::Value;

use super::{ndcg, news, stage};
use crate::cli::Project;

fn rows(project: &Project, name: &str) -> Vec<Vec<f32>> {
    let weights =
        candle_core::safetensors::load(stage(project, name).join("rows.safetensors"), &candle_core::Device::Cpu);
    weights.unwrap()[Atomic::ROWS].to_vec2().unwrap()
}

#[test]
fn a_sampled_softmax_learns_about_as_well_as_the_whole_one() {
    let [whole, sampled] = ["", "softmax_rows = 64\n[preference]\nsoftmax_rows = 64"].map(news);
    let [whole_log, sampled_log] =
        [&whole, &sampled].map(|project| project.ok(&["run", "--set", "supervised.epochs=8"]).stderr);
    assert!(sampled_log.contains("64 other units") && !whole_log.contains("sampled"));
    let [best, reached] = [&whole, &sampled].map(|project| ndcg(project, "stage 2, unguided"));
    assert!(reached > best - 10.0 && reached > ndcg(&sampled, "untrained model") + 10.0, "{reached} against {best}");
}

#[test]
fn a_step_changes_only_its_targets_and_its_sample() {
    let project = news("softmax_rows = 5\n[examples]\nqueries = 0\n[pairs]\nqueries = 0");
    // One labelled query is all that there is to train on.
    project.write("queries.jsonl", r#"{"_id": "q", "text": "rent"}"#);
    project.write("qrels/train.tsv", "query-id\tcorpus-id\tscore\nq\timmigration-left-1\t1\n");
    project.ok(&["run", "."]);
    let changed = rows(&project, "untrained").iter().zip(rows(&project, "supervised")).filter(|(a, b)| *a != b).count();
    assert!((5..=6).contains(&changed), "{changed} rows changed");
}

#[test]
fn adding_with_a_sampled_softmax_trains_the_new_rows_and_no_others() {
    let project = news("softmax_rows = 24\n[pairs]\nqueries = 0");
    project.ok(&["run", "--set", "supervised.epochs=4"]);
    let before = rows(&project, "supervised");
    let text = "Otters were seen under the weir. Anglers counted five cubs.";
    project.write("new.jsonl", format!(r#"{{"id": "otter", "text": "{text}"}}"#));
    project.ok(&["add", "new.jsonl"]);
    assert!(rows(&project, "supervised")[..before.len()] == before);
    assert_eq!(project.hits(&[text, "--unguided", "-k", "1"], "/doc_id"), ["otter"]);
}

#[test]
fn mining_in_neighbourhoods_finds_true_mistakes() {
    let project = news("[pairs]\nretrieve = 1000\nnegatives = 1000");
    let mistakes = |among: &str| -> HashSet<String> {
        project.ok(&["run", "--set", &format!("pairs.among={among}"), "--set", "preference.batch=1000"]);
        let pairs: Vec<Value> = gr::files::read_jsonl(&stage(&project, "pairs").join("pairs.jsonl")).unwrap();
        let of_query = |pairs: &Value| {
            let negatives = pairs["negatives"].as_array().unwrap().iter();
            negatives.map(|unit| format!("{} {} {unit}", pairs["query"], pairs["positives"])).collect::<Vec<_>>()
        };
        pairs.iter().flat_map(of_query).collect()
    };
    let (all, near) = (mistakes("10000"), mistakes("64"));
    // A near tie may round the other way in another batch.
    assert!(100 * near.difference(&all).count() <= near.len());
    assert!((all.len() / 8..all.len() * 3 / 4).contains(&near.len()), "{} of {}", near.len(), all.len());
}
