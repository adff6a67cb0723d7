use gr::corpus::{judged_queries, read_queries};

use crate::cli::Project;

#[test]
fn queries_in_each_format() {
    let project = Project::new();
    let files = [
        ("a.txt", "rye, oats\rferry\r"),
        ("a.JSONL", "{\"_id\": 1, \"text\": \"rye, oats\"}\n{\"_id\": 2, \"text\": \"ferry\"}"),
        ("a.json", "[\n{\"query\": \"rye, oats\"},\n{\"query\": \"ferry\"}\n]"),
        ("a.csv", "Query ID;Question\n1;rye, oats\n2;ferry"),
    ];
    for (name, contents) in files {
        project.write(name, contents);
        let queries = read_queries(&project.path(name)).unwrap();
        let read: Vec<_> = queries.iter().map(|query| (&*query.id, &*query.text)).collect();
        assert_eq!(read, [("1", "rye, oats"), ("2", "ferry")], "{name}");
    }
}

#[test]
fn judgements_under_a_header_may_lie_in_any_column() {
    let project = Project::new();
    project.write("beir/queries.jsonl", r#"{"_id": "q", "text": "boats"}"#);
    project.write(
        "beir/qrels/test.tsv",
        "Spring report\n\nScore\tnote\tCorpus Id\tquery-id\n2\t\tferry\tq\n0\tno\ttax\tq\n",
    );
    project.write("pairs.csv", "sep=;\nnote;doc_id;query\n;ferry;boats\n");
    for (collection, grade) in [("beir", 2.0), ("pairs.csv", 1.0)] {
        let judged = judged_queries(&project.path(collection), "test", |id| id == "ferry").unwrap();
        let [(query, judgements)] = &judged[..] else { panic!("{judged:?}") };
        assert_eq!((&*query.text, judgements), ("boats", &[("ferry".into(), grade)].into()));
    }
}
