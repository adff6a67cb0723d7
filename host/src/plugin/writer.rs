//! Carries a plugin's prompts to the writer, and the replies back.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::batch::Job;
use super::bindings::types;
use super::sandbox::Sandbox;
use crate::terminal::note;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prompt {
    /// The whole instruction, for a chat model.
    pub text: String,
    /// The bare passage, for a writer that takes no instructions.
    pub passage: String,
    pub temperature: f32,
    pub max_tokens: u32,
    pub seed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// The writer ran out of tokens.
    pub cut_off: bool,
}

/// A language model.
pub trait Writer: Sync {
    /// One reply for each prompt. It is called once for all of a plugin's prompts in a stage.
    fn answer(&self, prompts: &[Prompt]) -> Result<Vec<Reply>>;
}

/// The replies to a job's prompts, and how they fared.
#[derive(Default)]
pub(super) struct Answers {
    /// For each item. `None` with no writer.
    replies: Option<Vec<Vec<types::Reply>>>,
    asked: usize,
    empty: usize,
    cut_off: usize,
    unreadable: AtomicUsize,
}

impl Answers {
    /// Collects the job's prompts through `prompts`, and has the writer answer them.
    pub fn ask(
        job: &Job,
        writer: Option<&dyn Writer>,
        prompts: impl Fn(&mut Sandbox, Range<usize>) -> Result<Vec<Vec<types::Prompt>>> + Sync,
    ) -> Result<Self> {
        let Some(writer) = writer else {
            let refusal =
                || job.plugin.unusable("it needs a writer", "name one with --writer, or leave the plugin out");
            return if job.plugin.needs_writer() { Err(refusal()) } else { Ok(Self::default()) };
        };
        let check = |item, prompts: Vec<_>| prompts.into_iter().map(|prompt| checked(item, prompt)).collect();
        let tagged: Vec<Vec<_>> = job.run(prompts, check)?;
        let (senders, prompts): (Vec<_>, Vec<_>) = tagged.into_iter().flatten().unzip();
        let replies = if prompts.is_empty() { Vec::new() } else { writer.answer(&prompts)? };
        ensure!(
            replies.len() == prompts.len(),
            "the writer gave {} replies to {} prompts",
            replies.len(),
            prompts.len()
        );

        let (mut answers, mut by_item) =
            (Self { asked: prompts.len(), ..Self::default() }, vec![Vec::new(); job.items]);
        for ((item, tag), Reply { text, cut_off }) in senders.into_iter().zip(replies) {
            if text.trim().is_empty() {
                answers.empty += 1;
            } else {
                answers.cut_off += usize::from(cut_off);
                by_item[item].push(types::Reply { tag, text, cut_off });
            }
        }
        Ok(Self { replies: Some(by_item), ..answers })
    }

    pub fn of(&self, batch: Range<usize>) -> types::Replies {
        self.replies.as_ref().map(|replies| replies[batch].to_vec())
    }

    pub fn count_unreadable(&self, replies: u32) {
        self.unreadable.fetch_add(replies as usize, Ordering::Relaxed);
    }

    /// Tells the user about poor replies, and fails if most gave nothing.
    pub fn report(self, job: &Job) -> Result<()> {
        let Self { asked, empty, cut_off, .. } = self;
        let (name, unreadable) = (job.plugin.name(), self.unreadable.into_inner().min(asked - empty));
        let tally = format!("of {asked} replies, {empty} were empty, {cut_off} cut off and {unreadable} unreadable");
        ensure!(
            2 * (empty + unreadable) <= asked,
            "the writer gave the plugin {name} too little: {tally}; try a larger writer"
        );
        if empty + cut_off + unreadable > 0 {
            note(format!("{name}: {tally}"));
        }
        Ok(())
    }
}

/// The prompt, behind the item and the tag that its reply goes back to.
fn checked(item: usize, prompt: types::Prompt) -> Result<((usize, String), Prompt)> {
    // The user may be paying for these tokens.
    const MOST_TOKENS: u32 = 8192;
    let types::Prompt { text, passage, temperature, max_tokens, seed, tag } = prompt;
    ensure!(!text.trim().is_empty(), "it gave an empty prompt");
    ensure!((0.0..=2.0).contains(&temperature), "it asked for the temperature {temperature}, not 0 to 2");
    ensure!((1..=MOST_TOKENS).contains(&max_tokens), "it asked for {max_tokens} tokens, not 1 to {MOST_TOKENS}");
    Ok(((item, tag), Prompt { text, passage, temperature, max_tokens, seed }))
}
