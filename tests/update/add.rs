//! `gr add`

use std::fs;

use candle_core::Device;
use gr::retriever::Store;

use super::{NEW, holding, ids, manifest, of_each_kind, saved, stage, trained};
use crate::cli::{DESKS, Project};
use crate::writer::mock::{Mock, completion};

const ALL: [&str; 6] = ["bread", "choir", "ferry", "otter", "soup", "tax"];

#[test]
fn the_model_learns_new_documents_and_keeps_the_old() {
    for (project, run) in of_each_kind() {
        let outcome = project.ok(&["add", "new.jsonl"]);
        assert!(outcome.stdout.contains("Added 2 documents and replaced 0"), "{}", outcome.stdout);
        let cases = [
            ("Otters were seen under the weir", "otter"),
            ("It sings on Mondays in the old school", "choir"),
            ("Soften the leeks in butter", "soup"),
            ("The ferry will cost more in May", "ferry"),
        ];
        for (query, id) in cases {
            assert_eq!(project.hits(&[query, "--unguided"], "/doc_id")[0], id, "{run:?}");
        }
        assert_eq!(project.hits(&["news", "--where", "desk=nature"], "/doc_id"), ["otter"]);
        project.write("test.tsv", "Anglers counted five cubs\totter\n");
        assert_eq!(project.lines(&["eval", "test.tsv"]).last().unwrap()["metrics"]["hits@1"], 100.0);
        assert_eq!(fs::read_dir(project.path("retriever/stages")).unwrap().count(), manifest(&project).stages.len());
    }
}

#[test]
fn with_atomic_identifiers_no_old_weight_moves() {
    let project = trained();
    let weights = || {
        let files = ["model.safetensors", "rows.safetensors"]
            .map(|file| stage(&project, manifest(&project).last_trained()).join(file));
        let tensors = files.into_iter().flat_map(|file| candle_core::safetensors::load(file, &Device::Cpu).unwrap());
        std::collections::HashMap::<_, _>::from_iter(tensors)
    };
    let before = weights();
    project.ok(&["add", "new.jsonl"]);
    let after = weights();
    assert_eq!(after["identifier_rows"].dims()[0], 6);
    let values = |tensor: &candle_core::Tensor| tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap();
    assert!(before.iter().all(|(name, tensor)| values(&after[name]).starts_with(&values(tensor))));
}

#[test]
fn a_changed_document_replaces_its_old_text_and_an_unchanged_one_costs_nothing() {
    for (project, run) in of_each_kind() {
        let before = saved(&project);
        assert!(project.ok(&["add", "corpus.jsonl"]).stdout.contains("4 unchanged"));
        assert!(saved(&project) == before);

        project.write("changed.jsonl", DESKS.replace("Islanders want a discount", "Cyclists ride free"));
        assert!(project.ok(&["add", "changed.jsonl"]).stdout.contains("replaced 1"));
        let texts = project.hits(&["cyclists", "--where", "desk=travel"], "/text");
        assert_eq!(texts, ["The ferry will cost more in May. Cyclists ride free."]);
        assert!(holding(&project, "islander").is_empty());
        assert!(project.ok(run).stderr.contains("1 replaced by `gr add`"));
        assert!(holding(&project, "islander").is_empty());
    }
}

#[test]
fn a_later_run_keeps_what_was_added() {
    let project = trained();
    project.ok(&["add", "new.jsonl"]);
    assert!(project.ok(&["run"]).stderr.contains("2 documents more"));
    assert_eq!(project.ok(&["run"]).computed(), [""; 0]);
    assert_eq!(ids(&project), ALL);
    project.write("corpus.jsonl", format!("{NEW}{DESKS}"));
    assert!(!project.ok(&["run"]).stderr.contains("by `gr add`"));
    assert_eq!(ids(&project), ALL);

    project.write("retriever/retriever.json", "{");
    project.refuses(&["run"], &["what was added", "retriever.json"]);
}

#[test]
fn documents_without_ids_replace_none_that_stood_on_the_same_line() {
    let project = Project::new();
    let [first, second, third] = ["Leeks like butter.", "Barges pay by length.", "Otters have cubs."]
        .map(|text| format!("{{\"text\": \"{text}\"}}\n"));
    project.write("corpus.jsonl", format!("{first}{second}"));
    project.ok(&["run"]);
    project.write("new.jsonl", format!("{third}{first}"));
    let said = project.ok(&["add", "new.jsonl"]).stdout;
    assert!(said.contains("Added 1 document and replaced 0") && said.contains("1 unchanged"), "{said}");

    project.ok(&["remove", "line-1"]);
    project.write("corpus.jsonl", format!("{second}{third}{first}"));
    project.ok(&["run"]);
    let mut texts = project.hits(&["anything"], "/text");
    texts.sort();
    assert_eq!(texts, ["Barges pay by length.", "Otters have cubs."]);
}

