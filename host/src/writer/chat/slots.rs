//! Who holds which rows of the key and value cache. Sequences share the rows of a common prefix.

pub struct Slots {
    holders: Vec<u32>,
    /// Freed slots are used first, so that memory which was never needed is never touched.
    free: Vec<u32>,
    /// The last prompt's tokens and slots, held so that the next prompt can share them.
    last_tokens: Vec<u32>,
    last_slots: Vec<u32>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let free = (0..count as u32).rev().collect();
        Self { holders: vec![0; count], free, last_tokens: Vec::new(), last_slots: Vec::new() }
    }

    /// `length` slots for a prompt and its reply, and how many of them the last prompt has filled.
    /// `None` until enough are free.
    pub fn claim(&mut self, prompt: &[u32], length: usize) -> Option<(Vec<u32>, usize)> {
        // One token must be run for its logits. With two, a prompt never takes the kernel for lone
        // tokens, which rounds differently, so its reply does not depend on its neighbour.
        let common = prompt.iter().zip(&self.last_tokens).take_while(|(a, b)| a == b).count();
        let shared = common.min(prompt.len().saturating_sub(2));
        let unshared = self.last_slots.split_off(shared);
        self.last_tokens.truncate(shared);
        self.release(&unshared);

        let kept = self.free.len().checked_sub(length - shared)?;
        let slots: Vec<u32> = self.last_slots.iter().copied().chain(self.free.drain(kept..).rev()).collect();
        for &slot in slots.iter().chain(&slots[shared..prompt.len()]) {
            self.holders[slot as usize] += 1;
        }
        (self.last_tokens, self.last_slots) = (prompt.to_vec(), slots[..prompt.len()].to_vec());
        Some((slots, shared))
    }

    pub fn release(&mut self, slots: &[u32]) {
        for &slot in slots.iter().rev() {
            self.holders[slot as usize] -= 1;
            if self.holders[slot as usize] == 0 {
                self.free.push(slot);
            }
        }
    }
}
