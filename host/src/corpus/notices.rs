//! What a reading left out or doubts, gathered by reason.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::terminal::note;

#[derive(Default)]
pub struct Notices(BTreeMap<String, Vec<String>>);

impl Notices {
    /// A folder of pictures should not push the other reasons off the screen.
    const MOST_FOR_A_REASON: usize = 20;

    pub fn add(&mut self, reason: impl Into<String>, subject: impl Display) {
        self.0.entry(reason.into()).or_default().push(subject.to_string());
    }

    pub fn print(self) {
        for (reason, subjects) in self.0 {
            note(format!("{reason}:"));
            subjects.iter().take(Self::MOST_FOR_A_REASON).for_each(|subject| note(format!("  {subject}")));
            if subjects.len() > Self::MOST_FOR_A_REASON {
                note(format!("  and {} more", subjects.len() - Self::MOST_FOR_A_REASON));
            }
        }
    }
}
