//! Picks the usable questions out of a reply.

use gr_sdk::{Reply, Words, after_label, labelled, list_items};

/// These make sense only to someone who already has the passage.
const POINTERS: &str = "the passage, this passage, the context, this article, this text, these instructions";

pub fn questions<'a>(reply: &'a Reply, instruction: &str) -> Vec<&'a str> {
    let mut items = labelled(reply, "query");
    if items.is_empty() {
        items = list_items(reply);
    }
    let instruction = Words::new(instruction).all().join(" ");
    let is_usable = |item: &&str| {
        let words = Words::new(item);
        let count = words.all().len();
        let is_echo = instruction.contains(&words.all().join(" "));
        let points = (0..count).any(|at| words.after(at, POINTERS).is_some());
        (2..=80).contains(&count) && !is_echo && !points
    };
    items.into_iter().filter_map(question).filter(is_usable).collect()
}

/// The item without a label before it or an answer after it. `None` for an answer alone.
fn question(item: &str) -> Option<&str> {
    if after_label(item, "answer").or(after_label(item, "a")).is_some() {
        return None;
    }
    let item = after_label(item, "question").or(after_label(item, "q")).unwrap_or(item);
    item.split("Answer:").next().map(|question| question.trim_end_matches([' ', '*', '(', '-']))
}
