//! Parquet, a row at a time.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use serde_json::Value as Json;

use super::number;
use crate::corpus::guard::guarded;
use crate::corpus::record::{Fields, Place, Record};
use crate::files::{LARGEST_FILE, open_within, unreadable};

pub fn records(path: &Path) -> Result<Vec<Record>> {
    let file = open_within(path, LARGEST_FILE)?;
    let hint = "write it again as Parquet, with Snappy, Zstandard, gzip, LZ4 or no compression";
    guarded(|| rows(file)).map_err(|cause| unreadable(path, cause, hint))
}

fn rows(file: File) -> Result<Vec<Record>> {
    let reader = SerializedFileReader::new(file)?;
    // pandas counts time in nanoseconds, which the row reader hands over as plain numbers.
    let columns = reader.metadata().file_metadata().schema().get_fields().iter();
    let in_nanoseconds: Vec<&str> = columns
        .filter(|column| {
            matches!(
                column.get_basic_info().logical_type(),
                Some(LogicalType::Timestamp { unit: TimeUnit::NANOS(_), .. })
            )
        })
        .map(|column| column.name())
        .collect();
    let record = |(number, row): (usize, parquet::errors::Result<Row>)| {
        let mut fields = fields(&row?);
        fields.retain(|name, _| !name.starts_with("__index_level_"));
        for (_, value) in fields.iter_mut().filter(|(name, _)| in_nanoseconds.contains(&name.as_str())) {
            *value = value.as_i64().map_or(Json::Null, |count| moment(count, 1));
        }
        Ok(Record::new(Place::Item(number), fields))
    };
    (1..).zip(reader.get_row_iter(None)?).map(record).collect()
}

fn fields(row: &Row) -> Fields {
    row.get_column_iter().map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(field: &Field) -> Json {
    match field {
        Field::Double(value) => number(*value),
        // By way of its digits, 0.1 stays 0.1.
        Field::Float(value) => value.to_string().parse().map_or(Json::Null, number),
        Field::Decimal(_) => field.to_string().parse().map_or(Json::Null, number),
        Field::TimestampMillis(count) => moment(*count, 1_000_000),
        Field::TimestampMicros(count) => moment(*count, 1000),
        // Older writers do not mark text as such. Other bytes, such as a picture, are no metadata.
        Field::Bytes(bytes) => bytes.as_utf8().map_or(Json::Null, Json::from),
        Field::Group(row) => fields(row).into(),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        other => other.to_json_value(),
    }
}

/// A column of dates is often stored as midnights.
fn moment(count: i64, nanoseconds_each: i128) -> Json {
    let moment = Timestamp::from_nanosecond(i128::from(count) * nanoseconds_each);
    moment.map_or(Json::Null, |moment| moment.to_string().trim_end_matches("T00:00:00Z").into())
}
