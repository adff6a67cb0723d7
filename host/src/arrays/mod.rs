//! How is a large array kept, so that opening it reads nothing?

mod file;
mod lists;

use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::Mmap;
use safetensors::Dtype;

pub use file::{ArrayFile, Contents, map};
pub use lists::{Lists, Texts};

/// A slice that was built in memory, or that lies in a mapped file and outlasts its deletion.
#[derive(Clone)]
pub struct Array<T>(Held<T>);

#[derive(Clone)]
enum Held<T> {
    Built(Vec<T>),
    Mapped(Arc<Mmap>, Range<usize>),
}

pub trait Element: Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($element:ty: $dtype:ident),*) => {$(
        impl Element for $element {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}
elements!(u8: U8, u16: U16, u32: U32, u64: U64, f32: F32);

impl<T: Element> Array<T> {
    /// A mapped array is copied first.
    pub fn to_mut(&mut self) -> &mut Vec<T> {
        if let Held::Mapped(..) = self.0 {
            *self = self.to_vec().into();
        }
        let Held::Built(items) = &mut self.0 else { unreachable!("it was just copied") };
        items
    }

    /// Starts to read these items from disk, and no others. Merely touching them would read all that lies near.
    pub fn prefetch(&self, items: Range<usize>) {
        #[cfg(unix)]
        if let Held::Mapped(file, bytes) = &self.0 {
            let (start, length) = (bytes.start + items.start * size_of::<T>(), items.len() * size_of::<T>());
            // It is only a hint.
            let _ = file.advise_range(memmap2::Advice::WillNeed, start, length);
        }
        #[cfg(not(unix))]
        let _ = items;
    }
}

impl<T: Element> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Held::Built(items) => items,
            Held::Mapped(file, bytes) => bytemuck::cast_slice(&file[bytes.clone()]),
        }
    }
}

impl<T> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        Self(Held::Built(items))
    }
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// The first number of `range` that is not `before`, where all those that are come first.
pub fn partition_point(Range { mut start, mut end }: Range<usize>, before: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if before(middle) { (middle + 1, end) } else { (start, middle) };
    }
    start
}
