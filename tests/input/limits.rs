use std::fs::File;

use gr::corpus::read_queries;

use super::{check_plan, check_refused, read, read_documents};
use crate::cli::Project;

/// A file of zeros that takes no room on the disk.
fn sparse(project: &Project, name: &str, megabytes: u64) {
    project.write(name, "");
    File::options().write(true).open(project.path(name)).unwrap().set_len(megabytes * 1_000_000).unwrap();
}

#[test]
fn a_file_or_a_line_past_its_limit_is_refused_unread() {
    let project = Project::new();
    for name in ["huge.jsonl", "huge.json", "huge.csv", "huge.parquet"] {
        sparse(&project, name, 4001);
        check_refused(read_documents(&project.path(name)), &["it is larger than the limit of 4000 MB"]);
    }
    for name in ["line.jsonl", "line.csv"] {
        sparse(&project, name, 3000);
        check_refused(read_documents(&project.path(name)), &["line 1 is larger than the limit of 16 MB"]);
        check_refused(read_queries(&project.path(name)), &["line 1 is larger"]);
    }
}

#[test]
fn a_document_past_its_limit_is_refused_in_a_table_and_skipped_in_a_folder() {
    let long = format!("[{{\"text\": \"{}\"}}]", "a".repeat(16_000_001));
    check_refused(read("a.json", long, ""), &["the text of record 1 is larger than the limit of 16 MB"]);
    let project = Project::new();
    project.write("docs/a.txt", "Rye dough is sticky.");
    sparse(&project, "docs/atlas.pdf", 201);
    check_plan(&project, &["docs"], &["limit of 200 MB:\n  \"atlas.pdf\""]);
}
