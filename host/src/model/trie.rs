//! The text identifiers, as a trie. Sorted by their tokens, the identifiers under any prefix lie
//! side by side, so a node is just a range of them and the trie stores no nodes at all.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::Softmax;
use crate::arrays::{Array, ArrayFile, Contents, Lists, Texts, partition_point};

const FILE: &str = "trie.safetensors";

#[derive(Clone, Debug, PartialEq)]
pub struct Identifier {
    pub unit: usize,
    pub text: String,
    pub tokens: Vec<u32>,
}

/// Identifiers are numbered in the order of their tokens.
#[derive(Clone)]
pub struct Trie {
    pub softmax: Softmax,
    /// The low 16 bits of each identifier's tokens.
    low: Lists<u16>,
    /// The 8 bits above those. Empty where they are all 0, as with most vocabularies.
    high: Array<u8>,
    /// How many of each identifier's tokens are trained on and decoded.
    lengths: Array<u16>,
    units: Array<u32>,
    /// Empty where the tokens' `spellings` make it up.
    texts: Texts,
    spellings: Texts,
    /// The identifiers in the order of their units. Only training needs it.
    by_unit: OnceLock<Vec<usize>>,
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
        identifiers.par_sort_by(|a, b| a.tokens.cmp(&b.tokens));
        let shared =
            |pair: &[Identifier]| pair[0].tokens.iter().zip(&pair[1].tokens).take_while(|(a, b)| a == b).count();
        let shared: Vec<usize> = [0].into_iter().chain(identifiers.windows(2).map(shared)).chain([0]).collect();
        let length = |(Identifier { text, tokens, .. }, shared): (&Identifier, &[usize])| {
            let unique_from = shared[0].max(shared[1]) + 1;
            ensure!(unique_from <= tokens.len(), "the identifier {text:?} starts another");
            Ok(u16::try_from(if softmax == Softmax::TrieLocal { unique_from } else { tokens.len() })?)
        };
        let low = |identifier: &Identifier| Vec::from_iter(identifier.tokens.iter().map(|&token| token as u16));
        let high = identifiers.iter().flat_map(|identifier| &identifier.tokens).map(|token| u8::try_from(token >> 16));
        let high = Some(high.collect::<Result<Vec<_>, _>>()?).filter(|high| high.iter().any(|&bits| bits > 0));
        let trie = Self {
            softmax,
            low: identifiers.iter().map(low).collect(),
            high: high.unwrap_or_default().into(),
            lengths: identifiers.iter().zip(shared.windows(2)).map(length).collect::<Result<Vec<_>>>()?.into(),
            units: Vec::from_iter(identifiers.iter().map(|identifier| identifier.unit as u32)).into(),
            texts: identifiers.iter().map(|identifier| &identifier.text).collect(),
            spellings: Texts::default(),
            by_unit: OnceLock::new(),
        };
        ensure!(trie.names_each_of(units), "a unit has no identifier, or an identifier no unit");
        Ok(trie)
    }

    /// Keeps only the texts that differ from what their tokens spell. Texts would take most of the room.
    pub(super) fn spelled_by(mut self, spell: impl Fn(u32) -> Result<String>) -> Result<Self> {
        let used: HashSet<u32> = (0..self.low.items().len()).map(|place| self.token_at(place)).collect();
        let spelling = |token| if used.contains(&token) { spell(token) } else { Ok(String::new()) };
        self.spellings = (0..=used.iter().copied().max().unwrap_or(0)).map(spelling).collect::<Result<_>>()?;
        let own = |at: usize| Some(self.texts.text(at)).filter(|text| *text != self.spelled(at)).unwrap_or_default();
        self.texts = (0..self.count()).map(own).collect();
        Ok(self)
    }

    pub fn count(&self) -> usize {
        self.units.len()
    }

    /// Each identifier's.
    pub fn units(&self) -> &[u32] {
        &self.units
    }

    pub fn text(&self, identifier: usize) -> Cow<'_, str> {
        match self.texts.text(identifier) {
            "" => self.spelled(identifier).into(),
            own => own.into(),
        }
    }

    /// The tokens that are trained on and decoded.
    pub fn tokens(&self, identifier: usize) -> Vec<u32> {
        (0..).map_while(|depth| self.token(identifier, depth)).collect()
    }

    /// How many [`Self::tokens`] each identifier has.
    pub fn lengths(&self) -> &[u16] {
        &self.lengths
    }

    /// As they were given.
    pub fn identifiers(&self) -> impl Iterator<Item = Identifier> {
        (0..self.count()).map(|at| Identifier {
            unit: self.units[at] as usize,
            text: self.text(at).into(),
            tokens: self.all_tokens(at).collect(),
        })
    }

    pub fn of_unit(&self, unit: usize) -> &[usize] {
        let by_unit = self.by_unit.get_or_init(|| {
            let mut all = Vec::from_iter(0..self.count());
            all.sort_by_cached_key(|&at| self.units[at]);
            all
        });
        let first_of = |unit| by_unit.partition_point(|&at| (self.units[at] as usize) < unit);
        &by_unit[first_of(unit)..first_of(unit + 1)]
    }

    pub fn node(&self, prefix: &[u32]) -> Node {
        let step = |Node { identifiers, depth }: Node, &token: &u32| {
            let start = partition_point(identifiers.clone(), |at| self.token(at, depth) < Some(token));
            Node { identifiers: self.run_of(token, depth, start..identifiers.end), depth: depth + 1 }
        };
        prefix.iter().fold(Node { identifiers: 0..self.count(), depth: 0 }, step)
    }

    /// The tokens that may come next, in order, each with the node that it leads to.
    pub fn children(&self, Node { identifiers: mut rest, depth }: Node) -> impl Iterator<Item = (u32, Node)> {
        std::iter::from_fn(move || {
            let token = self.token(rest.clone().next()?, depth)?;
            let identifiers = self.run_of(token, depth, rest.clone());
            rest.start = identifiers.end;
            Some((token, Node { identifiers, depth: depth + 1 }))
        })
    }

    /// Whether the node's prefix is a whole identifier.
    pub fn is_leaf(&self, node: &Node) -> bool {
        usize::from(self.lengths[node.identifiers.start]) == node.depth
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        let tokens =
            Contents::default().lists("low", &self.low).array("high", &self.high).array("lengths", &self.lengths);
        let texts = tokens.lists("texts", &self.texts).lists("spellings", &self.spellings);
        texts.array("units", &self.units).save(&folder.join(FILE))
    }

    /// `None` if the folder has none, as where identifiers are atomic.
    pub(super) fn open(folder: &Path, softmax: Softmax) -> Result<Option<Self>> {
        let Some(path) = Some(folder.join(FILE)).filter(|path| path.exists()) else { return Ok(None) };
        let file = ArrayFile::open(&path)?;
        let trie = Self {
            softmax,
            low: file.lists("low")?,
            high: file.array("high")?,
            lengths: file.array("lengths")?,
            units: file.array("units")?,
            texts: file.lists("texts")?,
            spellings: file.lists("spellings")?,
            by_unit: OnceLock::new(),
        };
        file.check([trie.low.count(), trie.lengths.len(), trie.texts.count()] == [trie.count(); 3])?;
        file.check([0, trie.low.items().len()].contains(&trie.high.len()))?;
        file.check((0..trie.count()).all(|at| (1..=trie.low[at].len()).contains(&trie.lengths[at].into())))?;
        Ok(Some(trie))
    }

    /// The start of `within` that has `token` at `depth`. Most runs are short, so it looks near the start first.
    fn run_of(&self, token: u32, depth: usize, within: Range<usize>) -> Range<usize> {
        let has_it = |at: usize| self.token(at, depth) == Some(token);
        let mut reach = 1;
        while reach < within.len() && has_it(within.start + reach) {
            reach *= 2;
        }
        within.start..partition_point(within.start + reach / 2..within.end.min(within.start + reach), has_it)
    }

    fn spelled(&self, identifier: usize) -> String {
        let known = self.all_tokens(identifier).map(|token| token as usize).filter(|&at| at < self.spellings.count());
        known.map(|token| self.spellings.text(token)).collect::<String>().trim_start().into()
    }

    /// With those that follow the point where a trie-local identifier ends.
    fn all_tokens(&self, identifier: usize) -> impl Iterator<Item = u32> {
        self.low.span(identifier..identifier + 1).map(|place| self.token_at(place))
    }

    fn token(&self, identifier: usize, depth: usize) -> Option<u32> {
        let start = self.low.span(identifier..identifier + 1).start;
        (depth < self.lengths[identifier].into()).then(|| self.token_at(start + depth))
    }

    fn token_at(&self, place: usize) -> u32 {
        u32::from(self.low.items()[place]) | self.high.get(place).map_or(0, |&high| u32::from(high) << 16)
    }

    pub(super) fn names_each_of(&self, units: usize) -> bool {
        let mut named = vec![false; units];
        self.units.iter().all(|&unit| named.get_mut(unit as usize).map(|named| *named = true).is_some())
            && !named.contains(&false)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    const END: u32 = 0;

    fn spell(token: u32) -> String {
        if token == END { String::new() } else { format!(" {token}") }
    }

    /// Where there is a 3, the text is not what the tokens spell.
    fn identifiers(sequences: &BTreeSet<Vec<u32>>) -> Vec<Identifier> {
        let identifier = |(unit, tokens): (usize, &Vec<u32>)| Identifier {
            unit,
            text: tokens
                .iter()
                .map(|token| if *token == 3 { "three".into() } else { spell(*token) })
                .collect::<String>()
                .trim()
                .into(),
            tokens: [tokens, &[END][..]].concat(),
        };
        sequences.iter().rev().enumerate().map(identifier).collect()
    }

    /// As a search gets it: from its file.
    fn trie(sequences: &BTreeSet<Vec<u32>>, softmax: Softmax) -> Trie {
        let folder = tempfile::tempdir().unwrap();
        let trie = Trie::new(identifiers(sequences), sequences.len(), softmax).unwrap();
        trie.spelled_by(|token| Ok(spell(token))).unwrap().save(folder.path()).unwrap();
        Trie::open(folder.path(), softmax).unwrap().unwrap()
    }

    fn token(least: u32) -> impl Strategy<Value = u32> {
        prop_oneof![9 => least..4, 1 => Just(65_537)]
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
            sequences in prop::collection::btree_set(prop::collection::vec(token(1), 0..5), 1..60),
            prefix in prop::collection::vec(token(0), 0..4),
            local: bool,
        ) {
            let trie = trie(&sequences, if local { Softmax::TrieLocal } else { Softmax::Vocabulary });
            let under = |prefix: &[u32]| Vec::from_iter((0..trie.count()).filter(|&at| trie.tokens(at).starts_with(prefix)));
            let next = |at: usize| trie.tokens(at).get(prefix.len()).copied();
            let expected: BTreeSet<u32> = under(&prefix).into_iter().filter_map(next).collect();
            let children: Vec<(u32, Node)> = trie.children(trie.node(&prefix)).collect();
            prop_assert!(children.iter().map(|child| &child.0).eq(&expected));
            for (token, node) in children {
                let longer = [&prefix[..], &[token]].concat();
                prop_assert_eq!(&node, &trie.node(&longer));
                prop_assert!(node.identifiers.eq(under(&longer)));
            }
            for given in identifiers(&sequences) {
                prop_assert_eq!(trie.identifiers().nth(trie.of_unit(given.unit)[0]), Some(given));
            }
        }
    }
}
