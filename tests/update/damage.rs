//! A reader sees one whole version, or is told which file is not whole.

use std::fs;
use std::path::Path;

use gr::nn::Backend;
use gr::retriever::{Retriever, Search};

use super::{manifest, of_each_kind, saved, stage, trained};
use crate::cli::Project;

/// Checks that the command names `path` and gives nothing, when the file is cut short, changed or missing.
#[track_caller]
fn check_named(project: &Project, args: &[&str], path: &Path) {
    let whole = fs::read(path).unwrap();
    let mut altered = whole.clone();
    // A digit stays a digit, so that the file still parses.
    altered[whole.iter().rposition(u8::is_ascii_digit).unwrap()] ^= 1;
    for damaged in [Some(&whole[..whole.len() - 1]), Some(&altered), None] {
        damaged.map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, bytes)).unwrap();
        let (outcome, name) = (project.gr(args), path.file_name().unwrap().to_str().unwrap());
        assert!(outcome.code != Some(0) && outcome.stdout.is_empty(), "{path:?} was used");
        assert!(outcome.stderr.contains(name), "{path:?}: {}", outcome.stderr);
    }
    fs::write(path, whole).unwrap();
}

#[test]
fn a_damaged_file_is_named_and_never_searched() {
    for (project, _) in of_each_kind() {
        let manifest = manifest(&project);
        let mut used =
            vec![project.path("retriever/retriever.json"), stage(&project, "plugins").join(&manifest.plugins[0])];
        for name in ["corpus", "untrained", manifest.last_trained()] {
            let files = manifest.checksums[name].keys().filter(|file| *file != "losses.json");
            used.extend(files.map(|file| stage(&project, name).join(file)));
        }
        // Text identifiers are searched by the trained weights alone.
        if stage(&project, "untrained").join("trie.safetensors").exists() {
            used.retain(|path| *path != stage(&project, "untrained").join("model.safetensors"));
        }
        used.iter().for_each(|path| check_named(&project, &["search", "ferry"], path));
        assert_eq!(project.hits(&["ferry"], "/doc_id").len(), 4);
    }
}

#[test]
fn an_edited_manifest_is_refused() {
    let project = trained();
    let manifest = fs::read_to_string(project.path("retriever/retriever.json")).unwrap();
    project.write("retriever/retriever.json", manifest.replace("\"beam\": ", "\"beam\": 1"));
    project.refuses(&["search", "ferry"], &["retriever.json", "changed since it was saved"]);
}

#[test]
fn an_update_does_not_pass_damage_off_as_whole() {
    let project = trained();
    let before = saved(&project);
    for (name, file) in
        [("queries", "queries.jsonl"), ("supervised", "model.safetensors"), ("supervised", "rows.safetensors")]
    {
        check_named(&project, &["remove", "ferry"], &stage(&project, name).join(file));
    }
    let after = saved(&project);
    assert!(before.iter().all(|(path, bytes)| after.get(path) == Some(bytes)));
}

#[test]
fn an_open_retriever_stays_whole_when_its_stages_are_deleted() {
    let project = trained();
    let open = || Retriever::open(&project.path("retriever"), &Backend::cpu()).unwrap();
    let answer = |retriever: &Retriever| {
        serde_json::to_value(retriever.search(&["ferry"], &Search::default()).unwrap()).unwrap()
    };
    let (before, unloaded, weights) = (answer(&open()), open(), stage(&project, "untrained"));
    project.ok(&["remove", "ferry"]);
    assert!(!weights.exists());
    assert_eq!(answer(&unloaded), before);
    assert_ne!(answer(&open()), before);
}

#[test]
fn a_reader_never_fails_while_a_writer_publishes() {
    let project = trained();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in 0..3 {
                project.ok(&["add", "new.jsonl"]);
                project.ok(&["remove", "otter", "choir"]);
            }
        });
        while !writer.is_finished() {
            let retriever = Retriever::open(&project.path("retriever"), &Backend::cpu()).unwrap();
            let hits = retriever.search(&["otters"], &Search::default()).unwrap()[0].hits.len();
            assert!(hits == 4 || hits == 6, "{hits} hits");
        }
    });
}
