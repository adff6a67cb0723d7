//! Dates and numbers in a query, and the ranges that the words around them make.

use std::ops::Range;

use crate::{Bound, Interval, Random, Test, Value, Words};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Words such as "before March 2020" or "between 5 and 10", and the test that they stand for.
pub struct Found {
    pub at: Range<usize>,
    pub test: Test,
}

/// A number or a day; or a month or a year, by its first and last day.
struct Point {
    end: usize,
    first: Value,
    last: Value,
}

pub fn dates(words: &Words) -> Vec<Found> {
    find(words, date)
}

pub fn numbers(words: &Words) -> Vec<Found> {
    find(words, number)
}

/// One of the ways in which people write the day `YYYY-MM-DD`.
pub fn spell_date(day: &str, random: &mut Random) -> String {
    let [year, month, of_month] = day.split('-').flat_map(str::parse).collect::<Vec<usize>>()[..] else {
        return day.into();
    };
    match (MONTHS.get(month.wrapping_sub(1)), random.between(1..=4)) {
        (Some(month), 1 | 2) => format!("{month} {of_month}, {year}"),
        (Some(month), 3) => format!("{of_month} {month} {year}"),
        _ => day.into(),
    }
}

fn find(words: &Words, point: fn(&Words, usize) -> Option<Point>) -> Vec<Found> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < words.all().len() {
        let range = point(words, at).map(|first| {
            let between = words.before(at, "between").and_then(|_| words.after(first.end, "and"));
            let dashed = matches!(words.gap(first.end), "-" | "–").then_some(first.end);
            match between.or(words.after(first.end, "to, through, until")).or(dashed).and_then(|at| point(words, at)) {
                Some(second) => Found {
                    at: words.back_over(at, "between, from")..second.end,
                    test: interval(Bound::Included(first.first), Bound::Included(second.last)),
                },
                None => around(words, at, first),
            }
        });
        at = range.as_ref().map_or(at + 1, |range| range.at.end);
        found.extend(range);
    }
    found
}

/// The range that the words before a single point make of it.
fn around(words: &Words, at: usize, Point { end, first, last }: Point) -> Found {
    use Bound::{Excluded, Included, Unbounded};
    let from = "since, at least, no less than, no fewer than, not before, on or after";
    let up_to = "until, up to, at most, no more than, no later than, not after, on or before";
    let below = "before, prior to, earlier than, under, below, less than, fewer than";
    let above = "after, later than, over, above, more than, greater than";
    let sides = [
        (from, interval(Included(first.clone()), Unbounded)),
        (up_to, interval(Unbounded, Included(last.clone()))),
        (below, interval(Unbounded, Excluded(first.clone()))),
        (above, interval(Excluded(last.clone()), Unbounded)),
    ];
    let sided = sides.into_iter().find_map(|(cues, test)| Some(Found { at: words.before(at, cues)?..end, test }));
    sided.unwrap_or_else(|| Found {
        at: words.back_over(at, "on, in, from, during, of")..end,
        test: if first == last { Test::AnyOf(vec![first]) } else { interval(Included(first), Included(last)) },
    })
}

fn interval(low: Bound, high: Bound) -> Test {
    Test::Range(Interval { low, high })
}

fn number(words: &Words, at: usize) -> Option<Point> {
    let digits = Some(words.get(at)).filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    let sign = if words.gap(at).ends_with(" -") { -1.0 } else { 1.0 };
    let scales = [("thousand", 1e3), ("million", 1e6), ("billion", 1e9)];
    let (end, scale) =
        scales.iter().find_map(|&(word, by)| Some((words.after(at + 1, word)?, by))).unwrap_or((at + 1, 1.0));
    let number =
        Some(sign * scale * digits.replace(',', "").parse::<f64>().ok()?).filter(|number| number.is_finite())?;
    Some(Point { end, first: Value::Number(number), last: Value::Number(number) })
}

fn date(words: &Words, at: usize) -> Option<Point> {
    let within = |word: &str, range: Range<usize>| word.parse().ok().filter(|number| range.contains(number));
    let year = |at| within(words.get(at), 1000..3000);
    let day = |at| within(words.get(at).trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']), 1..32);
    let month = |at| {
        let word = Some(words.get(at)).filter(|word| word.len() >= 3)?;
        MONTHS.iter().position(|month| month.to_lowercase().starts_with(word)).map(|index| index + 1)
    };
    let dashed_month = |at| within(words.get(at), 1..13).filter(|_| words.gap(at) == "-");

    let forms = [
        (3, year(at), dashed_month(at + 1).map(Some), day(at + 2).map(Some)),
        (3, year(at + 2), month(at).map(Some), day(at + 1).map(Some)),
        (3, year(at + 2), month(at + 1).map(Some), day(at).map(Some)),
        (2, year(at + 1), month(at).map(Some), Some(None)),
        (1, year(at), Some(None), Some(None)),
    ];
    let (length, year, month, day) = forms.into_iter().find_map(|(length, y, m, d)| Some((length, y?, m?, d?)))?;
    let last_month = month.unwrap_or(12);
    let last_day = Some(day.unwrap_or(days_in(year, last_month))).filter(|&day| day <= days_in(year, last_month))?;
    let value = |month: usize, day: usize| Value::Date(format!("{year}-{month:02}-{day:02}"));
    Some(Point {
        end: at + length,
        first: value(month.unwrap_or(1), day.unwrap_or(1)),
        last: value(last_month, last_day),
    })
}

fn days_in(year: usize, month: usize) -> usize {
    match month {
        2 => 28 + usize::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(find: fn(&Words) -> Vec<Found>, query: &str, expected: &str) {
        let edge = |bound: &Bound| match bound {
            Bound::Unbounded => String::new(),
            Bound::Included(value) => format!("={value}"),
            Bound::Excluded(value) => value.to_string(),
        };
        let shown = |found: Found| match found.test {
            Test::Range(Interval { low, high }) => format!("{}..{}", edge(&low), edge(&high)),
            Test::AnyOf(values) | Test::NoneOf(values) => values[0].to_string(),
        };
        assert_eq!(find(&Words::new(query)).into_iter().map(shown).collect::<Vec<_>>().join(" "), expected, "{query}");
    }

    #[test]
    fn a_day_is_read_however_it_is_spelled() {
        for seed in 0..12 {
            check(dates, &spell_date("2023-10-07", &mut Random(seed)), "2023-10-07");
        }
        check(dates, "Sept. 3rd, 2021", "2021-09-03");
        check(dates, "you may 5 times", "");
    }

    #[test]
    fn months_and_years_are_ranges_of_days() {
        check(dates, "in February 2024", "=2024-02-01..=2024-02-29");
        check(dates, "after 2019 but before March 2021", "2019-12-31.. ..2021-03-01");
        check(dates, "between 2015 and 2017", "=2015-01-01..=2017-12-31");
    }

    #[test]
    fn words_set_the_edges_of_a_number_range() {
        check(numbers, "no more than 1,200.5", "..=1200.5");
        check(numbers, "over 2 million", "2000000..");
        check(numbers, "from -5 to 10, or 20-30", "=-5..=10 =20..=30");
        check(numbers, "1e999 nan", "");
    }
}
