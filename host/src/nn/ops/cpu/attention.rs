//! Attention for one sequence at a time, a block of query rows at a time, in f32.

use multiversion::multiversion;

use super::math::{add_scaled, dot, softmax};
use crate::nn::ops::Heads;

/// Rows and columns of the tile that a product keeps in registers. Matrices are padded to it.
const TILE: (usize, usize) = (8, 32);
/// Query rows whose scores are held at once.
const BLOCK: usize = 32;

/// One sequence's queries, and the keys and values that it attends to.
pub struct Inputs<'a> {
    pub heads: Heads,
    /// The sequence's rows of queries, keys and values.
    pub qkv: &'a [f32],
    /// Key row `r` starts at `r * stride`, with its values after its keys.
    pub source: &'a [f32],
    pub stride: usize,
    pub key_rows: &'a [u32],
}

impl Inputs<'_> {
    fn row_width(&self) -> usize {
        self.heads.query_width() + 2 * self.heads.key_width()
    }

    fn tokens(&self) -> usize {
        self.qkv.len() / self.row_width()
    }

    /// How many keys a token sees.
    fn visible(&self, token: usize) -> usize {
        self.key_rows.len() - if self.heads.causal { self.tokens() - 1 - token } else { 0 }
    }

    /// One head of every key row. Value heads are numbered after the key heads.
    #[inline(always)]
    fn head(&self, head: usize) -> impl ExactSizeIterator<Item = &[f32]> {
        let width = self.heads.width;
        self.key_rows.iter().map(move |&row| &self.source[row as usize * self.stride + head * width..][..width])
    }

    /// The blocks of (token, query head) that share key head `key_head`.
    fn blocks(&self, key_head: usize) -> Vec<Vec<(usize, usize)>> {
        let group = self.heads.queries / self.heads.keys;
        let rows = self.tokens() * group;
        let row = |row: usize| (row / group, key_head * group + row % group);
        (0..rows).step_by(BLOCK).map(|start| (start..rows.min(start + BLOCK)).map(row).collect()).collect()
    }

    /// Where a token's head starts, in a matrix with rows of `width`.
    #[inline(always)]
    fn at(&self, (token, head): (usize, usize), width: usize) -> std::ops::Range<usize> {
        let start = token * width + head * self.heads.width;
        start..start + self.heads.width
    }
}

/// A matrix padded with zeros to whole tiles.
#[derive(Default)]
struct Matrix {
    data: Vec<f32>,
    stride: usize,
}

impl Matrix {
    #[inline(always)]
    fn zero(&mut self, rows: usize, columns: usize) {
        self.stride = columns.next_multiple_of(TILE.1);
        self.data.clear();
        self.data.resize(rows.next_multiple_of(TILE.0) * self.stride, 0.0);
    }

    #[inline(always)]
    fn rows(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.data.chunks_exact_mut(self.stride)
    }

