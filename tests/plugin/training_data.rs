//! The identifiers, queries and negatives of the built-ins that need no writer.

use gr::plugin::{Identifiers, Limits, Plugins, Ranked, Stage, SyntheticQuery, View};
use serde_json::json;

use super::{load, news, plugins, view};

fn queries(plugins: &Plugins, view: &View, stage: Stage, count: u32) -> Vec<SyntheticQuery> {
    plugins.queries(view, &Vec::from_iter(0..view.corpus.unit_count()), stage, count, 7, None).unwrap()
}

fn count(queries: &[SyntheticQuery], test: impl Fn(&SyntheticQuery) -> bool) -> usize {
    queries.iter().filter(|query| test(query)).count()
}

#[test]
fn atomic_identifiers_are_atomic() {
    assert_eq!(plugins(&["atomic"], "").identifiers(&news(), 0, None).unwrap(), Identifiers::Atomic);
}

#[test]
fn extracts_come_from_all_over_their_unit() {
    let news = news();
    let written = queries(&plugins(&["extracts"], ""), &news, Stage::Supervised, 8);
    assert_eq!(["sentence", "chunk"].map(|kind| count(&written, |query| query.kind == kind)), [30, 10]);
    for query in &written {
        let context = news.corpus.context(query.positives[0]);
        assert!(query.text.split(' ').all(|word| context.contains(word)), "{query:?}");
    }
    for word in ["Monday", "union"] {
        assert!(count(&written, |query| query.kind == "sentence" && query.text.contains(word)) > 0, "{word}");
    }
    let chunks = queries(&plugins(&["extracts"], "extracts.kinds = ['chunk']"), &news, Stage::Supervised, 8);
    assert!(chunks.iter().eq(written.iter().filter(|query| query.kind == "chunk")));
}

#[test]
fn hard_queries_are_shorter_but_still_point_at_their_unit() {
    let (all, news) = (plugins(&["extracts", "metadata", "allsides", "multihop"], ""), news());
    let hard = queries(&all, &news, Stage::Preference, 20);
    assert_eq!((hard.len(), count(&hard, |query| query.kind == "hard")), (100, 100));
    for query in &hard {
        let scores = news.lexicon.scores(&query.text);
        assert!(scores.iter().all(|&score| score <= scores[query.positives[0]]), "{query:?}");
    }
    let easy = queries(&plugins(&["extracts"], ""), &news, Stage::Supervised, 20);
    let length = |queries: &[SyntheticQuery]| queries.iter().map(|query| query.text.len()).sum::<usize>();
    assert!(length(&hard) < length(&easy));
}

#[test]
fn a_joint_query_has_a_clause_from_each_of_two_related_documents() {
    let texts =
        ["Ferry fares rise sharply on Monday", "Islanders blockade harbour over ferry", "Orchard blight spreads"];
    let view = view(texts.map(|text| ("", text, json!({}))));
    let joint = queries(&plugins(&["extracts"], "extracts.kinds = ['joint']"), &view, Stage::Preference, 10);
    let positives = [[0, 1], [1, 0]].map(|pair| count(&joint, |query| query.positives == pair));
    assert_eq!((joint.len(), positives), (10, [5, 5]), "the orchard is related to nothing");
    for query in &joint {
        let shared = |unit: usize| texts[unit].split(' ').filter(|word| query.text.contains(word)).count();
        assert!(shared(0) >= 3 && shared(1) >= 3, "{query:?}");
    }
}

#[test]
fn odd_units_get_queries_too() {
    let texts =
        [("Only a title", ""), ("", "Go."), ("", "渡船因为大雾停航了三天。"), ("", "it is"), ("", "?!"), ("", "")];
    let odd = view(texts.map(|(title, text)| (title, text, json!({}))));
    for stage in [Stage::Supervised, Stage::Preference] {
        let written = queries(&plugins(&["extracts", "metadata"], ""), &odd, stage, 4);
        assert_eq!(
            [0, 1, 2, 3, 4, 5].map(|unit| count(&written, |query| query.positives == [unit])),
            [4, 4, 4, 4, 0, 0]
        );
    }
}

