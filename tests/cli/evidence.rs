//! Each term of a unit's score, made to decide a ranking alone.

use serde_json::{Value, json};

use super::Project;

/// The setting's term outweighs all the others, which the tiny model fills with noise.
fn trained(documents: impl IntoIterator<Item = Value>, settings: &[&str]) -> Project {
    let project = Project::new();
    project.write("corpus.jsonl", documents.into_iter().map(|document| format!("{document}\n")).collect::<String>());
    let flags = settings.iter().flat_map(|setting| ["--set", setting]);
    project.ok(&Vec::from_iter(["run", "--plugin", "multihop"].into_iter().chain(flags)));
    project
}

fn story(id: &str, source: &str, text: &str) -> Value {
    json!({"id": id, "text": text, "source": source})
}

#[test]
fn each_part_of_a_question_gets_its_own_answer_at_the_top() {
    let fares = |id, more| story(id, "Newsquill", &format!("Ferry fares rise sharply for islanders{more}."));
    let documents = [
        fares("fares", ""),
        fares("again", " again this spring"),
        fares("still", " still further next winter"),
        story("blight", "Tidings", "Blight spreads."),
        story("echo", "Tidings", "Ferry fares rise."),
    ];
    let project = trained(documents, &["search.guide=100", "search.constraint=1000"]);
    let query = "Did Newsquill say that ferry fares rise sharply for islanders, while Tidings wrote of blight?";
    let mut top = project.hits(&[query, "-k", "2"], "/doc_id");
    top.sort();
    assert_eq!(top, ["blight", "fares"]);
    assert_eq!(project.hits(&[query, "--where", "source=Tidings", "-k", "9"], "/doc_id").len(), 2);
}

#[test]
fn terms_side_by_side_beat_the_same_terms_apart() {
    let documents = [
        story("apart", "A", "Fares fall. Ferry late. Tides rise."),
        story("together", "A", "Ferry fares rise. Tides fall late today."),
    ];
    let first =
        |wording| trained(documents.clone(), &["search.guide=1000", wording]).hits(&["ferry fares rise"], "/doc_id");
    assert_eq!(first("search.wording=0")[0], "apart", "BM25 prefers the shorter");
    assert_eq!(first("search.wording=1")[0], "together");
}

#[test]
fn token_states_find_a_units_own_text_and_follow_it_through_updates() {
    let texts = ["the ferry will cost more in may", "rye dough is sticky and slow", "owners of barges object to a tax"];
    let documents = texts.map(|text| json!({"id": text, "text": text, "source": "x".repeat(100)}));
    let settings = ["search.tokens=1000", "search.guide=0", "supervised.row_learning_rate=1", "search.untrained=0"];
    let project = trained(documents, &settings);
    let score = |text: &str| {
        let hits = &project.lines(&["search", text])[0]["hits"];
        assert_eq!(hits[0]["doc_id"], text);
        assert!(hits[0]["score"].as_f64().unwrap() > 1000.0, "{hits}");
    };
    texts.into_iter().for_each(score);

    let added = "otters were seen by the old mill";
    project.write("new.jsonl", json!({"id": added, "text": added}).to_string());
    project.ok(&["remove", texts[0]]);
    project.ok(&["add", "new.jsonl"]);
    [texts[1], texts[2], added].into_iter().for_each(score);
}

#[test]
fn a_short_query_is_judged_by_the_documents_opening_too_and_a_long_one_is_not() {
    let documents = [story("long", "A", "Leeks need butter. Ferry fares rise."), story("short", "A", "Rye is sticky.")];
    let settings = ["units.chunk_words=3", "search.guide=0", "search.untrained=0", "search.tokens=0"];
    let project = trained(documents, &settings);
    let gains = |query: &str| -> Vec<f64> {
        let scores = |mode| {
            let mut hits = project.lines(&["search", query, mode, "-k", "9"])[0]["hits"].as_array().unwrap().clone();
            hits.sort_by_key(|hit| hit["identifier"].to_string());
            Vec::from_iter(hits.iter().map(|hit| hit["score"].as_f64().unwrap()))
        };
        let (full, alone) = (scores("--exact"), scores("--unguided"));
        full.iter().zip(&alone).zip([0, 0, 2]).map(|((full, own), opening)| (full - own) / alone[opening]).collect()
    };
    let short = gains("a");
    assert!(short.len() == 3 && short.iter().all(|gain| (gain - 0.9).abs() < 1e-3), "one token of ten: {short:?}");
    assert!(gains(&"a ".repeat(10)).iter().all(|&gain| gain == 0.0));
}

#[test]
fn the_guide_fades_for_a_query_that_is_a_whole_passage() {
    let settings = ["search.guide=1000", "search.wording=0", "search.untrained=0", "search.tokens=0"];
    let project = trained([story("fares", "A", "Ferry fares."), story("rye", "A", "Rye dough.")], &settings);
    let guide = |others: usize| {
        let query = format!("ferry {}", (0..others).map(|word| format!("w{word} ")).collect::<String>());
        project.lines(&["search", &query])[0]["hits"][0]["score"].as_f64().unwrap()
    };
    // ln 2 / 2.2 is 0.315.
    for (others, expected) in [(24, 315.0), (34, 157.5), (200, 15.8)] {
        assert!((expected - 10.0..expected + 0.1).contains(&guide(others)), "{others}: {}", guide(others));
    }
}
