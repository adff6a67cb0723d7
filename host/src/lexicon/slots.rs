//! A hash table of the terms. Plugins weigh every word of the corpus, and a binary search would miss
//! the cache more often the more terms there are.

use crate::arrays::{Array, Texts};

const EMPTY: u32 = u32::MAX;

/// Terms' numbers, each in the first slot from its hash on that was free.
pub struct Slots(pub Array<u32>);

impl Slots {
    pub fn new(terms: &Texts) -> Self {
        let mut slots = vec![EMPTY; 2 * terms.count()];
        for term in 0..terms.count() {
            let free = probed(&terms[term], slots.len()).find(|&slot| slots[slot] == EMPTY);
            slots[free.expect("half of the slots stay free")] = term as u32;
        }
        Self(slots.into())
    }

    /// Where `term` is among the `terms` that the table was made from.
    pub fn find(&self, terms: &Texts, term: &str) -> Option<usize> {
        let held = probed(term.as_bytes(), self.0.len()).map(|slot| self.0[slot] as usize);
        held.take_while(|&at| at < terms.count()).find(|&at| terms[at] == *term.as_bytes())
    }
}

fn probed(term: &[u8], slots: usize) -> impl Iterator<Item = usize> {
    let first = (crc32fast::hash(term) as usize).checked_rem(slots).unwrap_or(0);
    (first..slots).chain(0..first)
}
