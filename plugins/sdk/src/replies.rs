//! Reading what the writer replied.

use std::cell::Cell;

use crate::Reply;

/// The replies to one item's prompts. The default stands for a run with no writer.
#[derive(Default)]
pub struct Replies {
    replies: Option<Vec<Reply>>,
    unreadable: Cell<u32>,
}

impl Replies {
    pub fn new(replies: Vec<Reply>) -> Self {
        Self { replies: Some(replies), unreadable: Cell::new(0) }
    }

    pub fn has_writer(&self) -> bool {
        self.replies.is_some()
    }

    /// All that `parse` finds in the replies. One that gives nothing is reported as unreadable.
    pub fn read<T>(&self, mut parse: impl FnMut(&Reply) -> Vec<T>) -> Vec<T> {
        let found: Vec<Vec<T>> = self.replies.iter().flatten().map(&mut parse).collect();
        self.unreadable.set(found.iter().filter(|found| found.is_empty()).count() as u32);
        found.into_iter().flatten().collect()
    }

    pub(crate) fn unreadable(&self) -> u32 {
        self.unreadable.get()
    }
}
