//! The names that people use for an outlet, derived from the way the corpus spells it.

use gr_sdk::{Names, Value, corpus};

use crate::SOURCE;

pub fn names() -> Names<Value> {
    let mut names = Names::default();
    for (value, _) in corpus::values(SOURCE) {
        let source = value.to_string();
        let masthead = masthead(&source);
        let plain = masthead.trim_end_matches(".com").replace(" Online", "");
        // "BBC" is enough for "BBC News", but "Daily" is not for "Daily News".
        let initials = plain.strip_suffix(" News").filter(|rest| !rest.contains(char::is_lowercase));
        for name in [&source, masthead, &plain].into_iter().chain(initials) {
            names.add(name, value.clone());
            names.add(name.trim_start_matches("The "), value.clone());
        }
    }
    names
}

/// An outlet's name without its section or slogan: "The Courier" for "The Courier - Sports".
pub fn masthead(source: &str) -> &str {
    let cut = [" | ", " - ", " – ", ": ", " ("].into_iter().filter_map(|mark| source.find(mark)).min();
    &source[..cut.unwrap_or(source.len())]
}
