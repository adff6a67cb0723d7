use gr::{Backend, BadInput, Filter, Retriever, Search};

use super::TRAINED;
use crate::cli::Project;

#[test]
fn a_program_opens_and_searches_a_retriever() {
    let retriever = Retriever::open(&TRAINED.path("retriever"), &Backend::named("auto").unwrap()).unwrap();
    let within = |filter| Search { filters: Filter::parse_all(&[filter]).unwrap(), ..Search::default() };
    let answers = retriever.search(&["rye dough"], &within("desk=food")).unwrap();
    assert_eq!(Vec::from_iter(answers[0].hits.iter().map(|hit| hit.doc_id)), ["bread", "soup"]);
    assert!(retriever.search(&["rye dough"], &within("author=x")).is_err_and(|error| error.is::<BadInput>()));
}

#[test]
fn each_shell_gets_completions_for_commands_and_flags() {
    let project = Project::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = project.ok(&["completions", shell]).stdout;
        assert!(script.contains("serve") && script.contains("per-document"), "{shell}");
    }
}
