//! A plugin's log, which cannot flood the terminal or pass for `gr`'s own words.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::terminal::note;

/// Shared by all the instances of a plugin.
pub struct Log {
    source: String,
    room: usize,
    used: AtomicUsize,
}

impl Log {
    pub fn new(source: &str, kib: usize) -> Self {
        Self { source: source.into(), room: kib.saturating_mul(1 << 10), used: AtomicUsize::new(0) }
    }

    pub fn write(&self, text: &str) {
        for line in text.lines() {
            let line = format!("[{}] {}", self.source, shortened(line));
            match self.used.fetch_add(line.len(), Ordering::Relaxed) {
                used if used > self.room => return,
                used if used + line.len() > self.room => {
                    note(format!("[{}] the rest of its log is dropped", self.source))
                }
                _ => note(line),
            }
        }
    }
}

/// As much of a plugin's text as belongs in a message.
pub fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(1000)]
}
