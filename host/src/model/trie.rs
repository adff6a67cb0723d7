//! The text identifiers, as a trie. Sorted by their tokens, the identifiers under any prefix lie
//! side by side, so a node is just a range of them and the trie stores no nodes at all.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Softmax;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identifier {
    pub unit: usize,
    pub text: String,
    pub tokens: Vec<u32>,
}

pub struct Trie {
    pub softmax: Softmax,
    /// Sorted by their tokens, and numbered in that order.
    identifiers: Vec<Identifier>,
    by_unit: Vec<Vec<usize>>,
}

/// The identifiers that start with some `depth` tokens. For an unknown prefix there are none.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub identifiers: Range<usize>,
    pub depth: usize,
}

impl Trie {
    /// Every unit needs an identifier, and no identifier may be a prefix of another.
    pub fn new(mut identifiers: Vec<Identifier>, units: usize, softmax: Softmax) -> Result<Self> {
        identifiers.sort_by(|a, b| a.tokens.cmp(&b.tokens));
        let shared =
            |pair: &[Identifier]| pair[0].tokens.iter().zip(&pair[1].tokens).take_while(|(a, b)| a == b).count();
        let shared: Vec<usize> = [0].into_iter().chain(identifiers.windows(2).map(shared)).chain([0]).collect();
        let mut by_unit = vec![Vec::new(); units];
        for (index, identifier) in identifiers.iter_mut().enumerate() {
            let unique_from = shared[index].max(shared[index + 1]) + 1;
            ensure!(unique_from <= identifier.tokens.len(), "the identifier {:?} starts another", identifier.text);
            ensure!(identifier.unit < units, "the identifier {:?} names no unit", identifier.text);
            by_unit[identifier.unit].push(index);
            if softmax == Softmax::TrieLocal {
                identifier.tokens.truncate(unique_from);
            }
        }
        ensure!(by_unit.iter().all(|own| !own.is_empty()), "a unit has no identifier");
        Ok(Self { softmax, identifiers, by_unit })
    }

    pub fn identifiers(&self) -> &[Identifier] {
        &self.identifiers
    }

    pub fn of_unit(&self, unit: usize) -> &[usize] {
        &self.by_unit[unit]
    }

    /// The tokens that are trained on and decoded.
    pub fn tokens(&self, identifier: usize) -> &[u32] {
        &self.identifiers[identifier].tokens
    }

    pub fn node(&self, prefix: &[u32]) -> Node {
        let start = self.identifiers.partition_point(|identifier| identifier.tokens[..] < *prefix);
        let count = self.identifiers[start..].partition_point(|identifier| identifier.tokens.starts_with(prefix));
        Node { identifiers: start..start + count, depth: prefix.len() }
    }

    /// The tokens that may come next, in order, each with the node that it leads to.
    pub fn children(&self, Node { identifiers: mut rest, depth }: Node) -> impl Iterator<Item = (u32, Node)> {
        std::iter::from_fn(move || {
            let under = &self.identifiers[rest.clone()];
            let token = *under.first()?.tokens.get(depth)?;
            let start = rest.start;
            rest.start += under.partition_point(|identifier| identifier.tokens[depth] == token);
            Some((token, Node { identifiers: start..rest.start, depth: depth + 1 }))
        })
    }

    /// Whether the node's prefix is a whole identifier.
    pub fn is_leaf(&self, node: &Node) -> bool {
        self.tokens(node.identifiers.start).len() == node.depth
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    const END: u32 = 0;

    fn trie(sequences: &BTreeSet<Vec<u32>>, softmax: Softmax) -> Trie {
        let identifier = |(unit, tokens): (usize, &Vec<u32>)| Identifier {
            unit,
            text: String::new(),
            tokens: [tokens, &[END][..]].concat(),
        };
        Trie::new(sequences.iter().enumerate().map(identifier).collect(), sequences.len(), softmax).unwrap()
    }

    #[test]
    fn a_trie_local_identifier_ends_where_it_becomes_unique() {
        let trie = trie(&[vec![4], vec![4, 7, 7], vec![9, 2]].into(), Softmax::TrieLocal);
        assert_eq!([trie.tokens(0), trie.tokens(1), trie.tokens(2)], [&[4, END][..], &[4, 7], &[9]]);
    }

    #[test]
    fn an_identifier_that_starts_another_is_refused() {
        let identifiers = [vec![4], vec![4, 7]].map(|tokens| Identifier { unit: 0, text: String::new(), tokens });
        assert!(Trie::new(identifiers.into(), 1, Softmax::Vocabulary).is_err());
    }

    proptest! {
        #![proptest_config(crate::seed::property_cases())]

        #[test]
        fn a_prefix_offers_exactly_the_tokens_that_continue_it(
            sequences in prop::collection::btree_set(prop::collection::vec(1..4u32, 0..5), 1..30),
            prefix in prop::collection::vec(0..4u32, 0..4),
            local: bool,
        ) {
            let trie = trie(&sequences, if local { Softmax::TrieLocal } else { Softmax::Vocabulary });
            let next = |identifier: &Identifier| identifier.tokens.strip_prefix(&prefix[..])?.first().copied();
            let expected: BTreeSet<u32> = trie.identifiers().iter().filter_map(next).collect();
            let children: Vec<(u32, Node)> = trie.children(trie.node(&prefix)).collect();
            prop_assert!(children.iter().map(|child| &child.0).eq(&expected));
            for (token, node) in children {
                prop_assert_eq!(node, trie.node(&[&prefix[..], &[token]].concat()));
            }
        }
    }
}