#[test]
fn constraint_queries_name_their_units_metadata() {
    let news = news();
    for name in ["metadata", "allsides", "multihop"] {
        let plugin = plugins(&[name], "");
        let written = queries(&plugin, &news, Stage::Supervised, 50);
        assert_eq!(count(&written, |query| query.kind == "constraint" && !query.text.contains("https")), 100);

        let texts: Vec<&str> = written.iter().map(|query| query.text.as_str()).collect();
        let mut understood = 0;
        for (query, parts) in written.iter().zip(plugin.constraints(&news, &texts).unwrap()) {
            let metadata = &news.corpus.document_of(query.positives[0]).metadata();
            understood += usize::from(!parts.is_empty());
            assert!(
                parts.iter().flat_map(|part| &part.constraints).all(|read| read.filter.matches(metadata)),
                "{query:?}"
            );
        }
        assert!(understood >= 80, "{name} read back only {understood} of its own 100 queries");
    }
}

#[test]
fn unique_ids_are_not_named() {
    let tickets = view((0..8).map(|number| ("", "The printer jams", json!({ "ticket": format!("T{number}") }))));
    assert_eq!(queries(&plugins(&["metadata"], ""), &tickets, Stage::Supervised, 10), []);
}

#[test]
fn results_depend_on_the_seed_but_not_on_batches_or_threads() {
    let (sources, news) = (["extracts", "metadata", "allsides", "multihop"], news());
    let together = queries(&plugins(&sources, ""), &news, Stage::Supervised, 10);
    let apart = load(&sources, "", &Limits { batch: 2, ..Limits::default() }).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    assert_eq!(pool.install(|| queries(&apart, &news, Stage::Supervised, 10)), together);

    let alone = |seed| apart.queries(&news, &[3], Stage::Supervised, 10, seed, None).unwrap();
    assert!(alone(7).iter().eq(together.iter().filter(|query| query.positives == [3])));
    assert_ne!(alone(7), alone(8));
}

#[test]
fn hard_negatives_are_the_results_above_the_positive() {
    let view = view(["ferry", "clinic", "plant", "orchard", " ferry"].map(|text| ("", text, json!({}))));
    let rankings = [vec![0, 1], vec![2, 0, 1], vec![3, 2, 1], vec![4, 1, 2, 0]];
    let ranked = rankings.map(|ranking| Ranked { query: "boat".into(), positives: vec![0], ranking });
    let negatives = plugins(&["hard-negatives"], "").negatives(&view, &ranked, 2, 0).unwrap();
    assert_eq!(negatives, [vec![], vec![2], vec![3, 2], vec![1, 2]]);

    let both = |ranking| Ranked { query: "boat".into(), positives: vec![0, 1], ranking };
    let ranked = [vec![1, 0, 2], vec![0, 2, 1, 3], vec![0, 2, 3]].map(both);
    assert_eq!(
        plugins(&["hard-negatives"], "").negatives(&view, &ranked, 5, 0).unwrap(),
        [vec![], vec![2], vec![2, 3]]
    );
}

#[test]
fn random_negatives_are_any_other_units() {
    let ranked = vec![Ranked { query: "boat".into(), positives: vec![0], ranking: vec![0] }; 8];
    let pick =
        |count| plugins(&["hard-negatives", "random-negatives"], "").negatives(&news(), &ranked, count, 0).unwrap();
    assert!(pick(2).iter().all(|picked| picked.len() == 2) && pick(2).windows(2).any(|pair| pair[0] != pair[1]));
    let mut all = pick(9).remove(0);
    all.sort();
    assert_eq!(all, [1, 2, 3, 4]);
}

#[test]
fn agnews_queries_name_the_place_or_the_topic() {
    let view = view([
        ("", "Crews cleared the road.", json!({ "place": "Kenya", "topic": "disasters" })),
        ("", "Calm.", json!({})),
    ]);
    let written = queries(&plugins(&["agnews"], ""), &view, Stage::Supervised, 10);
    let names_either = |query: &SyntheticQuery| query.text.contains("Kenya") || query.text.contains("disasters");
    assert_eq!((written.len(), count(&written, names_either)), (4, 4));
}
