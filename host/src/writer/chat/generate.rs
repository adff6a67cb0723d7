//! Writes many replies at once, and starts new ones as others end.

use std::collections::VecDeque;

use anyhow::Result;

use super::slots::Slots;
use crate::nn::{Batch, Cache, Transformer};
use crate::plugin::Prompt;
use crate::writer::sample::{Sampler, next_tokens};

pub struct Generator<'a> {
    transformer: &'a Transformer,
    cache: Cache,
    slots: Slots,
    /// The most tokens in a prompt and its reply. The cache can always hold one such sequence.
    context: usize,
    concurrency: usize,
    queued: VecDeque<Sequence>,
    running: Vec<Sequence>,
}

struct Sequence {
    index: usize,
    /// The prompt, then the reply so far.
    tokens: Vec<u32>,
    prompt_length: usize,
    longest: usize,
    /// One for each token that it can reach, claimed at the start, so that it never has to wait.
    slots: Vec<u32>,
    /// How many of its tokens are in the cache.
    cached: usize,
    sampler: Sampler,
}

pub struct Ended {
    pub index: usize,
    pub tokens: Vec<u32>,
    pub cut_off: bool,
}

impl<'a> Generator<'a> {
    /// Makes room for `concurrency` sequences of `longest` tokens, as far as memory allows.
    pub fn new(transformer: &'a Transformer, concurrency: usize, longest: usize) -> Result<Self> {
        const SHARE_OF_MEMORY: u64 = 4;
        const TYPICAL_LENGTH: usize = 768;
        let (config, backend) = (&transformer.config, &transformer.backend);
        let [(_, queries_keys_and_values), (queries, _), ..] = config.matrices();
        let slot_bytes = config.layers * (queries_keys_and_values - queries) * backend.dtype.size_in_bytes();
        let affordable = (backend.free_memory()? / SHARE_OF_MEMORY) as usize / slot_bytes.max(1);
        let context = longest.min(config.max_tokens);
        let count = (concurrency * context.min(TYPICAL_LENGTH)).min(affordable).max(context);
        let (cache, slots) = (transformer.cache(count)?, Slots::new(count));
        Ok(Self { transformer, cache, slots, context, concurrency, queued: VecDeque::new(), running: Vec::new() })
    }

    pub fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.running.is_empty()
    }

    pub fn wants_more(&self) -> bool {
        self.queued.len() < self.concurrency
    }

    /// Whether a prompt leaves room for a reply.
    pub fn can_hold(&self, tokens: &[u32]) -> bool {
        (1..self.context).contains(&tokens.len())
    }

    pub fn enqueue(&mut self, index: usize, prompt: &Prompt, tokens: Vec<u32>) {
        let (prompt_length, sampler) = (tokens.len(), Sampler::new(prompt, 0));
        let longest = self.context.min(prompt_length + prompt.max_tokens.max(1) as usize);
        self.queued.push_back(Sequence {
            index,
            tokens,
            prompt_length,
            longest,
            slots: Vec::new(),
            cached: 0,
            sampler,
        });
    }

    /// Starts some sequences, or else adds a token to each running one. The two never share a pass,
    /// in which a device that pads attention would pad every lone token to a prompt's length.
    pub fn step(&mut self) -> Result<Vec<Ended>> {
        let mut sequences = self.admit();
        if sequences.is_empty() {
            sequences = std::mem::take(&mut self.running);
        }
        if !sequences.is_empty() {
            self.extend(&mut sequences)?;
        }
        let mut ended = Vec::new();
        for mut sequence in sequences {
            let said_end = sequence.tokens.pop_if(|token| self.transformer.config.end_tokens.contains(token)).is_some();
            if said_end || sequence.tokens.len() == sequence.longest {
                self.slots.release(&sequence.slots);
                let tokens = sequence.tokens.split_off(sequence.prompt_length);
                ended.push(Ended { index: sequence.index, tokens, cut_off: !said_end });
            } else {
                self.running.push(sequence);
            }
        }
        Ok(ended)
    }

    /// The queued sequences that can start in one pass.
    fn admit(&mut self) -> Vec<Sequence> {
        let (mut admitted, mut tokens) = (Vec::new(), 0);
        let places = self.concurrency - self.running.len();
        // A pass reads every weight, which is not worth it for a place or two.
        if places < self.concurrency.div_ceil(16) {
            return admitted;
        }
        while admitted.len() < places
            && tokens < self.transformer.backend.tokens_at_once()
            && let Some(next) = self.queued.front_mut()
            && let Some(claimed) = self.slots.claim(&next.tokens, next.longest)
        {
            (next.slots, next.cached) = claimed;
            tokens += next.tokens.len();
            admitted.extend(self.queued.pop_front());
        }
        admitted
    }

    /// Runs what the cache lacks of each sequence, and draws its next token. A layer stores a pass's
    /// keys before it attends, so a prefix can be shared within the pass that fills it.
    fn extend(&mut self, sequences: &mut [Sequence]) -> Result<()> {
        let mut batch = Batch::default();
        let push = |Sequence { tokens, slots, cached, .. }: &Sequence| {
            batch.push_cached(&tokens[*cached..], &slots[..tokens.len()]).end as u32 - 1
        };
        let last_rows: Vec<u32> = sequences.iter().map(push).collect();
        let hidden = self.transformer.forward(&batch, Some(&mut self.cache))?;
        let hidden = self.transformer.backend.ops.gather(&hidden, &last_rows)?;
        let mut samplers: Vec<_> = sequences.iter_mut().map(|sequence| &mut sequence.sampler).collect();
        let drawn = next_tokens(self.transformer, &hidden, &mut samplers)?;
        for (sequence, token) in sequences.iter_mut().zip(drawn) {
            sequence.cached = sequence.tokens.len();
            sequence.tokens.push(token);
        }
        Ok(())
    }
}
