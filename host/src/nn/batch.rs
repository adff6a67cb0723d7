//! Ragged batches: sequences laid end to end, with no padding.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A row is a token's place in the batch. Each sequence attends to a list of key rows, which ends
/// with its own; a shared prefix or a cache only changes what comes before them.
#[derive(Default)]
pub struct Batch {
    pub(super) tokens: Vec<u32>,
    pub(super) positions: Vec<u32>,
    pub(super) sequences: Vec<Sequence>,
    /// Every sequence's key rows: rows of this batch, or of the cache when there is one.
    pub(super) keys: Vec<u32>,
    #[cfg(feature = "cuda")]
    pub(super) tiling: std::sync::OnceLock<super::ops::cuda::Tiling>,
}

pub(super) struct Sequence {
    pub rows: Range<usize>,
    /// Its stretch of [`Batch::keys`].
    pub keys: Range<usize>,
    /// The sequence that it continues, or itself. A root's continuations directly follow it.
    pub root: usize,
}

/// Which of a sequence's tokens are averaged into its vector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pooling {
    Mean,
    First,
    Last,
}

impl Pooling {
    pub fn rows(self, sequence: Range<usize>) -> Range<usize> {
        match self {
            Self::Mean => sequence,
            Self::First => sequence.start..sequence.start + 1,
            Self::Last => sequence.end - 1..sequence.end,
        }
    }
}

impl Batch {
    /// Adds a sequence that attends to itself alone, and returns its rows.
    pub fn push(&mut self, tokens: &[u32]) -> Range<usize> {
        let start = self.len() as u32;
        self.add(tokens, start..start + tokens.len() as u32, self.sequences.len())
    }

    /// Adds a sequence that continues the one last given to [`Self::push`], whose work it shares.
    pub fn push_continuation(&mut self, tokens: &[u32]) -> Range<usize> {
        let root = self.sequences.last().expect("a continuation follows its prefix").root;
        let rows = self.sequences[root].rows.clone().chain(self.len()..self.len() + tokens.len());
        self.add(tokens, rows.map(|row| row as u32), root)
    }

    /// Adds the next tokens of a sequence whose keys and values are in a cache. `slots` has a cache
    /// row for each of its tokens so far; the last ones are where the new tokens will be stored.
    pub fn push_cached(&mut self, tokens: &[u32], slots: &[u32]) -> Range<usize> {
        self.add(tokens, slots.iter().copied(), self.sequences.len())
    }

    fn add(&mut self, tokens: &[u32], keys: impl Iterator<Item = u32>, root: usize) -> Range<usize> {
        assert!(!tokens.is_empty(), "a sequence has at least one token");
        let (rows, first_key) = (self.len()..self.len() + tokens.len(), self.keys.len());
        #[cfg(feature = "cuda")]
        self.tiling.take();
        self.keys.extend(keys);
        let length = self.keys.len() - first_key;
        self.tokens.extend_from_slice(tokens);
        self.positions.extend((length - tokens.len()) as u32..length as u32);
        self.sequences.push(Sequence { rows: rows.clone(), keys: first_key..self.keys.len(), root });
        rows
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    pub(super) fn keys_of(&self, sequence: &Sequence) -> &[u32] {
        &self.keys[sequence.keys.clone()]
    }

    /// Each token's own key row.
    pub(super) fn slots(&self) -> Vec<u32> {
        let own = |sequence: &Sequence| &self.keys[sequence.keys.end - sequence.rows.len()..sequence.keys.end];
        self.sequences.iter().flat_map(own).copied().collect()
    }

    /// Each root with its continuations. No gradient crosses from one family to another.
    pub(super) fn families(&self) -> impl Iterator<Item = &[Sequence]> {
        self.sequences.chunk_by(|a, b| a.root == b.root)
    }
}
