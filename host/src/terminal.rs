//! What goes to stderr while work runs, and how users' text is made safe to show.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::ranks;

/// Whether a character could steer a terminal: C0 and C1 controls, DEL and bidirectional overrides.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes whatever [`steers`] a terminal, but for line feeds.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) && c != '\n' {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// A user's text with its spaces evened out and its control characters spelled out.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// [`one_line`], in at most `width` columns.
pub fn cut(text: &str, width: usize) -> String {
    console::truncate_str(&one_line(text), width, "…").into_owned()
}

/// JSON escapes C0 controls alone, and a terminal obeys a few more.
pub fn inert_json(value: &impl Serialize) -> serde_json::Result<String> {
    let escaped = |c: char| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    let json = serde_json::to_string(value)?;
    Ok(if json.contains(steers) { json.chars().map(escaped).collect() } else { json })
}

/// Prints a line to stderr, unless another rank speaks for this one.
pub fn note(line: impl Display) {
    if ranks::leads() {
        alert(line);
    }
}

/// Prints a line to stderr from any rank. A closed stderr is no reason to stop a run.
pub fn alert(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", printable(&line.to_string()));
}

/// A duration as people say it.
pub fn spoken(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds if seconds < 10.0 => format!("{seconds:.1} s"),
        seconds if seconds < 120.0 => format!("{seconds:.0} s"),
        seconds if seconds < 7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

/// A bar with the time left. Where stderr is a log, a line is printed now and then instead.
pub struct Progress {
    bar: ProgressBar,
    lines_logged: AtomicU64,
}

impl Progress {
    const SECONDS_BETWEEN_LINES: u64 = 30;

    pub fn new(label: &str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix:22} {bar:28} {percent:>3}%  {eta} left  {msg}")
            .expect("the template is valid");
        let bar = if ranks::leads() { ProgressBar::new(total as u64) } else { ProgressBar::hidden() };
        let bar = bar.with_style(style).with_prefix(printable(label));
        Self { bar, lines_logged: AtomicU64::new(0) }
    }

    pub fn advance(&self, done: usize) {
        self.bar.inc(done as u64);
        let due = self.bar.elapsed().as_secs() / Self::SECONDS_BETWEEN_LINES;
        if self.bar.is_hidden() && self.lines_logged.fetch_max(due, Ordering::Relaxed) < due {
            let (done, total) = (self.bar.position().max(1), self.bar.length().unwrap_or(0).max(1));
            let left = self.bar.elapsed().mul_f64(total.saturating_sub(done) as f64 / done as f64);
            let (label, detail) = (self.bar.prefix(), self.bar.message());
            note(format!("{label:22} {:>3}%  {} left  {detail}", 100 * done.min(total) / total, spoken(left)));
        }
    }

    /// For work that the ranks share evenly: each of the others has done about as much.
    pub fn advance_together(&self, done: usize) {
        self.advance(done * ranks::count());
    }

    pub fn reach(&self, done: usize) {
        self.advance(done.saturating_sub(self.bar.position() as usize));
    }

    /// Shows a figure, such as the loss, beside the bar.
    pub fn show(&self, detail: String) {
        self.bar.set_message(detail);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// "1 unit", "2 units".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn gigabytes(bytes: f64) -> String {
    format!("{:.1} GB", (bytes / 1e9).max(0.1))
}
