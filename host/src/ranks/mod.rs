//! Which share of the work is this process's?
//!
//! `mpirun` or `srun` may start several *ranks* of one `gr run`. They all run the same code, and
//! must come to the same calls of this module in the same order. A process that was started by
//! itself is the only rank, and for it those calls do nothing.

mod job;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(all(feature = "mpi", feature = "cuda"))]
mod nccl;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use candle_core::{Device, Tensor};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use job::{Job, Seat};

use crate::error::bad_input;

static WORLD: OnceLock<World> = OnceLock::new();
/// Set inside [`lead`], where the leader works as if it were the only rank.
static ALONE: AtomicBool = AtomicBool::new(false);

struct World {
    link: &'static dyn Link,
    seat: Seat,
}

/// What carries data between the ranks.
trait Link: Sync {
    /// Every rank's bytes, in order.
    fn gather(&self, own: Vec<u8>) -> Vec<Vec<u8>>;

    fn sum(&self, tensor: &Tensor) -> candle_core::Result<()>;

    fn broadcast(&self, from: usize, tensor: &Tensor) -> candle_core::Result<()>;

    /// Ends every rank.
    fn abort(&self, code: u8) -> !;
}

/// `None` where this rank works alone.
fn company() -> Option<&'static World> {
    WORLD.get().filter(|_| !ALONE.load(Ordering::Relaxed))
}

/// This process's place in the job, even inside [`lead`].
pub fn seat() -> Seat {
    WORLD.get().map_or(Seat::ONLY, |world| world.seat)
}

/// Whether this is the rank that prints, and that writes the retriever.
pub fn leads() -> bool {
    seat().index == 0
}

pub fn index() -> usize {
    seat().index
}

/// How many ranks share the work at hand.
pub fn count() -> usize {
    company().map_or(1, |world| world.seat.count)
}

/// This rank's stretch of `items`.
pub fn share(items: Range<usize>) -> Range<usize> {
    part(items, index(), count())
}

fn part(items: Range<usize>, index: usize, parts: usize) -> Range<usize> {
    let edge = |part: usize| items.start + items.len() * part / parts;
    edge(index)..edge(index + 1)
}

/// Every rank's value, in order.
pub fn gather<T: Serialize + DeserializeOwned>(own: T) -> Result<Vec<T>> {
    match company() {
        Some(world) => gather_over(world.link, &own),
        None => Ok(vec![own]),
    }
}

fn gather_over<T: Serialize + DeserializeOwned>(link: &dyn Link, own: &T) -> Result<Vec<T>> {
    link.gather(serde_json::to_vec(own)?).iter().map(|bytes| Ok(serde_json::from_slice(bytes)?)).collect()
}

/// Refuses `action` unless every rank has the same `value` for its `inputs`.
pub fn require_same(action: &str, inputs: &str, value: &str) -> Result<()> {
    let Some(rank) = gather(value.to_owned())?.iter().position(|other| other != value) else { return Ok(()) };
    let hint = "give every rank the same gr, settings and files, and either the same kind of CPU or a GPU of its own";
    Err(bad_input(action, format!("rank {rank} has other {inputs}"), hint))
}

/// Once every rank has come here, the leader does `work` alone. All get its result.
pub fn lead<T: Serialize + DeserializeOwned>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    gather(())?;
    let mut result = Vec::new();
    if leads() {
        let was_alone = ALONE.swap(true, Ordering::Relaxed);
        result.push(work()?);
        ALONE.store(was_alone, Ordering::Relaxed);
    }
    Ok(gather(result)?.swap_remove(0).swap_remove(0))
}

/// Shares out `items`, at most `piece` to a rank at a time, so that only a few results are ever
/// held. Every rank's `take` gets all the results, in the items' order.
pub fn share_out<T: Serialize + DeserializeOwned>(
    items: usize,
    piece: usize,
    mut work: impl FnMut(Range<usize>) -> Result<Vec<T>>,
    mut take: impl FnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let rounds = items.div_ceil(piece * count());
    for round in 0..rounds {
        let own = share(part(0..items, round, rounds));
        gather(if own.is_empty() { Vec::new() } else { work(own)? })?.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}

/// Replaces a contiguous tensor by the sum of all the ranks'.
pub fn sum(tensor: &Tensor) -> candle_core::Result<()> {
    company().map_or(Ok(()), |world| world.link.sum(tensor))
}

/// Replaces a contiguous tensor by that of the rank `from`.
pub fn broadcast(from: usize, tensor: &Tensor) -> candle_core::Result<()> {
    company().map_or(Ok(()), |world| world.link.broadcast(from, tensor))
}

/// The sum of all the ranks' numbers.
pub fn total(own: f32) -> candle_core::Result<f32> {
    let number = Tensor::new(own, &Device::Cpu)?;
    sum(&number)?;
    number.to_scalar()
}