    #[inline(always)]
    fn load<'a>(&mut self, rows: impl ExactSizeIterator<Item = &'a [f32]>, width: usize, factor: f32) {
        self.zero(rows.len(), width);
        for (into, row) in self.rows().zip(rows) {
            add_scaled(into, factor, row);
        }
    }

    #[inline(always)]
    fn load_transposed<'a>(&mut self, rows: impl ExactSizeIterator<Item = &'a [f32]>, width: usize) {
        self.zero(width, rows.len());
        for (column, row) in rows.enumerate() {
            self.data[column..].iter_mut().step_by(self.stride).zip(row).for_each(|(into, x)| *into = *x);
        }
    }

    /// Adds `a · b`, or `aᵀ · b`, over `depth` terms, to the first `rows` rows.
    #[inline(always)]
    fn add_product(&mut self, rows: usize, a: &Self, transposed: bool, b: &Self, depth: usize) {
        let (row_step, depth_step) = if transposed { (1, a.stride) } else { (a.stride, 1) };
        let rows = rows.next_multiple_of(TILE.0);
        assert!((rows - 1) * row_step + (depth - 1) * depth_step < a.data.len());
        assert!(depth * b.stride <= b.data.len() && self.stride <= b.stride && rows * self.stride <= self.data.len());
        for row in (0..rows).step_by(TILE.0) {
            for column in (0..self.stride).step_by(TILE.1) {
                // SAFETY: the assertions above keep every tile inside its matrix.
                unsafe {
                    let out = self.data.as_mut_ptr().add(row * self.stride + column);
                    let (a, b_tile) = (a.data.as_ptr().add(row * row_step), b.data.as_ptr().add(column));
                    add_tile(out, self.stride, (a, row_step, depth_step), (b_tile, b.stride), depth);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn add_tile(out: *mut f32, stride: usize, a: (*const f32, usize, usize), b: (*const f32, usize), depth: usize) {
    type Row = [f32; TILE.1];
    // SAFETY: the caller's.
    unsafe {
        let mut tile: [Row; TILE.0] = std::array::from_fn(|row| *out.add(row * stride).cast::<Row>());
        for term in 0..depth {
            let b = *b.0.add(term * b.1).cast::<Row>();
            // Spelled out, because the compiler keeps the tile in registers only if this is unrolled.
            macro_rules! rows {
                ($($row:literal)*) => {$(
                    let factor = *a.0.add($row * a.1 + term * a.2);
                    for column in 0..TILE.1 {
                        tile[$row][column] = b[column].mul_add(factor, tile[$row][column]);
                    }
                )*};
            }
            rows!(0 1 2 3 4 5 6 7);
        }
        for (row, sums) in tile.into_iter().enumerate() {
            *out.add(row * stride).cast::<Row>() = sums;
        }
    }
}

/// What both passes compute for a block: its scaled queries and their shares of attention.
#[derive(Default)]
struct Scores {
    keys_transposed: Matrix,
    queries: Matrix,
    shares: Matrix,
}

impl Scores {
    /// Returns how many keys the block's last token sees.
    #[inline(always)]
    fn compute(&mut self, inputs: &Inputs, block: &[(usize, usize)]) -> usize {
        let (heads, seen) = (inputs.heads, inputs.visible(block[block.len() - 1].0));
        let queries = block.iter().map(|&query| &inputs.qkv[inputs.at(query, inputs.row_width())]);
        self.queries.load(queries, heads.width, heads.scale());
        self.shares.zero(block.len(), seen);
        self.shares.add_product(block.len(), &self.queries, false, &self.keys_transposed, heads.width);
        for (row, &(token, _)) in self.shares.rows().zip(block) {
            row[inputs.visible(token)..].fill(f32::NEG_INFINITY);
            softmax(row);
        }
        seen
    }
}

/// Writes the sequence's rows of the output, which start as zeros.
#[multiversion(targets = "simd")]
pub fn forward(out: &mut [f32], inputs: &Inputs) {
    let heads = inputs.heads;
    if inputs.tokens() == 1 {
        return forward_one_token(out, inputs);
    }
    let (mut scores, mut values, mut mixed) = (Scores::default(), Matrix::default(), Matrix::default());
    for key_head in 0..heads.keys {
        scores.keys_transposed.load_transposed(inputs.head(key_head), heads.width);
        values.load(inputs.head(heads.keys + key_head), heads.width, 1.0);
        for block in inputs.blocks(key_head) {
            let seen = scores.compute(inputs, &block);
            mixed.zero(block.len(), heads.width);
            mixed.add_product(block.len(), &scores.shares, false, &values, seen);
            for (row, &query) in mixed.rows().zip(&block) {
                add_scaled(&mut out[inputs.at(query, heads.query_width())], 1.0, row);
            }
        }
    }
}

/// A decoding step reads each key once, so copying them into tiles would cost more than it saves.
#[inline(always)]
fn forward_one_token(out: &mut [f32], inputs: &Inputs) {
    let heads = inputs.heads;
    let mut shares = Vec::with_capacity(inputs.key_rows.len());
    for (head, (out, query)) in out.chunks_mut(heads.width).zip(inputs.qkv.chunks(heads.width)).enumerate() {
        let key_head = head / (heads.queries / heads.keys);
        shares.clear();
        for key in inputs.head(key_head) {
            shares.push(heads.scale() * dot(query, key));
        }
        softmax(&mut shares);
        for (&share, value) in shares.iter().zip(inputs.head(heads.keys + key_head)) {
            add_scaled(out, share, value);
        }
    }
}

/// Adds to `d_qkv`, the rows of the sequence's family, which start at row `first_row` of the batch.
#[multiversion(targets = "simd")]
pub fn backward(d_qkv: &mut [f32], first_row: usize, inputs: &Inputs, dy: &[f32]) {
    let (heads, row_width, keys) = (inputs.heads, inputs.row_width(), inputs.key_rows.len());
    let own_start = inputs.key_rows[keys - inputs.tokens()] as usize - first_row;
    let mut scores = Scores::default();
    let [mut key_matrix, mut values_transposed, mut d_keys, mut d_values, mut d_mixed, mut d_scores, mut d_queries] =
        std::array::from_fn(|_| Matrix::default());
    for key_head in 0..heads.keys {
        scores.keys_transposed.load_transposed(inputs.head(key_head), heads.width);
        key_matrix.load(inputs.head(key_head), heads.width, 1.0);
        values_transposed.load_transposed(inputs.head(heads.keys + key_head), heads.width);
        d_keys.zero(keys, heads.width);
        d_values.zero(keys, heads.width);
        for block in inputs.blocks(key_head) {
            let (seen, rows) = (scores.compute(inputs, &block), block.len());
            d_mixed.load(block.iter().map(|&query| &dy[inputs.at(query, heads.query_width())]), heads.width, 1.0);
            d_values.add_product(seen, &scores.shares, true, &d_mixed, rows);

            d_scores.zero(rows, seen);
            d_scores.add_product(rows, &d_mixed, false, &values_transposed, heads.width);
            for (d_scores, shares) in d_scores.rows().zip(scores.shares.rows()).take(rows) {
                let expected = dot(d_scores, shares);
                d_scores.iter_mut().zip(shares).for_each(|(d_score, share)| *d_score = *share * (*d_score - expected));
            }

            d_keys.add_product(seen, &d_scores, true, &scores.queries, rows);
            d_queries.zero(rows, heads.width);
            d_queries.add_product(rows, &d_scores, false, &key_matrix, seen);
            for (row, &(token, head)) in d_queries.rows().zip(&block) {
                add_scaled(&mut d_qkv[inputs.at((own_start + token, head), row_width)], heads.scale(), row);
            }
        }
        for (&row, (d_key, d_value)) in inputs.key_rows.iter().zip(d_keys.rows().zip(d_values.rows())) {
            let (row, head) = (row as usize - first_row, heads.queries + key_head);
            add_scaled(&mut d_qkv[inputs.at((row, head), row_width)], 1.0, d_key);
            add_scaled(&mut d_qkv[inputs.at((row, head + heads.keys), row_width)], 1.0, d_value);
        }
    }
}
