//! The built-ins that prompt a writer, against one that follows a script.

use std::sync::Mutex;

use anyhow::Result;
use gr::plugin::{Identifiers, Limits, Prompt, Reply, Stage, View, Writer};
use serde_json::json;

use super::{check_fails, check_refused, load, news, plugins, view};

/// Keeps each call's prompts. A reply that ends in `…` is cut off.
struct Scripted<F>(F, Mutex<Vec<Vec<Prompt>>>);

fn scripted<F: Fn(&Prompt) -> String + Sync>(reply: F) -> Scripted<F> {
    Scripted(reply, Mutex::default())
}

impl<F: Fn(&Prompt) -> String + Sync> Writer for Scripted<F> {
    fn answer(&self, prompts: &[Prompt]) -> Result<Vec<Reply>> {
        self.1.lock().unwrap().push(prompts.to_vec());
        Ok(prompts.iter().map(&self.0).map(|text| Reply { cut_off: text.ends_with('…'), text }).collect())
    }
}

fn keywords(view: &View, settings: &str, writer: Option<&dyn Writer>) -> Result<Vec<String>> {
    match plugins(&["atomic", "keywords"], settings).identifiers(view, 0, writer)? {
        Identifiers::Text(texts) => Ok(texts.concat()),
        Identifiers::Atomic => panic!("the last plugin should decide"),
    }
}

fn plain<const N: usize>(texts: [&'static str; N]) -> View {
    view(texts.map(|text| ("", text, json!({}))))
}

#[test]
fn keywords_are_extracted_with_no_writer_and_made_distinct() {
    let view = plain(["The ferry, the Ferry and a strike", "ferry ferry strike", "Ferry ferry 2", "?"]);
    assert_eq!(keywords(&view, "", None).unwrap(), ["ferry, strike", "ferry, strike 2", "2, ferry", "blank"]);

    let writer = scripted(|_| unreachable!());
    assert_eq!(keywords(&view, "keywords = { count = 1, extract = true }", Some(&writer)).unwrap()[2], "2");
}

#[test]
fn keywords_come_from_the_writer_where_it_gives_any() {
    let writer = scripted(|prompt| {
        let reply = match prompt.passage.as_str() {
            "one" => "Keywords: Ferry, night shift, strike.",
            "two" => "1. **Tide**: the sea, as it comes in\n2. Cause…",
            "three" => "- tide",
            "four" => "- tide 2",
            _ => "I am sorry, but there is far too little here to go on.",
        };
        reply.into()
    });
    let named = keywords(&plain(["one", "two", "three", "four", "five"]), "keywords.count = 2", Some(&writer));
    assert_eq!(named.unwrap(), ["ferry, night shift", "tide", "tide 3", "tide 2", "five"]);
}

#[test]
fn a_writer_that_mostly_fails_stops_the_run() {
    let writer = scripted(|prompt| if prompt.passage == "one" { " ".into() } else { "- unfinis…".into() });
    let result = keywords(&plain(["one", "two", "three"]), "", Some(&writer));
    check_fails(result, &["keywords", "of 3 replies, 1 were empty, 2 cut off and 2 unreadable"]);
}

#[test]
fn questions_need_a_writer() {
    let questions = plugins(&["questions"], "");
    assert!(questions.0[0].needs_writer());
    check_refused(questions.queries(&news(), &[0], Stage::Supervised, 3, 0, None), &["questions", "--writer"]);
}

#[test]
fn questions_are_asked_in_one_call_and_return_to_their_units() {
    let settings = "questions = { hint = 'Name the outlet.', counts = { chunk = 2 } }";
    let questions = load(&["questions"], settings, &Limits { batch: 1, ..Limits::default() }).unwrap();
    let writer =
        scripted(|prompt| (0..4).map(|n| format!("- {} {} {n}?\n", &prompt.passage[..4], prompt.seed)).collect());
    let written = questions.queries(&news(), &[0, 4], Stage::Supervised, 3, 0, Some(&writer)).unwrap();

    let of_tides: Vec<_> = written.iter().filter(|query| query.positives == [4]).collect();
    let kinds: Vec<_> = of_tides.iter().map(|query| (query.kind.as_str(), &query.text[..4])).collect();
    assert_eq!(
        kinds,
        [vec![("chunk", "Tide"); 2], vec![("sentence", "Spri"); 3], vec![("constraint", "Tide"); 3]].concat()
    );

    let calls = writer.1.into_inner().unwrap();
    assert_eq!(calls.iter().map(Vec::len).collect::<Vec<_>>(), [7]);
    let constraint = &calls[0][6].text;
    assert!(
        constraint.contains("source: Newsquill\n")
            && constraint.contains("Name the outlet.")
            && !constraint.contains("https")
    );
}

#[test]
fn only_usable_questions_are_kept() {
    let read = |stage, reply: &str| -> Vec<String> {
        let (questions, writer) =
            (plugins(&["questions"], "questions.kinds = ['chunk', 'hard']"), scripted(|_| reply.into()));
        questions
            .queries(&news(), &[4], stage, 9, 0, Some(&writer))
            .unwrap()
            .into_iter()
            .map(|query| query.text)
            .collect()
    };
    let chatty = "Here you go:\n1. What floods?\n2. what floods\n- Answer: a road\n3. Give no answers.\n\
                  4. What is the passage about?\n5. Q: Which tides?\n6. When wi…";
    assert_eq!(read(Stage::Supervised, chatty), ["What floods?", "Which tides?"]);
    let pairs = "- Query: road under water\n  Answer: the causeway\n- Query: highest sea? Answer: spring";
    assert_eq!(read(Stage::Preference, pairs), ["road under water", "highest sea?"]);
}

#[test]
fn agnews_finds_places_and_topics_with_or_without_a_writer() {
    let view = view([
        ("Floods in Nairobi", "Kenyan rescue crews told us that the storm had passed.", json!({})),
        ("", "A turkey won the tennis tournament.", json!({})),
        ("", "An election in Peru.", json!({ "place": "Andes" })),
    ]);
    let attributes = |writer| json!(plugins(&["agnews"], "").attributes(&view, 0, writer).unwrap());
    let listed = json!([{ "place": "Kenya", "topic": "disasters" }, { "topic": "sports" }, { "topic": "politics" }]);
    assert_eq!(attributes(None), listed);

    let writer = scripted(|_| "**Place:** the U.S.\nTopic: unsure".into());
    assert_eq!(attributes(Some(&writer))[1], json!({ "place": "United States", "topic": "sports" }));
}
