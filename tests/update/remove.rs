//! `gr remove`

use super::{holding, ids, of_each_kind, saved, trained};

#[test]
fn a_removed_document_leaves_the_whole_folder_and_only_gr_add_brings_it_back() {
    for (project, run) in of_each_kind() {
        project.ok(&["add", "new.jsonl"]);
        project.write("retriever/report.html", "Islanders want a discount.");
        project.write("retriever/stages/draft/queries.jsonl", "Islanders want a discount.");
        let traces = || ["ferry", "islander", "otter", "angler"].map(|word| holding(&project, word)).concat();
        assert!(traces().len() > 6);

        assert!(project.ok(&["remove", "ferry", "otter"]).stdout.contains("Removed 2 documents"));
        assert!(traces().is_empty(), "{:?}", traces());
        assert_eq!(ids(&project), ["bread", "choir", "soup", "tax"]);
        let query = "The council voted to tax moorings by length";
        assert_eq!(project.hits(&[query, "--unguided"], "/doc_id")[0], "tax", "later units keep their identifiers");

        assert!(project.ok(run).stderr.contains("1 left out by `gr remove`"));
        assert!(traces().is_empty(), "{:?}", traces());
        project.ok(&["add", "corpus.jsonl"]);
        project.ok(run);
        assert_eq!(ids(&project), ["bread", "choir", "ferry", "soup", "tax"]);
    }
}

#[test]
fn a_wrong_id_removes_nothing_and_removing_twice_is_no_error() {
    let project = trained();
    let before = saved(&project);
    project.refuses(&["remove", "soup", "ferri"], &["\"ferri\"", "nothing was removed"]);
    project.refuses(&["remove", "soup", "bread", "ferry", "tax"], &["no document would be left"]);
    assert!(saved(&project) == before);
    project.ok(&["remove", "soup"]);
    assert!(project.ok(&["remove", "soup"]).stdout.contains("Removed 0 documents"));
}

#[test]
fn every_document_can_be_replaced_at_once() {
    let project = trained();
    project.write("all.jsonl", crate::cli::DESKS.replace("\"text\": \"", "\"text\": \"Revised. "));
    assert!(project.ok(&["add", "all.jsonl"]).stdout.contains("replaced 4"));
    assert!(project.hits(&["ferry"], "/text").iter().all(|text| text.starts_with("Revised.")));
}