#[test]
fn a_new_identifier_never_repeats_an_old_one() {
    let project = Project::with_decoder();
    let twin = |id| format!("{{\"id\": \"{id}\", \"text\": \"The council voted on housing.\"}}\n");
    project.write("corpus.jsonl", twin("a") + &twin("b"));
    project.ok(&["run", "--without", "atomic", "--plugin", "keywords", "--set", "model.identifier_tokens=1"]);
    project.write("new.jsonl", twin("c") + &twin("d"));
    project.ok(&["add", "new.jsonl"]);
    assert_eq!(std::collections::BTreeSet::from_iter(project.hits(&["housing"], "/identifier")).len(), 4);
}

#[test]
fn the_folder_brings_its_plugins_and_settings_but_never_a_writer() {
    let reply = |_, request: &crate::writer::mock::Request| {
        let word = if request.text().contains("Otters") { "cubs" } else { "moorings" };
        completion(&format!("- Query: Who asks about {word}?\nAnswer: yes\n"), "stop")
    };
    let (project, first, second) = (Project::new(), Mock::start(reply), Mock::start(reply));
    project.ok(&["run", "--writer", first.settings.name.as_deref().unwrap(), "--set", "units.chunk_words=8"]);
    let (elsewhere, asked) = (Project::new(), first.requests().len());
    fs::rename(project.path("retriever"), elsewhere.path("retriever")).unwrap();
    elsewhere.write("new.jsonl", NEW);

    elsewhere.refuses(&["add", "new.jsonl"], &["questions needs a writer", "--writer"]);
    elsewhere.refuses(&["add", "new.jsonl", "--set", "writer.name=x"], &["only `gr run`"]);
    elsewhere.ok(&["add", "new.jsonl", "--writer", second.settings.name.as_deref().unwrap()]);
    assert_eq!(first.requests().len(), asked);
    assert!(
        second.requests().iter().all(|request| !request.text().contains("leeks")),
        "it asks only about what is new"
    );
    assert!(
        fs::read_to_string(stage(&elsewhere, "queries").join("queries.jsonl"))
            .unwrap()
            .contains("Who asks about cubs?")
    );
    assert_eq!(elsewhere.hits(&["news", "--where", "desk=nature"], "/text").len(), 2);

    elsewhere.ok(&["remove", "otter"]);
    assert!(holding(&elsewhere, "cubs").is_empty(), "stored replies quote it too");
}

#[test]
fn bad_input_changes_nothing() {
    let project = trained();
    let before = saved(&project);
    project.write("twice.jsonl", NEW.replace("choir\"", "otter\""));
    project.refuses(&["add", "twice.jsonl"], &["twice.jsonl", "otter"]);
    project.refuses(&["add", "new.jsonl", "--set", "model.name=other"], &["only `gr run`"]);
    project.refuses(&["add", "new.jsonl", "--set", "supervised.epochs=0"], &["supervised.epochs"]);
    project.refuses(&["add", "new.jsonl", "-r", "nowhere"], &["no such folder"]);
    let _other = Store::claim(&project.path("retriever")).unwrap();
    project.refuses(&["add", "new.jsonl"], &["is writing to it"]);
    assert!(saved(&project) == before && !project.path("nowhere").exists());
}

#[test]
fn added_documents_are_read_as_the_runs_were() {
    let project = Project::new();
    project.write("first.csv", "id,story,secret,desk\na,The ferry is late.,x,travel\nb,Rye dough is sticky.,y,food\n");
    project.ok(&["run", "first.csv", "--text-column", "story", "--ignore-field", "secret"]);
    project.write("more.csv", "id,story,secret,desk,draft\nc,Moorings are taxed.,z,politics,yes\n");
    project.ok(&["add", "more.csv", "--ignore-field", "draft"]);
    let hit = &project.lines(&["search", "moorings", "--where", "desk=politics"])[0]["hits"][0];
    assert_eq!(hit["text"], "Moorings are taxed.");
    assert_eq!(hit["metadata"], serde_json::json!({"desk": "politics"}));
}
