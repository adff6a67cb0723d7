//! Atomic identifiers' rows as a search reads them: mapped, and never all at once unless it is exact.

mod codes;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use multiversion::multiversion;
use rayon::prelude::*;

use self::codes::Codes;
use super::{Atomic, SealedFile};
use crate::arrays::{Array, ArrayFile};
use crate::nn::{Parameter, math, save_parameters};

pub const ROWS: &str = "rows.safetensors";
/// What is worked out from the rows.
pub const CODES: &str = "codes.safetensors";

pub struct Table {
    codes: Codes,
    rows: Array<f32>,
    rows_path: PathBuf,
    /// What brings each row to length 1.
    factors: Array<f32>,
    /// A search reads few of the rows, so each has a CRC-32 of its own, checked when it is first read.
    checksums: Array<u32>,
    checked: Vec<AtomicBool>,
}

impl Table {
    /// Writes [`ROWS`] and [`CODES`].
    pub(super) fn save(rows: &Parameter, folder: &Path) -> Result<()> {
        save_parameters([rows], &folder.join(ROWS))?;
        let width = rows.value.dim(1)?;
        let rows = ArrayFile::open(&folder.join(ROWS))?.array::<f32>(Atomic::ROWS)?;
        let factor = |row: &[f32]| finite(math::dot(row, row).sqrt().recip());
        let (factors, checksums): (Vec<f32>, Vec<u32>) =
            rows.par_chunks(width).map(|row| (factor(row), checksum(row))).unzip();
        let direction = |unit: usize| rows[unit * width..][..width].iter().map(|x| finite(x * factors[unit])).collect();
        let codes = Codes::new(factors.len(), width, direction);
        codes.contents().array("factors", &factors).array("checksums", &checksums).save(&folder.join(CODES))
    }

    pub(super) fn open(rows: &SealedFile, codes: &SealedFile, units: usize, width: usize) -> Result<Self> {
        let (rows_file, file) =
            (ArrayFile::of(&rows.path, rows.unchecked()?)?, ArrayFile::of(&codes.path, codes.bytes()?)?);
        let table = Self {
            codes: Codes::open(&file, units, width)?,
            rows: rows_file.array(Atomic::ROWS)?,
            rows_path: rows.path.clone(),
            factors: file.array("factors")?,
            checksums: file.array("checksums")?,
            checked: (0..units).map(|_| AtomicBool::new(false)).collect(),
        };
        file.check(table.factors.len() == units && table.checksums.len() == units)?;
        rows_file.check(table.rows.len() == units * width)?;
        Ok(table)
    }

    /// The exact logit of each of `units`, for the vector of an [`super::Encoding`].
    pub fn logits(&self, vector: &[f32], units: &[usize]) -> Result<Vec<f32>> {
        let place = |unit: usize| unit * vector.len()..(unit + 1) * vector.len();
        if units.len() < self.checked.len() {
            let unread = units.iter().filter(|&&unit| !self.checked[unit].load(Relaxed));
            unread.for_each(|&unit| self.rows.prefetch(place(unit)));
        }
        let logit = |&unit: &usize| {
            let row = &self.rows[place(unit)];
            if !self.checked[unit].load(Relaxed) {
                if checksum(row) != self.checksums[unit] {
                    return Err(SealedFile::changed(&self.rows_path));
                }
                self.checked[unit].store(true, Relaxed);
            }
            Ok(finite(dot(row, vector) * self.factors[unit]))
        };
        units.par_iter().with_min_len(128).map(logit).collect()
    }

    /// Every unit's logit, roughly. It reads an eighth of the bytes that exact ones need.
    pub fn rough_logits(&self, vector: &[f32]) -> Vec<f32> {
        self.codes.products(vector)
    }
}

/// A broken model's hits are still real and in order.
pub(super) fn finite(x: f32) -> f32 {
    if x.is_finite() { x } else { 0.0 }
}

fn checksum(row: &[f32]) -> u32 {
    crc32fast::hash(bytemuck::cast_slice(row))
}

#[multiversion(targets = "simd")]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    math::dot(a, b)
}
