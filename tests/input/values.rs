//! Numbers, dates and lists.

use serde_json::{Value, json};

use super::{check_refused, read};

/// The metadata that a column of these cells gives.
fn column(cells: &[&str], settings: &str) -> anyhow::Result<Value> {
    let rows: String = cells.iter().map(|cell| format!("words\t{cell}\n")).collect();
    let documents = read("a.tsv", format!("text\tfield\n{rows}"), settings)?;
    Ok(documents.iter().map(|document| json!(document.metadata.get("field"))).collect())
}

#[track_caller]
fn check(cells: &[&str], settings: &str, expected: Value) {
    assert_eq!(column(cells, settings).unwrap(), expected);
}

#[test]
fn a_column_settles_its_decimal_mark() {
    check(&["1,234", "2.5", "−3", "n/a", "", "1.5e3"], "", json!([1234, 2.5, -3, null, null, 1500]));
    check(&["1.234", "2,5", "1\u{a0}000,25"], "", json!([1234, 2.5, 1000.25]));
    check(&["1.234", "0.125"], "", json!([1.234, 0.125]));
    check_refused(column(&["7", "1.234"], ""), &["line 3", "\"field\"", "1.234 or 1234", "--decimal"]);
    check(&["1.234"], "decimal = 'comma'", json!([1234]));
    check(&["1.234"], "decimal = 'point'", json!([1.234]));
}

#[test]
fn codes_stay_text() {
    for code in ["007", "12E3", "+4420", "555 123", "1.2.24", "10-11-12", "123456789012345678901", "[draft]"] {
        check(&[code, "12"], "", json!([code, "12"]));
    }
    check(&["NA", "-"], "", json!(["NA", "-"]));
    check(&["1.10", "01/02/2024"], "verbatim = ['Field']", json!(["1.10", "01/02/2024"]));
}

#[test]
fn dates_of_any_spelling_become_iso() {
    let spellings =
        ["2024/3/9", "9 March 2024", "9 mar 2024", "March 9, 2024", "09-Mar-2024", "Sat, 9 Mar 2024", "2024年3月9日"];
    check(&spellings, "", Value::from(vec!["2024-03-09"; 7]));
    check(&["3/31/2024 2:05 PM", "3/9/2024 14:05"], "", json!(["2024-03-31T14:05:00", "2024-03-09T14:05:00"]));
    check(&["2024-03-09 14:05+01:00", "unknown"], "", json!(["2024-03-09 14:05+01:00", "unknown"]));
    check(&["9 March 2024", "Rye", "Oats"], "", json!(["9 March 2024", "Rye", "Oats"]));
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    check(&["01/02/2024", "31/01/2024"], "", json!(["2024-02-01", "2024-01-31"]));
    check(&["01/02/2024", "01/31/2024"], "", json!(["2024-01-02", "2024-01-31"]));
    check_refused(column(&["01/01/2024", "01/02/2024"], ""), &["line 3", "\"01/02/2024\"", "--dates day-first"]);
    check_refused(column(&["31/01/2024", "01/31/2024"], ""), &["line 3", "no date with the day first"]);
    check(&["2019-01-03", "1/4/19", "2019-01-05"], "", json!(["2019-01-03", "1/4/19", "2019-01-05"]));
    check_refused(column(&["31/01/24"], ""), &["two digits"]);
    check(&["01/02/2024", "1/2/24"], "dates = 'month-first'", json!(["2024-01-02", "2024-01-02"]));
    check(&["01/02/2024"], "ignore = ['field']", json!([null]));
}

#[test]
fn lists_and_truth_values() {
    check(&["[1, 2]", "['a', \"b's\"]", "TRUE", "a; b"], "", json!([[1, 2], ["a", "b's"], "true", "a; b"]));
    check(&["a; b", "1,2", "c"], "lists = ['field']", json!([["a", "b"], ["1", "2"], ["c"]]));
}
