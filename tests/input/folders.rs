use std::fs;
use std::path::Path;

use gr::corpus::{Document, Input};
use serde_json::json;

use super::{check_plan, check_refused, clean, from_windows, read, read_documents, saved};
use crate::cli::Project;

const FIELDS: &str = "id;desk;date;price;code;tags;title
tax;politics;;;300;;Harbour tax
bread;food;01/03/2014;4,5;007;rye, winter;Rye bread
ferry;travel;31/01/2015;1200;120;boats;Ferry fares
";

/// The folder's documents, with the rest of the corpus joined to them.
fn joined(folder: &Path, extension: &str) -> Vec<Document> {
    let project = Project::new();
    let row = |row: &str| {
        format!("{}.{extension};{row}\n", row.split(';').next().unwrap()).replace(&format!("id.{extension}"), "Path")
    };
    project.write("fields.csv", FIELDS.lines().map(row).collect::<String>());
    Input { metadata: Some(project.path("fields.csv")), lists: vec!["tags".into()], ..Input::default() }
        .read(folder)
        .unwrap()
}

/// Saves the corpus as one file for each document, plainly and as Windows would.
fn check_each_encoding(extension: &str, page: impl Fn(&Document) -> String, read: impl Fn(&Path) -> Vec<Document>) {
    for encoding in 0..3 {
        let project = Project::new();
        for document in clean() {
            let [wide, marked] = from_windows(&page(&document));
            project
                .write(&format!("docs/{}.{extension}", document.id), &[page(&document).into(), wide, marked][encoding]);
        }
        assert_eq!(read(&project.path("docs")), clean());
    }
}

#[test]
fn text_files() {
    check_each_encoding("TXT", |document| format!("{}\n", document.text), |folder| joined(folder, "TXT"));
}

#[test]
fn markdown_with_either_kind_of_front_matter() {
    let yaml = |document: &Document| {
        let fields = document.metadata.iter().map(|(name, value)| format!("{name}: {}\n", json!(value)));
        let fields = fields.collect::<String>().replace("\"007\"", "007").replace("\"2014-03-01\"", "1 March 2014");
        format!("---\nid: {}\n{fields}---\n\n# {}\n\n{}\n", document.id, document.title, document.text)
    };
    let toml = |Document { id, title, text, metadata }: &Document| {
        let fields = toml::to_string(metadata).unwrap().replace("\"2014-03-01\"", "2014-03-01");
        format!("+++\nid = {id:?}\nTitle = {title:?}\n{fields}+++\n# {title}\n{text}")
    };
    check_each_encoding("md", yaml, |folder| read_documents(folder).unwrap());
    check_each_encoding("md", toml, |folder| read_documents(folder).unwrap());
}

#[test]
fn html_pages() {
    let page = |Document { title, text, .. }: &Document| {
        let text = text
            .replace('&', "&amp;")
            .replace('è', "&egrave;")
            .replace("\n\n", "<p>")
            .replace(" is ", "\n  <b>i</b>s ");
        format!(
            "<!doctype html><title>{title}</title><style>p {{ margin: 0 }}</style><script>if (a<b) write('<p>no')</script>
            <nav><a href=/>Home</a></nav><h1>{title}</h1><!-- a draft --><P>{text}"
        )
    };
    check_each_encoding("html", page, |folder| joined(folder, "html"));
}

#[test]
fn pdf_and_word_files() {
    // A PDF holds lines, and does not say where a paragraph ends.
    let unbroken = |document: Document| Document { text: document.text.replace("\n\n", " "), ..document };
    for (kind, expected) in [("pdf", clean().into_iter().map(unbroken).collect()), ("docx", clean())] {
        assert_eq!(joined(&saved(kind), kind), expected);
        let alone = read_documents(&saved(&format!("{kind}/tax.{kind}"))).unwrap();
        assert_eq!((&*alone[0].id, &*alone[0].title), (&*format!("tax.{kind}"), "Harbour tax"));
    }
}

#[test]
fn a_page_gives_its_main_part_and_its_own_fields() {
    let page = "<meta name=Author content='Harbour office'><meta name=viewport content=wide><header>Site</header>
        <main><h1>Fees</h1><table><tr><td>Barge<td>12<tr><td>Yacht<td>30</table><pre>a\n  b</pre></main><footer>Legal</footer>";
    let expected = json!([{
        "id": "a.html", "title": "Fees", "text": "Barge 12\n\nYacht 30\n\na\n  b", "metadata": {"author": "Harbour office"},
    }]);
    assert_eq!(json!(read("a.html", page, "").unwrap()), expected);
    assert_eq!(read("leave policy.md", "Ask *first*.\n\n---\nnot: fields\n---", "").unwrap()[0].title, "leave policy");
}

