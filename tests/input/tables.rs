use std::fs;

use serde_json::{Value, json};

use super::{CSV, check_refused, clean, from_windows, read, read_documents, saved};

#[track_caller]
fn check_same(name: &str, contents: impl AsRef<[u8]>) {
    assert_eq!(read(name, contents, "").unwrap(), clean());
}

/// The CSV with another delimiter, and each row changed.
fn rewritten(delimiter: u8, change: impl Fn(&mut Vec<&str>)) -> String {
    let mut out = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    for row in csv::ReaderBuilder::new().has_headers(false).from_reader(CSV.as_bytes()).records().flatten() {
        let mut cells = row.iter().collect();
        change(&mut cells);
        out.write_record(cells).unwrap();
    }
    String::from_utf8(out.into_inner().unwrap()).unwrap()
}

#[test]
fn the_clean_corpus_reads_as_it_is_written() {
    let metadata =
        json!({"desk": "food", "date": "2014-03-01", "price": 4.5, "code": "007", "tags": ["rye", "winter"]});
    let text = "Rye dough is sticky; bake it \"low\", and slowly.\n\nServe it with crème fraîche & dill.";
    assert_eq!(json!(clean()[0]), json!({"id": "bread", "title": "Rye bread", "text": text, "metadata": metadata}));
    assert_eq!(clean().len(), 3);
}

#[test]
fn json_in_each_shape() {
    let lines = fs::read_to_string(saved("corpus.jsonl")).unwrap();
    let rows: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let by_id = rows.iter().cloned().map(|mut row| {
        let id = row.as_object_mut().unwrap().remove("id").unwrap();
        (id.as_str().unwrap().to_string(), row)
    });
    for whole in [json!(rows), json!({"title": "Export", "documents": rows}), Value::from_iter(by_id)] {
        check_same("corpus.json", whole.to_string());
        from_windows(&format!("{whole:#}")).iter().for_each(|bytes| check_same("corpus.JSON", bytes));
    }
    check_same("corpus.json", &lines);
    check_same("corpus.jsonl", format!("{:#}", json!(rows)));
    check_same("corpus.jsonl", lines.replace("2015-01-31", "31 January 2015"));
    check_same("corpus.jsonl", lines.replace("\"id\"", "\"_id\"").replace("\"text\"", "\"Contents\""));
    check_same(
        "corpus.jsonl",
        lines.replace("\"desk\"", "\"metadata\": {\"no\": null, \"desk\"").replace("}\n", "}}\n"),
    );
    from_windows(&lines.replace('\n', "\n\n")).iter().for_each(|bytes| check_same("corpus.jsonl", bytes));
}

#[test]
fn csv_and_tsv_however_they_were_saved() {
    let semicolons = rewritten(b';', |_| {});
    let variants = [
        CSV.into(),
        CSV.replace('\n', "\r"),
        CSV.replace("id,title,text", "Document ID , TITLE , Body"),
        CSV.replace("\nferry", "\n\n,,,\n  \nferry") + ",,,,,,,\n",
        CSV.replace(",\"The ferry", ", \"The ferry").replace(",travel,", ", travel ,"),
        CSV.replace("\"[\"\"boats\"\"]\"", "['boats']"),
        format!("Title,Spring export,,,,,,\n# Made on 1 May; by hand\n\n{CSV}"),
        format!("sep=;\n{semicolons}"),
        semicolons
            .replace("4.5", "4,5")
            .replace("1200", "1.200,00")
            .replace("2014-03-01", "01.03.2014")
            .replace("2015-01-31", "31.01.2015"),
        rewritten(b'\t', |_| {}),
        rewritten(b'|', |cells| cells.reverse()),
        rewritten(b',', |cells| cells.push("")),
        rewritten(b',', |cells| cells.insert(0, if cells[0] == "id" { "" } else { "0" })),
    ];
    for variant in variants {
        assert_eq!(read("corpus.csv", &variant, "").unwrap(), clean(), "{variant}");
    }
    from_windows(&rewritten(b'\t', |_| {})).iter().for_each(|bytes| check_same("corpus.tsv", bytes));
}

#[test]
fn parquet_with_each_compression_and_type_of_date() {
    for name in ["snappy", "zstd", "gzip", "lz4"] {
        assert_eq!(read_documents(&saved(&format!("{name}.parquet"))).unwrap(), clean(), "{name}");
    }
}

#[test]
fn rows_with_no_ids_get_the_same_ones_in_each_format() {
    let lines = read("a.jsonl", "{\"text\": \"Rye, oats\"}\n{\"text\": \"Ferry\"}", "").unwrap();
    assert_eq!(lines[1].id, "line-2");
    assert_eq!(read("a.csv", "Text\n\"Rye, oats\"\n\nFerry", "").unwrap(), lines);
    assert_eq!(read("a.json", r#"[{"text": "Rye, oats"}, {"text": "Ferry"}]"#, "").unwrap(), lines);
}

#[test]
fn a_quotation_mark_in_unquoted_tsv_is_text() {
    let documents = read("a.tsv", "id\ttext\na\t\"Low\" means 150 degrees\nb\t\"Never closed\nc\tLast", "").unwrap();
    let texts: Vec<&str> = documents.iter().map(|document| &*document.text).collect();
    assert_eq!(texts, ["\"Low\" means 150 degrees", "\"Never closed", "Last"]);
}

#[test]
fn a_broken_table_is_refused_at_its_line() {
    let check = |name, contents: &str, words| check_refused(read(name, contents, ""), words);
    check("a.csv", "id,text\n\na,one, two\n", &["line 3 has 3 cells, and the header has 2", "quotation marks"]);
    check("a.csv", "id,text,desk\na,one\ntwo,food\n", &["line 2 has 2 cells"]);
    check("a.csv", "id,text\na,\"one\nb,two\n", &["in line 2, a cell opens with a quotation mark"]);
    check("a.csv", "id,text,Text\na,one,two\n", &["\"Text\" twice"]);
    check("a.csv", "key,article\na,one\n", &["no row names", "key,article", "--text-column"]);
    check("a.csv", "id,text\na,\"one\nmore\"\na,two\n", &["line 2 and line 4 both have the id \"a\""]);
    check("a.csv", "id,text\n", &["no document"]);
    check("a.json", "[{\"text\": \"one\"},\n]", &["not JSON", "line 2"]);
    check("a.json", "[\"one\"]", &["record 1 is not a JSON object"]);
    check("a.xlsx", "PK", &["save the sheet as CSV"]);
    check("a.parquet", "id,text\na,one\n", &["a.parquet", "write it again"]);
}
