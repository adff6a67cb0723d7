//! Sums and broadcasts between GPUs. They are queued on the stream that all the ops use.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use candle_core::cuda_backend::{CudaStorageSlice, WrapErr};
use candle_core::{CudaStorage, Error, Layout, Result, bail};
use cudarc::driver::{CudaSlice, CudaStream};
use cudarc::nccl::result::NcclError;
use cudarc::nccl::{Comm, Id, NcclType, ReduceOp};

use super::mpi::Collective;

thread_local! {
    /// Made at the first collective. One thread makes them all.
    static COMMUNICATOR: RefCell<Option<Comm>> = const { RefCell::new(None) };
}

pub fn run(collective: &Collective, storage: &mut CudaStorage, layout: &Layout) -> Result<()> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("NCCL carries contiguous tensors") };
    let stream = storage.device.cuda_stream();
    stream.context().bind_to_thread().w()?;
    COMMUNICATOR.with_borrow_mut(|communicator| {
        let communicator = match communicator {
            Some(communicator) => communicator,
            unmade => unmade.insert(connect(stream)?),
        };
        match &mut storage.slice {
            CudaStorageSlice::F32(values) => on_values(collective, communicator, values, start..end),
            CudaStorageSlice::BF16(values) => on_values(collective, communicator, values, start..end),
            _ => bail!("NCCL carries f32 and bf16 tensors"),
        }
    })
}

fn on_values<T: NcclType>(
    collective: &Collective,
    communicator: &Comm,
    values: &mut CudaSlice<T>,
    range: Range<usize>,
) -> Result<()> {
    let values = &mut values.slice_mut(range);
    let queued = match *collective {
        Collective::Sum => communicator.all_reduce_in_place(values, &ReduceOp::Sum),
        Collective::Broadcast { from } => communicator.broadcast_in_place(values, from as i32),
    };
    queued.map(drop).map_err(failed)
}

/// The leader makes up an address, and MPI tells it to the others.
fn connect(stream: Arc<CudaStream>) -> Result<Comm> {
    let address = super::lead(|| Ok(Id::new().map_err(failed)?.internal().to_vec())).map_err(Error::msg)?;
    let id = Id::uninit(std::array::from_fn(|at| address[at]));
    Comm::from_rank(stream, super::index(), super::count(), id).map_err(failed)
}

fn failed(NcclError(code): NcclError) -> Error {
    Error::msg(format!("NCCL failed with {code:?}; NCCL_DEBUG=WARN makes it say why"))
}
