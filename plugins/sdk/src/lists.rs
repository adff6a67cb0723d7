//! Reading the lists that language models write, however they bend the format.

use std::collections::BTreeSet;

use crate::{Reply, Words};

/// The items of a dashed, starred or numbered list, without repeats. If no line has a marker,
/// as with a writer that takes no instructions, each line is an item.
pub fn list_items(reply: &Reply) -> Vec<&str> {
    let lines: Vec<(bool, &str)> = finished(reply).lines().map(unmarked).collect();
    let is_marked_list = lines.iter().any(|&(marked, _)| marked);
    let items = lines.into_iter().filter(|&(marked, _)| marked || !is_marked_list).map(|(_, line)| undecorated(line));
    // A line that ends in a colon introduces the list.
    let mut seen = BTreeSet::from([Vec::new()]);
    items.filter(|item| !item.ends_with(':') && seen.insert(Words::new(item).all().to_vec())).collect()
}

/// What follows `label` and a colon, on each line that has them: "Where?" in "2. **Query:** Where?".
pub fn labelled<'a>(reply: &'a Reply, label: &str) -> Vec<&'a str> {
    finished(reply).lines().filter_map(|line| after_label(unmarked(line).1, label)).collect()
}

/// The text without its label, if it starts with this one. A number may follow the label.
pub fn after_label<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (head, rest) = text.split_once(':')?;
    let head = head.trim_matches(|c: char| !c.is_alphabetic());
    Some(undecorated(rest)).filter(|rest| head.eq_ignore_ascii_case(label) && !rest.is_empty())
}

/// The reply, less the line that the writer was cut off in.
fn finished(reply: &Reply) -> &str {
    if reply.cut_off { reply.text.rsplit_once('\n').map_or("", |(whole, _)| whole) } else { &reply.text }
}

/// Whether a line has a list marker, and the line without it.
fn unmarked(line: &str) -> (bool, &str) {
    let line = line.trim();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = after_number.strip_prefix(['.', ')']).filter(|rest| after_number != line && rest.starts_with(' '));
    match numbered.or(line.strip_prefix(['-', '•', '–'])).or(line.strip_prefix("* ")) {
        Some(item) => (true, unmarked(item).1),
        None => (false, line),
    }
}

/// Without Markdown's emphasis, or quotation marks around the whole.
fn undecorated(item: &str) -> &str {
    let item = item.trim_matches(['*', '`', ' ']);
    let quoted = item.strip_prefix(['"', '“']).and_then(|rest| rest.strip_suffix(['"', '”']));
    quoted.filter(|inner| !inner.contains(['"', '”'])).unwrap_or(item)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(text: &str, cut_off: bool) -> Reply {
        Reply { tag: String::new(), text: text.into(), cut_off }
    }

    #[test]
    fn markers_chatter_and_repeats_are_dropped() {
        let text = "Sure! Here they are\n\n1. **Who sailed?**\n2) \"Why?\"\n- who sailed\n* - 3.5 knots?\n---\nEnjoy!";
        assert_eq!(list_items(&reply(text, false)), ["Who sailed?", "Why?", "3.5 knots?"]);
    }

    #[test]
    fn plain_lines_are_items_too() {
        assert_eq!(list_items(&reply("Questions:\nwho sailed\nwhy", false)), ["who sailed", "why"]);
    }

    #[test]
    fn an_item_that_was_cut_off_is_dropped() {
        assert_eq!(list_items(&reply("- Who sailed?\n- Why did", true)), ["Who sailed?"]);
        assert_eq!(list_items(&reply("- Who sailed?\n", true)), ["Who sailed?"]);
        assert_eq!(list_items(&reply("- Who sai", true)), [""; 0]);
    }

    #[test]
    fn labels_are_found_under_their_decoration() {
        let text = "- **Query 1:** Who sailed?\n  Answer: Ada\nquery: at 5:30?\nQuery:";
        assert_eq!(labelled(&reply(text, false), "query"), ["Who sailed?", "at 5:30?"]);
    }
}
