//! The sandbox and the built-in plugins, through real components.

mod commands;
mod constraints;
mod loading;
mod mock_registries;
mod registry;
mod rogue;
mod runs;
mod sandbox;
mod scaffolds;
mod server;
mod training_data;
mod user;
mod writer;

use gr::corpus::{Corpus, Document};
use gr::error::BadInput;
use gr::plugin::{Limits, Plugin, Plugins, View};
use serde_json::{Value, json};

/// A corpus with a unit for each title, text and metadata object.
fn view(documents: impl IntoIterator<Item = (&'static str, &'static str, Value)>) -> View {
    let document = |(id, (title, text, metadata)): (usize, (&str, &str, Value))| Document {
        id: id.to_string(),
        title: title.into(),
        text: text.into(),
        metadata: serde_json::from_value(metadata).unwrap(),
    };
    View::new(Corpus::new(documents.into_iter().enumerate().map(document).collect(), None))
}

fn news() -> View {
    let metadata = |source, leaning, category, day, pages| {
        json!({ "source": source, "leaning": leaning, "category": category, "published_at": day, "pages": pages,
                "url": "https://example.org/story" })
    };
    view([
        (
            "Ferry strike",
            "Deckhands on the Orlo ferry walked out on Monday over night shifts and a frozen pension plan. \
             The harbour board offered mediation, but union leaders want a written guarantee before sailing resumes.",
            metadata("The Courier - Sports", "left", "business", "2023-10-01", 2),
        ),
        (
            "Clinic opens",
            "A walk-in clinic opened in Tessel after donors raised a small fortune for its scanner and two nurses.",
            metadata("The Courier - Travel", "center", "health", "2023-10-07T08:00:00Z", 5),
        ),
        (
            "Chip plant delayed",
            "Regulators paused the Varn chip plant because its cooling ponds could drain into a protected marsh.",
            metadata("Kvbn | Markets And More", "right", "technology", "2023-11-20", 9),
        ),
        (
            "Orchard blight",
            "Growers near Pell burned four hundred pear trees to slow a blight that arrived with imported saplings.",
            metadata("Fortune", "center", "science", "2024-02-02", 12),
        ),
        (
            "Tide tables",
            "Spring tides will flood the causeway.",
            metadata("Newsquill", "left", "science", "2024-03-01", 1),
        ),
    ])
}

fn load(sources: &[&str], settings: &str, limits: &Limits) -> anyhow::Result<Plugins> {
    let settings = settings.parse().unwrap();
    sources.iter().map(|source| Plugin::load(source, &settings, limits)).collect::<Result<_, _>>().map(Plugins)
}

fn plugins(sources: &[&str], settings: &str) -> Plugins {
    load(sources, settings, &Limits::default()).unwrap()
}

#[track_caller]
fn check_fails<T>(result: anyhow::Result<T>, expected: &[&str]) -> anyhow::Error {
    let error = result.err().expect("it should fail");
    let message = format!("{error:#}");
    assert!(expected.iter().all(|words| message.contains(words)), "{expected:?} should be in: {message}");
    error
}

#[track_caller]
fn check_refused<T>(result: anyhow::Result<T>, expected: &[&str]) {
    assert!(check_fails(result, expected).is::<BadInput>());
}
