//! Carries a plugin's prompts to the writer, and the replies back.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::batch::Job;
use super::bindings::types;
use super::sandbox::Sandbox;
use crate::ranks;
use crate::terminal::{Progress, note};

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

impl Reply {
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// A language model.
pub trait Writer: Sync {
    /// One reply for each prompt. It is called once for a plugin's prompts about many items.
    fn answer(&self, prompts: &[Prompt]) -> Result<Vec<Reply>>;
}

/// How the replies to a job's prompts fared.
#[derive(Default)]
struct Tally {
    asked: usize,
    empty: usize,
    cut_off: usize,
    unreadable: AtomicUsize,
}

impl Job<'_> {
    /// Collects the plugin's `prompts`, has the writer answer them, and has the plugin `read` the
    /// replies into a result for each item and a count of the unreadable ones. The ranks share
    /// the items, a piece at a time, and `take` gets all the results in order.
    pub(super) fn converse<T: Serialize, U: Serialize + DeserializeOwned + Send>(
        &self,
        writer: Option<&dyn Writer>,
        prompts: impl Fn(&mut Sandbox, Range<usize>) -> Result<Vec<Vec<types::Prompt>>> + Sync,
        read: impl Fn(&mut Sandbox, Range<usize>, &types::Replies) -> Result<(Vec<T>, u32)> + Sync,
        check: impl Fn(usize, T) -> Result<U> + Sync,
        take: impl FnMut(Vec<U>) -> Result<()>,
    ) -> Result<()> {
        const PIECE: usize = 16_384;
        if writer.is_none() && self.plugin.needs_writer() {
            return Err(self.plugin.unusable("it needs a writer", "name one with --writer, or leave the plugin out"));
        }
        let (mut tally, progress) = (Tally::default(), Progress::new(self.plugin.name(), self.items));
        let work = |piece: Range<usize>| {
            let replies = writer.map(|writer| self.ask(piece.clone(), writer, &prompts, &mut tally)).transpose()?;
            let read = |sandbox: &mut Sandbox, batch: Range<usize>| {
                let own = replies.as_ref().map(|replies| replies[batch.start - piece.start..][..batch.len()].to_vec());
                let (results, unreadable) = read(sandbox, batch.clone(), &own)?;
                tally.unreadable.fetch_add(unreadable as usize, Ordering::Relaxed);
                progress.advance_together(batch.len());
                Ok(results)
            };
            self.run(piece.clone(), read, &check)
        };
        ranks::share_out(self.items, PIECE, work, take)?;
        drop(progress);
        tally.report(self.plugin.name())
    }

    /// The replies that are not empty, for each of `items`.
    fn ask(
        &self,
        items: Range<usize>,
        writer: &dyn Writer,
        prompts: impl Fn(&mut Sandbox, Range<usize>) -> Result<Vec<Vec<types::Prompt>>> + Sync,
        tally: &mut Tally,
    ) -> Result<Vec<Vec<types::Reply>>> {
        let check = |item, prompts: Vec<_>| prompts.into_iter().map(|prompt| checked(item, prompt)).collect();
        let tagged: Vec<Vec<_>> = self.run(items.clone(), prompts, check)?;
        let (senders, prompts): (Vec<_>, Vec<_>) = tagged.into_iter().flatten().unzip();
        let replies = if prompts.is_empty() { Vec::new() } else { writer.answer(&prompts)? };
        ensure!(
            replies.len() == prompts.len(),
            "the writer gave {} replies to {} prompts",
            replies.len(),
            prompts.len()
        );

        tally.asked += prompts.len();
        let mut by_item = vec![Vec::new(); items.len()];
        for ((item, tag), reply) in senders.into_iter().zip(replies) {
            if reply.is_empty() {
                tally.empty += 1;
            } else {
                tally.cut_off += usize::from(reply.cut_off);
                by_item[item - items.start].push(types::Reply { tag, text: reply.text, cut_off: reply.cut_off });
            }
        }
        Ok(by_item)
    }
}

impl Tally {
    /// Tells the user about all the ranks' poor replies, and fails if most gave nothing.
    fn report(self, name: &str) -> Result<()> {
        let tallies = ranks::gather([self.asked, self.empty, self.cut_off, self.unreadable.into_inner()])?;
        let [asked, empty, cut_off, unreadable]: [usize; 4] =
            std::array::from_fn(|at| tallies.iter().map(|tally| tally[at]).sum());
        let unreadable = unreadable.min(asked - empty);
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
