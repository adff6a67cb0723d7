//! The writer that plugins get: it asks its source only for what the store lacks.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};

use super::server::{Servers, is_url};
use super::store::Store;
use super::{Source, WriterSettings, local};
use crate::nn::Backend;
use crate::plugin::{Prompt, Reply, Writer};
use crate::terminal::{Progress, note};

pub struct StoredWriter {
    source: Box<dyn Source>,
    store: Mutex<Store>,
}

/// How many prompts are asked first, to see whether the writer works. They are picked beforehand,
/// because the first replies to *arrive* are the shortest.
const TRIAL: usize = 32;

impl StoredWriter {
    /// `None` without a name. Checks that the writer exists, but loads no weights and creates no folder.
    pub fn open(settings: &WriterSettings, backend: &Backend, replies: &Path) -> Result<Option<Self>> {
        let Some(name) = &settings.name else { return Ok(None) };
        settings.check()?;
        let source =
            if is_url(name) { Box::new(Servers::open(name, settings)?) } else { local::open(name, settings, backend)? };
        Ok(Some(Self { store: Mutex::new(Store::new(replies, source.identity())?), source }))
    }

    /// What its replies depend on, besides their prompts. It holds no secret.
    pub fn identity(&self) -> &str {
        self.source.identity()
    }

    /// Fills in the missing replies, and stores each as it arrives.
    fn ask(&self, store: &mut Store, prompts: &[&Prompt], keys: &[u128], replies: &mut [Option<Reply>]) -> Result<()> {
        let missing: Vec<usize> = (0..prompts.len()).filter(|&at| replies[at].is_none()).collect();
        note(format!(
            "prompts for {}: {}, with {} already stored",
            self.identity(),
            keys.len(),
            keys.len() - missing.len()
        ));
        if missing.is_empty() {
            return Ok(());
        }
        let progress = Progress::new("write", missing.len());
        let (mut empty, mut too_long) = (replies.iter().filter(|reply| is_empty(reply)).count(), 0);
        let asked: Vec<&Prompt> = missing.iter().map(|&at| prompts[at]).collect();
        self.source.write(&asked, &mut |index, reply| {
            let at = missing[index];
            match &reply {
                Some(reply) => store.append(keys[at], Some(reply))?,
                // Not stored: the next run's server may have a longer context.
                None => too_long += 1,
            }
            replies[at] = reply.or(Some(Reply { text: String::new(), cut_off: true }));
            progress.advance(1);
            if !is_empty(&replies[at]) {
                return Ok(());
            }
            empty += 1;
            let trial = &replies[..TRIAL.min(replies.len())];
            if 2 * empty <= replies.len() && 2 * trial.iter().filter(|reply| is_empty(reply)).count() <= trial.len() {
                return Ok(());
            }
            // Once the writer is put right, these must be asked again.
            for (&key, _) in keys.iter().zip(replies.iter()).filter(|(_, reply)| is_empty(reply)) {
                store.append(key, None)?;
            }
            let hint = match 2 * too_long > empty {
                true => "the prompts are too long for it: give it a longer context, or use shorter chunks",
                false => "use an instruction-tuned model, and one that does not spend its tokens on reasoning",
            };
            bail!("stopped, because most replies from {} are empty\n  hint: {hint}", self.identity())
        })?;
        drop(progress);
        if too_long > 0 {
            note(format!("prompts too long for the writer's context, whose replies count as empty: {too_long}"));
        }
        Ok(())
    }
}

impl Writer for StoredWriter {
    fn answer(&self, prompts: &[Prompt]) -> Result<Vec<Reply>> {
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let keys: Vec<u128> = prompts.iter().map(|prompt| store.key(prompt)).collect::<Result<_>>()?;
        let (distinct_keys, distinct): (Vec<u128>, Vec<&Prompt>) = in_asking_order(&keys, prompts).into_iter().unzip();
        let mut replies = store.read(&distinct_keys)?;
        self.ask(&mut store, &distinct, &distinct_keys, &mut replies)?;
        let by_key: HashMap<u128, Option<Reply>> = distinct_keys.into_iter().zip(replies).collect();
        keys.iter().map(|key| by_key[key].clone().context("the writer left a prompt unanswered")).collect()
    }
}

/// The distinct prompts. The trial's are the lowest keys, so a fair sample. The rest go by their
/// text, so that neighbours share the longest prefixes, here or in a server's cache.
fn in_asking_order<'a>(keys: &[u128], prompts: &'a [Prompt]) -> Vec<(u128, &'a Prompt)> {
    let mut ordered: Vec<_> = keys.iter().copied().zip(prompts).collect();
    ordered.sort_unstable_by_key(|&(key, _)| key);
    ordered.dedup_by_key(|&mut (key, _)| key);
    let trial = TRIAL.min(ordered.len());
    ordered[trial..].sort_by_key(|&(_, prompt)| &prompt.text);
    ordered
}

fn is_empty(reply: &Option<Reply>) -> bool {
    reply.as_ref().is_some_and(Reply::is_empty)
}