#[test]
fn skipped_files_are_listed_with_the_reason() {
    let project = Project::new();
    project.write("docs/team/rye.txt", "Rye dough is sticky.");
    project.write("docs/cut.pdf", &fs::read(saved("pdf/tax.pdf")).unwrap()[..200]);
    project.write("docs/cut.docx", &fs::read(saved("docx/tax.docx")).unwrap()[..200]);
    project.write("docs/empty.md", "---\ndesk: food\n---\n");
    project.write("docs/front.md", "---\ndesk: [food\n---\nText");
    project.write("docs/latin.txt", b"caf\xe9");
    project.write("docs/logo.png", "");
    project.write("docs/sales.csv", "id,text");
    for unlisted in
        [".draft.md", ".git/notes.txt", "built/retriever.json", "built/notes.txt", "busy/.gr-lock", "busy/notes.txt"]
    {
        project.write(&format!("docs/{unlisted}"), "Not a document.");
    }
    let reasons = [
        "1 document,",
        "\"cut.pdf\"",
        "not a whole DOCX file, or needs a password:\n  \"cut.docx\"",
        "it has no text:\n  \"empty.md\"",
        "front matter is not YAML",
        "line 1 is not UTF-8:\n  \"latin.txt\"",
        "PDF or DOCX:\n  \"logo.png\"",
        "--metadata:\n  \"sales.csv\"",
    ];
    let plan = check_plan(&project, &["docs"], &reasons);
    assert!(!plan.contains("notes.txt") && !plan.contains(".draft"), "{plan}");
    assert_eq!(read_documents(&project.path("docs")).unwrap()[0].id, "team/rye.txt");
    project.refuses(&["run", "docs/cut.pdf"], &["cannot read docs/cut.pdf"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_never_in_a_circle() {
    let project = Project::new();
    project.write("docs/a.txt", "Rye dough is sticky.");
    project.write("more/b.txt", "The ferry will cost more.");
    for (target, link) in [("docs", "docs/again"), ("more", "docs/more"), ("absent", "docs/gone\u{1b}[2J.txt")] {
        std::os::unix::fs::symlink(project.path(target), project.path(link)).unwrap();
    }
    let plan = check_plan(&project, &["docs"], &["2 documents", "a folder that holds it:\n  \"again\"", "\"gone"]);
    assert!(!plan.contains('\u{1b}'), "{plan}");
}

#[test]
fn a_beir_folder_gives_only_its_corpus() {
    let project = Project::new();
    project.write("beir/corpus.jsonl", fs::read(saved("corpus.jsonl")).unwrap());
    project.write("beir/README.md", "Test queries are in queries.jsonl.");
    assert_eq!(read_documents(&project.path("beir")).unwrap(), clean());
}

#[test]
fn a_join_reports_what_matches_nothing() {
    let project = Project::new();
    for name in ["a/rye.txt", "b/rye.txt", "b/oats.txt", "tax.txt", "ferry.txt"] {
        project.write(&format!("docs/{name}"), "Some words.");
    }
    project.write(
        "docs/fields.csv",
        "file,desk\ndocs\\a\\rye.txt,food\n./b/rye.txt,food\noats,food\ntax.txt,law\nlost.txt,food",
    );
    let words = [
        "match no document:\n  line 6: \"lost.txt\"\n",
        "no row in docs/fields.csv:\n  \"ferry.txt\"\nRows",
        "fields are: desk",
    ];
    let plan = check_plan(&project, &["docs", "--metadata", "docs/fields.csv"], &words);
    assert!(!plan.contains("Skipped"), "{plan}");

    let join = |corpus: &str, table: &str| {
        project.write("fields.csv", table);
        Input { metadata: Some(project.path("fields.csv")), ..Input::default() }.read(&project.path(corpus))
    };
    assert_eq!(join("corpus.jsonl", "id,desk\nsoup,kitchen").unwrap()[0].metadata["desk"].to_string(), "kitchen");
    assert_eq!(join("docs", "id,desk\ntax,law").unwrap()[4].metadata["desk"].to_string(), "law");
    check_refused(join("docs", "path,desk\nrye.txt,food"), &["line 2", "\"a/rye.txt\" or \"b/rye.txt\""]);
    check_refused(join("docs", "path,desk\ntax.txt,law\ntax,food"), &["line 2 and line 3"]);
    check_refused(join("docs", "path,desk\nlost.txt,law"), &["none of its rows"]);
}
