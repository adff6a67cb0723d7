//! Lists of any length, laid end to end in one array.

use std::ops::{Index, Range};

use super::{Array, Element};

#[derive(Clone)]
pub struct Lists<T> {
    /// List `i` is `items[starts[i]..starts[i + 1]]`.
    pub(super) starts: Array<u64>,
    pub(super) items: Array<T>,
}

/// Lists of UTF-8.
pub type Texts = Lists<u8>;

impl<T: Element> Lists<T> {
    /// With room for so many items in all.
    pub fn with_capacity(items: usize) -> Self {
        Self { starts: vec![0].into(), items: Vec::with_capacity(items).into() }
    }

    pub fn push(&mut self, list: impl AsRef<[T]>) {
        self.items.to_mut().extend_from_slice(list.as_ref());
        self.starts.to_mut().push(self.items.len() as u64);
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Where these lists lie among the items.
    pub fn span(&self, lists: Range<usize>) -> Range<usize> {
        self.starts[lists.start] as usize..self.starts[lists.end] as usize
    }
}

impl Texts {
    pub fn text(&self, at: usize) -> &str {
        self.part(at, 0..self[at].len())
    }

    /// Only these bytes are read. Where a forged file has no text, there is none.
    pub fn part(&self, at: usize, bytes: Range<usize>) -> &str {
        self[at].get(bytes).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }
}

impl<T: Element> Index<usize> for Lists<T> {
    type Output = [T];

    fn index(&self, at: usize) -> &[T] {
        &self.items[self.span(at..at + 1)]
    }
}

impl<T: Element> Default for Lists<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T: Element, List: AsRef<[T]>> FromIterator<List> for Lists<T> {
    fn from_iter<I: IntoIterator<Item = List>>(lists: I) -> Self {
        let mut all = Self::default();
        lists.into_iter().for_each(|list| all.push(list));
        all
    }
}
