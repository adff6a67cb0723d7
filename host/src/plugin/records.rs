//! Turns the host's records into a plugin's, and checks the plugin's on the way back.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::bindings::types;
use super::sandbox::safe_to_show;
use crate::corpus::{Corpus, EXACT, Metadata, Scalar, StoredDocument, sentences};

pub fn document(document: StoredDocument, seed: u64) -> types::Document {
    let (title, text) = (document.title().into(), document.text().into());
    types::Document { title, text, metadata: fields(&document.metadata()), seed }
}

pub fn unit(corpus: &Corpus, index: usize, seed: u64) -> types::Unit {
    let (document, text) = (corpus.document_of(index), corpus.text(index));
    let span = |bytes: Range<usize>| types::Span { start: bytes.start as u32, end: bytes.end as u32 };
    types::Unit {
        index: index as u32,
        document: document.number as u32,
        title: document.title().into(),
        text: text.into(),
        sentences: sentences(text).into_iter().map(span).collect(),
        metadata: fields(&document.metadata()),
        seed,
    }
}

fn fields(metadata: &Metadata) -> Vec<types::Field> {
    let field =
        |name: &String, held: &[Scalar]| types::Field { name: name.clone(), values: held.iter().map(value).collect() };
    metadata.iter().map(|(name, held)| field(name, held.scalars())).collect()
}

pub fn value(scalar: &Scalar) -> types::Value {
    match (scalar.date(), scalar.exact_number()) {
        (Some(day), _) => types::Value::Date(day.to_string()),
        (_, Some(number)) => types::Value::Number(number),
        _ => types::Value::Text(scalar.to_string()),
    }
}

pub fn scalar(value: types::Value) -> Result<Scalar> {
    Ok(match value {
        types::Value::Text(text) => Scalar::Text(text),
        types::Value::Number(number) if number.fract() == 0.0 && number.abs() < EXACT => {
            Scalar::Number((number as i64).into())
        }
        types::Value::Number(number) => Scalar::Number(
            serde_json::Number::from_f64(number).with_context(|| format!("it gave the number {number}"))?,
        ),
        types::Value::Date(day) => {
            let day = Scalar::Text(day);
            ensure!(day.date().is_some(), "it gave the date \"{}\", not YYYY-MM-DD", safe_to_show(&day.to_string()));
            day
        }
    })
}

pub fn scalars(values: Vec<types::Value>) -> Result<Vec<Scalar>> {
    values.into_iter().map(scalar).collect()
}

/// Units that the corpus has, each once.
pub fn units(corpus: &Corpus, indices: Vec<u32>) -> Result<Vec<usize>> {
    let (count, mut seen) = (corpus.unit_count(), std::collections::HashSet::new());
    let real = |index: u32| {
        ensure!((index as usize) < count, "it named unit {index}, and the corpus has only {count}");
        Ok(index as usize)
    };
    indices.into_iter().filter(|&index| seen.insert(index)).map(real).collect()
}

/// The name of a new field or of a kind of query.
pub fn label(text: String) -> Result<String> {
    let plain = (1..=200).contains(&text.len()) && safe_to_show(&text) == text;
    ensure!(plain, "it gave the name \"{}\", which is empty, too long or unprintable", safe_to_show(&text));
    Ok(text)
}
