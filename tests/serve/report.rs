use std::collections::BTreeSet;
use std::fs;

use gr::plugin::SyntheticQuery;
use gr::retriever::Manifest;

use super::browser::Browser;
use super::{MARKUP, TRAINED, assert_inert};
use crate::cli::Project;

fn report(project: &Project) -> String {
    fs::read_to_string(project.path("retriever/report.html")).unwrap()
}

#[test]
fn the_same_run_writes_the_same_report_wherever_it_goes() {
    let (project, settings) = (Project::new(), ["--set", "pairs.queries=0"]);
    assert!(project.ok(&[&["run"], &settings[..]].concat()).stdout.contains("report.html"));
    project.ok(&[&["run", "--out", "other"], &settings[..]].concat());
    let page = report(&project);
    assert_eq!(page, fs::read_to_string(project.path("other/report.html")).unwrap());
    assert!(page.contains("quality is unmeasured") && !page.contains("Worst misses"));
    assert_eq!(page.matches("<polyline").count(), 1, "there was no stage 2");
}

#[test]
fn the_report_holds_no_markup_or_escapes_from_documents_and_queries() {
    let page = report(&TRAINED);
    assert!(page.contains("&lt;script&gt;") && page.contains("\\u{1b}[2J"));
    assert!(["<script", "<img", "<i>", "<link"].iter().all(|tag| !page.contains(tag)));
    assert_inert(&page);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_report_shows_the_run_and_loads_nothing_else() {
    let folder = TRAINED.path("retriever");
    let browser = Browser::open(reqwest::Url::from_file_path(folder.join("report.html")).unwrap().as_str());
    let manifest = Manifest::read(&folder).unwrap();

    let evaluated = TRAINED.lines(&["eval", "beir"]);
    let ndcg = evaluated.iter().map(|line| format!("{:.1}", line["metrics"]["ndcg@10"].as_f64().unwrap()));
    assert_eq!(browser.texts(".scores td:first-of-type"), Vec::from_iter(ndcg));
    assert_eq!(
        browser.texts(".scores tbody th"),
        Vec::from_iter(evaluated.iter().map(|line| line["system"].as_str().unwrap()))
    );

    let drawn = browser.value("[...document.querySelectorAll('polyline')].filter(line => line.points.length).length");
    assert_eq!(drawn, 1 + u64::from(manifest.stages.contains_key("preference")));

    let read = |stage| gr::files::read_jsonl(&manifest.stage(&folder, stage).unwrap().join("queries.jsonl")).unwrap();
    let kinds = ["queries", "hard-queries"].into_iter().flat_map(read).map(|query: SyntheticQuery| query.kind);
    assert_eq!(BTreeSet::from_iter(browser.texts("#queries h3 > bdi")), BTreeSet::from_iter(kinds));

    let missed = browser.texts("#misses h3 > bdi");
    assert!(missed.len() == 1 && missed[0].contains(MARKUP), "{missed:?}");
    assert_eq!(browser.texts("#misses td:first-child p > bdi"), ["Harbour tax"]);
    assert!(browser.texts("#misses td:last-child p > bdi")[0].starts_with(MARKUP));

    assert_eq!(browser.value("document.title"), "gr training report");
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);
}
