//! What the built-ins read from a query, alone and together.

use gr::plugin::{Part, Plugins};

use super::{news, plugins, view};

fn parts(plugins: &Plugins, query: &str) -> Vec<Part> {
    plugins.constraints(&news(), &[query]).unwrap().remove(0)
}

/// Each case is a query, and its filters with `&` between those of a part and `;` between parts.
#[track_caller]
fn check(plugins: &Plugins, cases: &[(&str, &str)]) {
    let filters =
        |part: Part| part.constraints.iter().map(|read| read.filter.to_string()).collect::<Vec<_>>().join(" & ");
    for &(query, expected) in cases {
        assert_eq!(parts(plugins, query).into_iter().map(filters).collect::<Vec<_>>().join("; "), expected, "{query}");
    }
}

#[test]
fn words_that_only_look_like_a_constraint_infer_nothing() {
    let lookalikes = [
        "the right to repair",
        "Center for Disease Control",
        "she left the company for a fortune",
        "Health effects of new technology",
        "the floods of October 2023",
        "Wheel of Fortune",
        "",
        "?!",
    ];
    check(&plugins(&["metadata", "allsides", "multihop"], ""), &lookalikes.map(|query| (query, "")));
}

#[test]
fn metadata_reads_names_labels_and_negation() {
    check(
        &plugins(&["metadata"], ""),
        &[
            ("newsquill tides", "source=Newsquill"),
            ("blight according to Fortune", "source=Fortune"),
            ("tides from Newsquill or Fortune", "source=Newsquill or Fortune"),
            ("tides, but not from Newsquill or Fortune", "source!=Newsquill or Fortune"),
            ("clinics in the health category with leaning: center", "category=health & leaning=center"),
        ],
    );
    check(&plugins(&["metadata"], "metadata.ignore = ['source']"), &[("newsquill tides", "")]);
}

#[test]
fn metadata_reads_ranges() {
    check(
        &plugins(&["metadata"], ""),
        &[
            ("strikes published before March 2024", "published_at<2024-03-01"),
            ("articles from 2023 on strikes", "published_at>=2023-01-01 and published_at<=2023-12-31"),
            ("posted after 2022 but before 2024", "published_at>2022-12-31 & published_at<2024-01-01"),
            ("blight in at least 10 pages", "pages>=10"),
            ("the report published on 2023-10-01 and the one published on 2023-10-07", ""),
        ],
    );
}

#[test]
fn metadata_takes_wording_from_its_settings() {
    let settings = "[metadata.fields.category]
        names = ['desk']
        phrasings = ['filed under {}']
        aliases = { 'STEM' = ['science', 'technology'], 'wellness' = 'health' }";
    check(
        &plugins(&["metadata"], settings),
        &[
            ("stem stories on marshes", "category=science or technology"),
            ("anything except wellness", "category!=health"),
            ("strikes filed under business", "category=business"),
            ("the health desk on nurses", "category=health"),
        ],
    );
}

#[test]
fn multihop_gives_each_outlet_a_part() {
    let (multihop, courier) = (plugins(&["multihop"], ""), "source=The Courier - Sports or The Courier - Travel");
    check(
        &multihop,
        &[
            ("What did the Courier say?", courier),
            (
                "Who sailed, as told by KVBN, Fortune, and Newsquill?",
                "source=Kvbn | Markets And More; source=Fortune; source=Newsquill",
            ),
            (
                "the 'The Courier - Travel' report published on October 7, 2023",
                "source=The Courier - Travel & published_at=2023-10-07",
            ),
            ("Newsquill on the storm of October 7, 2023", "source=Newsquill"),
            (
                "Newsquill's story of 1 March 2024 and a later one",
                "source=Newsquill & published_at=2024-03-01; source=Newsquill",
            ),
            ("tides, not from Newsquill", "source!=Newsquill"),
        ],
    );

    let query = "Did Newsquill see wind and floods, while the article from Fortune on 2 February 2024 saw blight?";
    let parts = parts(&multihop, query);
    let spans: Vec<_> = parts.iter().map(|part| &query[part.span.clone()]).collect();
    assert_eq!(
        spans,
        ["Did Newsquill see wind and floods", "while the article from Fortune on 2 February 2024 saw blight"]
    );
    let named: Vec<_> = parts[1].constraints.iter().map(|read| (&query[read.words.clone()], read.confidence)).collect();
    assert_eq!(named, [("from Fortune", 1.0), ("on 2 February 2024", 0.5)]);
}

#[test]
fn the_last_plugin_wins_a_field_and_sets_the_parts() {
    let query = "Newsquill on tides, while Fortune had blight in its science category";
    check(&plugins(&["metadata", "multihop"], ""), &[(query, "source=Newsquill; source=Fortune & category=science")]);
    check(&plugins(&["multihop", "metadata"], ""), &[(query, "source=Newsquill or Fortune & category=science")]);
    check(
        &plugins(&["metadata", "allsides"], ""),
        &[
            ("liberal views in Newsquill", "leaning=left & source=Newsquill"),
            ("tides in Newsquill", "source=Newsquill"),
        ],
    );
}

#[test]
fn a_changed_corpus_is_read_afresh() {
    let metadata = plugins(&["metadata"], "");
    assert_eq!(parts(&metadata, "tides in Inkwire"), []);
    let other = view([("", "Tides", serde_json::json!({ "source": "Inkwire" }))]);
    assert_eq!(metadata.constraints(&other, &["tides in Inkwire"]).unwrap()[0].len(), 1);
}

#[test]
fn agnews_reads_the_request_and_not_its_example() {
    check(
        &plugins(&["agnews"], ""),
        &[
            ("stories about natural disasters in Kenya or Peru", "place=Kenya or Peru & topic=disasters"),
            ("sports news from the U.S. this week", "place=United States & topic=sports"),
            ("news not from France, like this one: talks on trade began in Chile", "place!=France"),
            ("what is in turkey stuffing, and what is in it for us", ""),
        ],
    );
}

#[test]
fn a_long_question_has_a_part_for_each_claim() {
    let claims = [
        "Who is the harbour master that was said to have raised the mooring fees twice in one year",
        "was later accused by the council of hiding the accounts, according to Newsquill",
    ];
    let query = claims.join(", ");
    let spans = parts(&plugins(&["multihop"], ""), &query).into_iter().map(|part| &query[part.span]);
    assert_eq!(Vec::from_iter(spans), claims);
}
