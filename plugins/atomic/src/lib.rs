//! Gives each unit one token of its own, which is decoded in a single step.

use gr_sdk::{Identifier, Identifiers, Plugin, Replies, Result, Unit};

#[derive(Default)]
pub struct Atomic;

impl Plugin for Atomic {}

impl Identifiers for Atomic {
    fn identifier(&self, _: &Unit, _: &Replies) -> Result<Identifier> {
        Ok(Identifier::Atomic)
    }
}

gr_sdk::export!(Atomic: identifiers);
