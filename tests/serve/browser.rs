//! Headless Chromium, driven over WebDriver.

use std::fs::{self, File};
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::server::{Running, request, send};
use super::until;

pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    session: String,
    _driver: Running,
    _folder: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let driver = Command::new("chromedriver").arg("--port=0").stdout(File::create(&log).unwrap()).spawn();
        let (driver, mut port) = (Running(driver.expect("chromedriver is on PATH")), None::<u16>);
        until("chromedriver listens", || {
            let log = fs::read_to_string(&log).unwrap();
            port = log.split_once("successfully on port ").and_then(|(_, rest)| rest.split_once('.')?.0.parse().ok());
            port.is_some()
        });
        let profile = format!("user-data-dir={}", folder.path().join("profile").display());
        let mut flags = vec!["headless", "disable-gpu", "disable-quic", "disable-component-update", &profile];
        flags.extend(["no-first-run", "disable-background-networking", "disable-sync"]);
        // Chromium's sandbox will not start as root.
        #[cfg(unix)]
        flags.extend((std::os::unix::fs::MetadataExt::uid(&log.metadata().unwrap()) == 0).then_some("no-sandbox"));
        let sessions = format!("http://127.0.0.1:{}/session", port.unwrap());
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let session = format!("{sessions}/{}", post(&sessions, &wanted)["sessionId"].as_str().unwrap());
        let browser = Self { session, _driver: driver, _folder: folder };
        browser.command("url", json!({"url": url}));
        browser
    }

    /// The value of a JavaScript expression in the page.
    pub fn value(&self, expression: &str) -> Value {
        self.command("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each visible element that `selector` matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let visible = format!("[...document.querySelectorAll({})].filter(e => e.checkVisibility())", json!(selector));
        serde_json::from_value(self.value(&format!("{visible}.map(e => e.textContent)"))).unwrap()
    }

    #[track_caller]
    pub fn shows(&self, selector: &str, texts: &[&str]) {
        until(&format!("{selector} shows {texts:?}"), || self.texts(selector) == texts);
    }

    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({"text": text}));
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.command("element", json!({"using": "css selector", "value": selector}));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.command(&format!("element/{element}/{action}"), body);
    }

    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send(request(Method::DELETE, &self.session));
    }
}

fn post(url: &str, body: &Value) -> Value {
    send(request(Method::POST, url).json(body)).json()["value"].take()
}
