//! Writes dates of any usual spelling as ISO 8601, which filters and plugins read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;

use super::entry::Entry;
use super::notices::Notices;
use super::record::Place;
use super::{DateOrder, Input, Scalar, Value};
use crate::files::unreadable;

/// Spellings with one meaning.
const PLAIN: &[&str] = &[
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%Y年%m月%d日",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%b. %d, %Y",
    "%B %d %Y",
    "%b %d %Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
    "%a, %d %b %Y",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"];
const TIMES: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S %z", "%H:%M:%S GMT"];

/// What a value means when the day comes first, and when the month does.
struct Readings {
    day_first: Option<String>,
    month_first: Option<String>,
    /// With two digits for the year, even the year's place is a guess.
    short_year: bool,
}

/// Respells the fields in which at least half of the values are dates. ISO dates stay as they are.
pub fn respell(path: &Path, entries: &mut [Entry], input: &Input, notices: &mut Notices) -> Result<()> {
    let mut fields: BTreeMap<&str, Vec<(&Place, &mut Scalar)>> = BTreeMap::new();
    for Entry { place, metadata, .. } in entries {
        for (field, value) in metadata.iter_mut().filter(|(field, _)| !input.leaves_alone(field)) {
            let scalars = match value {
                Value::One(scalar) => std::slice::from_mut(scalar),
                Value::List(scalars) => scalars,
            };
            fields.entry(field).or_default().extend(scalars.iter_mut().map(|scalar| (&*place, scalar)));
        }
    }
    for (field, mut values) in fields {
        let count = values.len();
        values.retain(|(_, scalar)| scalar.date().is_none());
        let already_iso = count - values.len();
        let dates: Vec<_> =
            values.into_iter().filter_map(|(place, scalar)| Some((Readings::of(scalar)?, place, scalar))).collect();
        if 2 * (already_iso + dates.len()) < count {
            continue;
        }
        // A date that can be read only one way, such as 31/01/2024, settles its field.
        let order = input.dates.or_else(|| dates.iter().find_map(|(readings, ..)| readings.only_order()));
        for (Readings { day_first, month_first, short_year }, place, scalar) in dates {
            let refuse = |fault: &str, fix: &str| {
                let cause = format!("in {place}, the {field:?} {:?} {fault}", scalar.to_string());
                unreadable(path, cause, format!("{fix}, or keep it as text with --verbatim-field {field:?}"))
            };
            let (choose, rewrite) = ("add --dates day-first or --dates month-first", "write it as YYYY-MM-DD");
            let date = match order {
                _ if short_year && input.dates.is_none() => Err(refuse("has only two digits for its year", choose)),
                Some(DateOrder::DayFirst) => day_first.ok_or_else(|| refuse("is no date with the day first", rewrite)),
                Some(DateOrder::MonthFirst) => {
                    month_first.ok_or_else(|| refuse("is no date with the month first", rewrite))
                }
                None => day_first
                    .filter(|date| Some(date) == month_first.as_ref())
                    .ok_or_else(|| refuse("could have the day or the month first", choose)),
            };
            match date {
                // A few strays among ISO dates are no reason to refuse a corpus.
                Err(_) if 2 * already_iso > count => {
                    let reason = format!("Unclear dates in {field:?}, kept as text ({choose})");
                    notices.add(reason, format!("{place}: {:?}", scalar.to_string()));
                }
                date => *scalar = Scalar::Text(date?),
            }
        }
    }
    Ok(())
}

impl Readings {
    fn of(scalar: &Scalar) -> Option<Self> {
        let Scalar::Text(text) = scalar else { return None };
        // Most values are no dates, and trying each spelling on them all would be slow.
        if !(6..=48).contains(&text.len()) || text.bytes().filter(u8::is_ascii_digit).count() < 3 {
            return None;
        }
        let read = |day_first: &[&str], month_first: &[&str], short_year| {
            let (day_first, month_first) = (iso(text.trim(), day_first), iso(text.trim(), month_first));
            (day_first.is_some() || month_first.is_some()).then_some(Self { day_first, month_first, short_year })
        };
        read(PLAIN, PLAIN, false)
            .or_else(|| read(DAY_FIRST, MONTH_FIRST, false))
            // 1.2.24 and 10-11-12 are more often a version and a code.
            .or_else(|| read(&["%d/%m/%y", "%d-%b-%y"], &["%m/%d/%y", "%d-%b-%y"], true))
    }

    fn only_order(&self) -> Option<DateOrder> {
        match (&self.day_first, &self.month_first) {
            (Some(_), None) => Some(DateOrder::DayFirst),
            (None, Some(_)) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}

/// The date that `text` spells in one of `spellings`, with the time that follows it, if one does.
fn iso(text: &str, spellings: &[&str]) -> Option<String> {
    spellings.iter().find_map(|spelling| {
        let (parts, end) = BrokenDownTime::parse_prefix(spelling, text).ok()?;
        let date = parts.to_date().ok().filter(|date| (1000..2200).contains(&date.year()))?;
        if end == text.len() {
            return Some(date.to_string());
        }
        let time = text.get(end..)?.strip_prefix([' ', ',', 'T'])?.trim_start();
        let time = TIMES.iter().find_map(|spelling| Time::strptime(spelling, time).ok())?;
        Some(date.to_datetime(time).to_string())
    })
}
