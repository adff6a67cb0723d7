//! Finds the numbers, lists and truth values among the cells of a CSV or TSV file.

use std::path::Path;

use anyhow::Result;
use serde_json::Value as Json;

use super::number;
use crate::corpus::DecimalMark;
use crate::corpus::record::{Place, Record, is_among};
use crate::files::unreadable;

/// What stands for no value in a column of numbers.
const NO_NUMBER: &[&str] = &["-", "n/a", "na", "nan", "null", "none", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"];

/// A column holds numbers only if all of its cells do, so one code such as 007 keeps them all text.
pub fn give_types(
    path: &Path,
    records: &mut [Record],
    is_open: impl Fn(&str) -> bool,
    mark: Option<DecimalMark>,
) -> Result<()> {
    let names: Vec<String> = records.iter().take(1).flat_map(|record| record.fields.keys().cloned()).collect();
    for name in names.iter().filter(|name| is_open(name)) {
        let cells = records.iter_mut().filter_map(|record| Some((&record.place, record.fields.get_mut(name)?)));
        let cells: Vec<(&Place, &mut Json)> = cells.filter(|(_, cell)| cell.is_string()).collect();
        let read = |with: DecimalMark| -> Option<Vec<Json>> {
            let value = |cell: &str| if is_among(cell, NO_NUMBER) { Some(Json::Null) } else { read_number(cell, with) };
            let values: Vec<Json> = cells.iter().map(|(_, cell)| value(cell.as_str()?)).collect::<Option<_>>()?;
            (mark.is_none_or(|mark| mark == with) && values.iter().any(Json::is_number)).then_some(values)
        };
        let values = match (read(DecimalMark::Point), read(DecimalMark::Comma)) {
            (Some(point), Some(comma)) => match (0..cells.len()).find(|&at| point[at] != comma[at]) {
                None => point,
                Some(at) => {
                    let (place, cell) = &cells[at];
                    let cause = format!("in {place}, the {name:?} {cell} could be {} or {}", point[at], comma[at]);
                    let hint = format!(
                        "add --decimal point or --decimal comma, or keep it as text with --verbatim-field {name:?}"
                    );
                    return Err(unreadable(path, cause, hint));
                }
            },
            (Some(values), None) | (None, Some(values)) => values,
            (None, None) => cells.iter().map(|(_, cell)| structured(cell.as_str().unwrap_or_default())).collect(),
        };
        cells.into_iter().zip(values).for_each(|((_, cell), value)| *cell = value);
    }
    Ok(())
}

/// A number with this decimal mark, and with the other mark or a no-break space between thousands.
fn read_number(cell: &str, mark: DecimalMark) -> Option<Json> {
    let (decimal, thousands) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (sign, cell) = cell.strip_prefix(['-', '−']).map_or(("", cell), |unsigned| ("-", unsigned));
    let (digits, exponent) = cell.split_at(cell.find(['e', 'E']).unwrap_or(cell.len()));
    let (whole, fraction) =
        digits.split_once(decimal).map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split([thousands, '\u{a0}', '\u{202f}']).collect();
    let is_digits = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = groups.len() == 1 || groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    // 007 and 12E3.
    let is_code = whole.starts_with('0') && whole != "0"
        || fraction.is_none() && exponent.starts_with(['e', 'E']) && !exponent.contains(['+', '-']);
    if is_code || !is_grouped || !groups.iter().chain(&fraction).all(is_digits) {
        return None;
    }
    let whole = format!("{sign}{}", groups.concat());
    match fraction {
        None if exponent.is_empty() => whole.parse::<i64>().ok().map(Json::from),
        _ => format!("{whole}.{}{exponent}", fraction.unwrap_or("0"))
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
            .map(number),
    }
}

/// The list, object or truth value that a cell spells, or else its text.
fn structured(cell: &str) -> Json {
    let parsed = match cell {
        _ if is_among(cell, &["true", "false"]) => Some(cell.to_lowercase().into()),
        // Python writes lists with single quotation marks, as YAML may.
        _ if cell.starts_with("['") || cell.starts_with("{'") => serde_saphyr::from_str(cell).ok(),
        _ if cell.starts_with(['[', '{']) => serde_json::from_str(cell).ok(),
        _ => None,
    };
    parsed.unwrap_or_else(|| cell.into())
}
