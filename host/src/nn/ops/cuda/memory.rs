//! Candle's GPU tensors as addresses, and the pool that they come from.

use candle_core::cuda_backend::cudarc::driver::sys::{self, CUmemPool_attribute};
use candle_core::cuda_backend::cudarc::driver::{CudaContext, DevicePtr};
use candle_core::cuda_backend::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Result, Shape, Storage, Tensor, bail};

/// The bytes that a thread moves at once. Every tensor starts on a multiple of it.
pub const PACK_BYTES: usize = 16;

pub fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let offset = layout.start_offset() * tensor.dtype().size_in_bytes();
    let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous() && offset.is_multiple_of(PACK_BYTES))
    else {
        bail!("the fused CUDA ops take contiguous, aligned GPU tensors")
    };
    let start = match &storage.slice {
        CudaStorageSlice::BF16(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::F32(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::I64(slice) => slice.device_ptr(slice.stream()).0,
        _ => bail!("the fused CUDA ops do not take {:?}", tensor.dtype()),
    };
    Ok(start + offset as u64)
}

/// A tensor on the same GPU as `beside`, for a kernel to fill.
pub fn unfilled(shape: impl Into<Shape>, dtype: DType, beside: &Tensor) -> Result<Tensor> {
    // SAFETY: any bits are a valid number, and the host never reads the GPU's memory in place.
    unsafe { Tensor::empty(shape, dtype, beside.device()) }
}

/// Sends indices to the GPU, where one that is out of range would go unnoticed.
pub fn indices(indices: &[u32], below: usize, beside: &Tensor) -> Result<Tensor> {
    check_indices(indices, below)?;
    Tensor::new(indices, beside.device())
}

pub fn check_indices(indices: &[u32], below: usize) -> Result<()> {
    match indices.iter().max() {
        Some(&index) if index as usize >= below => bail!("the index {index} is not below {below}"),
        _ => Ok(()),
    }
}

/// By default the pool gives freed buffers back at each wait, and every step would map them again.
pub fn keep_freed_buffers(context: &CudaContext) -> Result<()> {
    let (attribute, mut bytes) = (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
    // SAFETY: this attribute is a u64.
    unsafe { sys::cuMemPoolSetAttribute(pool(context)?, attribute, (&raw mut bytes).cast()) }.result().w()
}

/// The bytes that the pool holds and no tensor uses.
pub fn idle_bytes(context: &CudaContext) -> Result<u64> {
    let read = |attribute| {
        let mut bytes = 0u64;
        // SAFETY: both attributes are u64.
        unsafe { sys::cuMemPoolGetAttribute(pool(context)?, attribute, (&raw mut bytes).cast()) }.result().w()?;
        Ok::<_, candle_core::Error>(bytes)
    };
    let held = read(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
    Ok(held.saturating_sub(read(CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
}

fn pool(context: &CudaContext) -> Result<sys::CUmemoryPool> {
    let mut pool = std::ptr::null_mut();
    // SAFETY: the pointer is to a live handle.
    unsafe { sys::cuDeviceGetMemPool(&raw mut pool, context.cu_device()) }.result().w()?;
    Ok(pool)
}
