use super::browser::{Browser, ENTER};
use super::server::{Server, TOKEN};
use super::{ESCAPES, MARKUP, TRAINED, until};

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_page_unlocks_searches_filters_and_keeps_markup_as_text() {
    let server = Server::with(&TRAINED, |command| command.env("GR_TOKEN", TOKEN));
    let browser = Browser::open(&server.url("/"));
    browser.shows("button", &["Unlock"]);
    browser.fill("#token", &format!("wrong{ENTER}"));
    browser.shows("#status", &["That token is wrong."]);
    browser.fill("#token", &format!("{TOKEN}{ENTER}"));
    browser.shows("#filters span", &["&lt;pages, from", "&lt;pages, up to", "date, from", "date, up to", "desk"]);

    browser.fill("#query", &format!("fares from the travel desk{ENTER}"));
    until("there are hits", || browser.texts("#hits li").len() == 5);
    assert_eq!(browser.texts(".passage")[0], "The ferry will cost more in May. Islanders want a discount.");
    assert_eq!(browser.texts("#hits li:first-child .tag"), ["date: 2015-01-01", "desk: travel"]);
    assert_eq!(browser.texts("#constraints b"), ["desk=travel"]);
    assert_eq!(browser.texts(".missed"), ["misses desk=travel"; 4]);

    browser.click("option[value=politics]");
    browser.shows("#hits h2", &["Harbour tax"]);
    browser.fill("[name$='>='][type=number]", &format!("3{ENTER}"));
    browser.shows("#status", &["No passage passes the filters."]);

    browser.fill("#query", MARKUP);
    browser.click("option[value='<b>web</b>']");
    browser.shows("#hits h2", &[&format!("{MARKUP}{ESCAPES}")]);
    assert_eq!(
        browser.texts("#hits bdi, #hits .tag"),
        ["<i>odd</i>", "&lt;pages: 3", "<u>by</u>: x", "desk: <b>web</b>"]
    );
    assert_eq!(browser.value("document.body.querySelectorAll('script, img, i, u, #hits b').length"), 0);
    assert_eq!(browser.value("document.title"), "gr search");

    drop(server);
    browser.click("#ask button");
    browser.shows("#status", &["The server did not answer."]);
}
