//! The link between ranks: MPI, which hands tensors that are on a GPU to NCCL.

use std::time::{Duration, Instant};

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Tensor, bail};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use super::Link;
use super::job::Connection;

/// Elements in one message. MPI counts them in 32 bits.
const MESSAGE: usize = 1 << 22;

struct Mpi;

/// What the ranks do to a tensor together.
pub(super) enum Collective {
    Sum,
    Broadcast { from: usize },
}

pub(super) fn connect() -> std::result::Result<Connection, (&'static str, &'static str)> {
    // One thread starts MPI, and one of rayon's then makes all the calls.
    let started = mpi::initialize_with_threading(Threading::Serialized);
    let (universe, _) = started
        .filter(|(_, threading)| *threading >= Threading::Serialized)
        .ok_or(("its MPI takes calls from one thread only", "use an MPI that was built for threads"))?;
    let (index, count) = (world().rank() as usize, world().size() as usize);
    Ok(Connection { link: &Mpi, session: Box::new(universe), index, count })
}

fn world() -> SimpleCommunicator {
    SimpleCommunicator::world()
}

/// MPI spins while it waits, which in a long wait would take a core from the ranks that still work.
fn wait_for_all() {
    let (start, mut arrival) = (Instant::now(), world().immediate_barrier());
    while let Err(pending) = arrival.test() {
        arrival = pending;
        std::thread::sleep((start.elapsed() / 16).min(Duration::from_millis(5)));
    }
}

fn broadcast<T: mpi::traits::Equivalence>(from: usize, values: &mut [T]) {
    values.chunks_mut(MESSAGE).for_each(|message| world().process_at_rank(from as i32).broadcast_into(message));
}

impl Link for Mpi {
    fn gather(&self, mut own: Vec<u8>) -> Vec<Vec<u8>> {
        wait_for_all();
        let mut lengths = vec![0; world().size() as usize];
        world().all_gather_into(&own.len(), &mut lengths[..]);
        let of_rank = |(rank, length): (usize, usize)| {
            let mut bytes = if rank == world().rank() as usize { std::mem::take(&mut own) } else { vec![0; length] };
            broadcast(rank, &mut bytes);
            bytes
        };
        lengths.into_iter().enumerate().map(of_rank).collect()
    }

    fn sum(&self, tensor: &Tensor) -> Result<()> {
        tensor.inplace_op1(&Collective::Sum)
    }

    fn broadcast(&self, from: usize, tensor: &Tensor) -> Result<()> {
        tensor.inplace_op1(&Collective::Broadcast { from })
    }

    fn abort(&self, code: u8) -> ! {
        world().abort(code.into())
    }
}

impl InplaceOp1 for Collective {
    fn name(&self) -> &'static str {
        "collective"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some((start, end))) = (storage, layout.contiguous_offsets()) else {
            bail!("MPI carries contiguous f32 tensors")
        };
        match *self {
            Self::Sum => values[start..end].chunks_mut(MESSAGE).for_each(|sums| {
                let own = sums.to_vec();
                world().all_reduce_into(&own[..], sums, SystemOperation::sum());
            }),
            Self::Broadcast { from } => broadcast(from, &mut values[start..end]),
        }
        Ok(())
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(&self, storage: &mut candle_core::CudaStorage, layout: &Layout) -> Result<()> {
        super::nccl::run(self, storage, layout)
    }
}
